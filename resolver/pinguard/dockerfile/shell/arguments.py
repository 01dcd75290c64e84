"""A command's options and operands. data/dockerfile.toml says which options take a value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from pinguard.dockerfile.knowledge import known
from pinguard.dockerfile.text import Text


@dataclass(frozen=True)
class Grammar:
    names: dict[str, str]
    """From each spelling to the last one listed, without its dashes."""
    valued: frozenset[str]
    abbreviates: bool

    def name(self, spelling: str) -> str:
        if spelling in self.names:
            return self.names[spelling]
        longer = {name for full, name in self.names.items() if full.startswith(spelling)}
        return longer.pop() if self.abbreviates and len(longer) == 1 else spelling.lstrip("-")


@cache
def grammar(tool: str) -> Grammar:
    entry = known("options").get(tool, {})
    values, flags = entry.get("values", []), entry.get("flags", [])
    groups = [group.split() for group in (*values, *flags)]
    return Grammar(
        {spelling: group[-1].lstrip("-") for group in groups for spelling in group},
        frozenset(group[-1].lstrip("-") for group in groups[: len(values)]),
        entry.get("abbreviates", False),
    )


@dataclass
class Arguments:
    options: dict[str, list[Text]] = field(default_factory=dict)
    operands: list[Text] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return any(name in self.options for name in names)

    def texts(self, *names: str) -> list[Text]:
        return [text for name in names for text in self.options.get(name, ()) if text]

    def values(self, *names: str) -> tuple[str, ...]:
        return tuple(text.value for text in self.texts(*names))

    def listed(self, *names: str) -> tuple[str, ...]:
        """For an option that takes several names, parted by commas or spaces."""
        return tuple(" ".join(self.values(*names)).replace(",", " ").split())

    def last(self, *names: str) -> str | None:
        return next(reversed(self.values(*names)), None)

    @property
    def names(self) -> list[str]:
        return [operand.value for operand in self.operands]


def parse(words: Sequence[Text], tool: str, *, leading: bool = False) -> Arguments:
    """With `leading`, options end at the first operand, as before a subcommand."""
    parsed, rest = Arguments(), iter(words)
    for word in rest:
        if word.value == "--":
            break
        if word.value.startswith("-") and len(word) > 1:
            for name, value in _options(word, rest, grammar(tool)):
                parsed.options.setdefault(name, []).append(value)
        else:
            parsed.operands.append(word)
            if leading:
                break
    parsed.operands += rest
    return parsed


def _options(word: Text, rest: Iterator[Text], rules: Grammar) -> Iterator[tuple[str, Text]]:
    if word.value.startswith("--"):
        spelling, attached, _ = word.value.partition("=")
        name = rules.name(spelling)
        takes_next = name in rules.valued and not attached
        yield name, next(rest, Text()) if takes_next else word[len(spelling) + 1 :]
        return
    for end, letter in enumerate(word.value[1:], 2):
        name = rules.name(f"-{letter}")
        if name in rules.valued:
            attached_value = word[end + 1 :] if word.value.startswith("=", end) else word[end:]
            yield name, attached_value or next(rest, Text())
            return
        yield name, Text()

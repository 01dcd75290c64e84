"""From words to values. What depends on something unknown is unknown."""

import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from pinguard.dockerfile.budget import MAX_VALUE_SIZE, BuildBudget
from pinguard.dockerfile.knowledge import is_one_of
from pinguard.dockerfile.shell.words import Literal, Parameter, Part, Substitution, Word
from pinguard.dockerfile.text import Text, is_known, known_parts, unknown
from pinguard.model.errors import LimitError

MAX_PATTERN_SUBJECT = 400
ITEM_BREAK = "\x1f"
"""Separates the items of an array and of `$@`."""

_BRACES = re.compile(r"\{([^{}\s,]*(?:,[^{}\s,]*)+)\}")


@dataclass
class VariableScope:
    """Variables, without a shell: what ARG and ENV lines see."""

    variables: dict[str, str]
    budget: BuildBudget
    inherits: bool = True
    """A base image may have set further variables."""
    home: str | None = None

    def lookup(self, name: str) -> str | None:
        """None if it is certainly not set."""
        if name == "HOME" and self.home:
            return self.variables.get(name, self.home)
        return self.variables.get(name, unknown(name) if self.inherits else None)

    def substitute(self, substitution: Substitution) -> Text:
        return Text.at(unknown(), substitution.source)

    def text(self, word: Word) -> Text:
        pieces, size = [], 0
        for part in word:
            pieces.append(self._part(part))
            size += len(pieces[-1])
            self._charge(size, pieces[-1])
        joined = Text.join(pieces)
        return replace(joined, value=joined.value.replace(ITEM_BREAK, " "))

    def value(self, word: Word) -> str:
        return self.text(word).value

    def pattern(self, word: Word, escape: Callable[[str], str] = glob.escape) -> str:
        """What was quoted matches only itself."""
        values = ((self._part(part).value, part.quoted) for part in word)
        return "".join(escape(value) if quoted else value for value, quoted in values)

    def fields(self, *words: Word) -> list[Text]:
        """The arguments that these words give."""
        variants = (variant for word in words for variant in _alternatives(word))
        return [field for variant in variants for field in self._split(variant)]

    def _split(self, word: Word) -> Iterator[Text]:
        current: list[Text] = []
        size = 0
        for part in word:
            text = self._part(part)
            size += len(text)
            self._charge(size, text)
            if isinstance(part, Literal):
                current.append(text)
                continue
            if isinstance(part, Parameter) and "@" in (part.name, part.index) and not text:
                current = [piece for piece in current if piece]
            breaks = ITEM_BREAK if part.quoted else rf"\s{ITEM_BREAK}"
            for piece in text.matches(f"[{breaks}]+|[^{breaks}]+"):
                if not re.match(f"[{breaks}]", piece.value):
                    current.append(piece)
                elif current:
                    yield Text.join(current)
                    current = []
        if current:
            yield Text.join(current)

    def _charge(self, size: int, latest: Text) -> None:
        source = latest.sources[0] if latest else None
        self.budget.text(len(latest), source)
        if size > MAX_VALUE_SIZE:
            raise LimitError(f"a value grows past {MAX_VALUE_SIZE:,} characters", source=source)

    def _part(self, part: Part) -> Text:
        if isinstance(part, Literal):
            return part.text
        if isinstance(part, Substitution):
            return self.substitute(part)
        value = self.lookup(part.name)
        if part.operator.lstrip(":") in ("-", "=", "+", "?"):
            return self._defaulted(part, value)
        value = _item(value or "", part.index)
        if part.operator:
            changed = self._changed(part, value) if is_known(value) else None
            value = unknown(f"{part.name}...") if changed is None else changed
        return Text.at(value, part.source)

    def _defaulted(self, part: Parameter, value: str | None) -> Text:
        if value == unknown(part.name) and not is_one_of("base.may_set", part.name):
            value = value if part.operator.endswith("?") else None
        undecided = value is not None and not is_known(value) and not any(known_parts(value))
        is_set = bool(value) if part.operator.startswith(":") else value is not None
        if part.operator.endswith("+"):
            other = self.text(part.argument) if is_set else Text()
            decided = not undecided or not is_known(other.value)
            return other if decided else Text.at(unknown(f"{part.name}..."), part.source)
        if is_set or part.operator.endswith("?"):
            return Text.at(value or "", part.source)
        other = self.text(part.argument)
        if part.operator.endswith("="):
            self.variables[part.name] = other.value
        return other

    def _changed(self, part: Parameter, value: str) -> str | None:
        operator, pattern = part.operator, self.pattern(part.argument)
        if not is_known(pattern) or len(value) > MAX_PATTERN_SUBJECT:
            return None
        self.budget.text(len(value) ** 2 if operator[0] == "/" else len(value), part.source)
        if operator == ":":
            return _sliced(value, self.value(part.argument))
        if operator[0] in "^,":
            end = len(value) if len(operator) == 2 else 1
            return (value[:end].upper() if "^" in operator else value[:end].lower()) + value[end:]
        if operator[0] == "/":
            return _replaced(value, operator, pattern, self.value(part.replacement))
        cuts = range(len(value) + 1)
        for cut in cuts if operator in ("#", "%%") else reversed(cuts):
            removed, kept = value[:cut], value[cut:]
            if operator[0] == "%":
                removed, kept = kept, removed
            if fnmatchcase(removed, pattern):
                return kept
        return value


def _alternatives(word: Word) -> list[Word]:
    """bash's `lib{a,b}`, for the first such list in a word."""
    for index, part in enumerate(word):
        if isinstance(part, Literal) and not part.quoted:
            text = part.text
            if found := _BRACES.search(text.value):
                head, tail = text[: found.start()], text[found.end() :]
                texts = (head + text.rewritten(item) + tail for item in found[1].split(","))
                return [(*word[:index], Literal(t, False), *word[index + 1 :]) for t in texts]
    return [word]


def _item(value: str, index: str | None) -> str:
    if index in (None, "@", "*"):
        return value
    if not re.fullmatch(r"[0-9]{1,6}", index) or not is_known(value):
        return unknown()
    return "".join(value.split(ITEM_BREAK)[int(index) : int(index) + 1])


def _sliced(value: str, span: str) -> str | None:
    numbers = re.fullmatch(r"\s*(-?[0-9]{0,6})\s*(?::\s*(-?[0-9]{1,6}))?\s*", span)
    if not numbers or numbers[1] == "-" or ITEM_BREAK in value:
        return None
    return value[int(numbers[1] or 0) :][: int(numbers[2]) if numbers[2] else None]


def _replaced(value: str, operator: str, pattern: str, new: str) -> str:
    done, start = "", 0
    while start < len(value):
        ends = [len(value)] if operator == "/%" else range(len(value), start, -1)
        end = next((end for end in ends if fnmatchcase(value[start:end], pattern)), None)
        if end is not None:
            done, start = done + new, end
        elif operator != "/#":
            done, start = done + value[start], start + 1
        if operator == "/#" or (end is not None and operator != "//"):
            break
        if len(done) > MAX_VALUE_SIZE:
            return unknown()
    return done + value[start:]

"""Text with the file and line of each character, and with markers for unknown values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pinguard.model.source import Source

# No shell string can hold a NUL, so a pair of them can enclose the name of an unknown value.
_UNKNOWN = re.compile("\0([^\0]*)\0")


def unknown(name: str = "...") -> str:
    """A stand-in for a value that only a real build would know."""
    return f"\0{name}\0"


SECRET = unknown("secret...")
"""The value of a build secret."""


def is_known(value: str) -> bool:
    return "\0" not in value


def is_derived(value: str) -> bool:
    """Whether an unknown part is computed, so that the base image's ENV cannot fill it in."""
    return "...\0" in value


def printable(value: str) -> str:
    """With `${NAME}` for each unknown part."""
    return _UNKNOWN.sub(r"${\1}", value).replace("\0", "")


def known_parts(value: str) -> list[str]:
    """The text before, between and after the unknown parts."""
    return _UNKNOWN.split(value)[::2]


@dataclass(frozen=True)
class Text:
    value: str = ""
    sources: tuple[Source, ...] = ()
    """One for each character."""

    @classmethod
    def at(cls, value: str, source: Source) -> "Text":
        return cls(value, (source,) * len(value))

    @classmethod
    def of_file(cls, content: str, path: str) -> "Text":
        lines = re.findall(r"[^\n]*\n|[^\n]+", content.replace("\r\n", "\n"))
        return cls.join(cls.at(line, Source(path, n)) for n, line in enumerate(lines, 1))

    @classmethod
    def join(cls, pieces: Iterable["Text"], after_each: str = "") -> "Text":
        values: list[str] = []
        sources: list[Source] = []
        for piece in filter(None, pieces):
            values += piece.value, after_each
            sources += piece.sources + piece.sources[-1:] * len(after_each)
        return cls("".join(values), tuple(sources))

    def __len__(self) -> int:
        return len(self.value)

    def __add__(self, other: "Text") -> "Text":
        return Text(self.value + other.value, self.sources + other.sources)

    def __getitem__(self, span: slice) -> "Text":
        return Text(self.value[span], self.sources[span])

    @property
    def source(self) -> Source | None:
        """The place of its first visible character."""
        start = len(self.value) - len(self.value.lstrip())
        return self.sources[min(start, len(self) - 1)] if self else None

    def rewritten(self, value: str) -> "Text":
        """Other text in the same place."""
        return Text.at(value, self.source) if self.source else self

    def matches(self, pattern: str) -> list["Text"]:
        return [self[found.start() : found.end()] for found in re.finditer(pattern, self.value)]

    def lines(self) -> list["Text"]:
        """Those that are not empty, without their ends."""
        return self.matches(r"[^\n]+")

    def fields(self) -> list["Text"]:
        return self.matches(r"\S+")

"""A TOML file whose values know their line, and are type-checked as they are read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import tomli

from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.model.text import one_line, physical_lines
from pinguard.project.text import read_text, shown

T = TypeVar("T")

_KINDS: dict[type, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a table",
}
Keys = tuple[str | int, ...]

_STRING = (
    r'"""(?:[^"\\]|\\.|"(?!""))*"{3,5}'
    r"|'''(?:[^']|'(?!''))*'{3,5}"
    r'|"[^"\\]*(?:\\.[^"\\]*)*"'
    r"|'[^']*'"
)
_BLANK = re.compile(r"(?:[\s,]+|#[^\n]*)*")
_KEY = re.compile(rf"""(?:{_STRING}|[^=\]"']+)+""")
_BARE_KEY = re.compile(r"[\w.-]+")
_SCALAR = re.compile(rf"{_STRING}|[^,\]}}#\r\n]*[^,\]}}#\s]", re.DOTALL)


class Position(NamedTuple):
    line: int
    start: int
    end: int
    """The offsets of its value, or of the header of a table that has one."""


class Document:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.name = shown(path)
        self.text = text

    @cached_property
    def positions(self) -> dict[Keys, Position]:
        return find_positions(self.text)

    @cached_property
    def lines(self) -> list[str]:
        return physical_lines(self.text)


@dataclass(frozen=True)
class Node:
    """A value of a document. A missing one is falsy and reads as empty."""

    document: Document
    keys: Keys
    value: Any

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Node":
        return Node(self.document, (*self.keys, key), (self._as(dict) or {}).get(key))

    def __iter__(self) -> Iterator["Node"]:
        for number, value in enumerate(self._as(list) or ()):
            yield Node(self.document, (*self.keys, number), value)

    def names(self) -> list[str]:
        return list(self._as(dict) or ())

    def items(self) -> list[tuple[str, "Node"]]:
        return [(name, self[name]) for name in self.names()]

    def several(self) -> list["Node"]:
        """For a key that takes one value or a list of them."""
        return list(self) if self.value is None or isinstance(self.value, list) else [self]

    def text(self) -> str:
        return self._as(str) or ""

    def required(self) -> str:
        if not self.text().strip():
            raise self.error("is empty" if self else "is missing")
        return self.text()

    def texts(self) -> list[str]:
        return [node.text() for node in self.several()]

    def number(self) -> int:
        return self._as(int) or 0

    def flag(self) -> bool:
        return bool(self._as(bool))

    @property
    def position(self) -> Position:
        return self.document.positions[self.keys]

    @property
    def raw(self) -> str:
        """The value as it is written in the file."""
        return self.document.text[self.position.start : self.position.end]

    @property
    def source(self) -> Source:
        """Its line, or that of the nearest table around it."""
        positions = self.document.positions
        around = (self.keys[:length] for length in range(len(self.keys), 0, -1))
        line = next((positions[keys].line for keys in around if keys in positions), None)
        return Source(self.document.name, line)

    def error(self, problem: str, hint: str | None = None) -> PinguardError:
        label = ".".join(key for key in self.keys if isinstance(key, str))
        return PinguardError(one_line(f"`{label}` {problem}"), hint=hint, source=self.source)

    def _as(self, kind: type[T]) -> T | None:
        if self.value is None or isinstance(self.value, kind):
            return self.value
        actual = _KINDS.get(type(self.value), "a date")
        is_number = kind is str and type(self.value) in (int, float)
        # The digits come from the text: as a number, 3.10 is 3.1.
        hint = f'put it in quotes: "{self.raw}"' if is_number else None
        raise self.error(f"must be {_KINDS[kind]}, not {actual}", hint)


def read_toml(path: Path) -> Node:
    return parse_toml(path, read_text(path))


def parse_toml(path: Path, text: str) -> Node:
    document = Document(path, text)
    source = Source(document.name)
    try:
        return Node(document, (), tomli.loads(text))
    except RecursionError as error:
        raise LimitError("its values nest too deeply", source=source) from error
    except ValueError as error:
        # An unclosed string or list fails at the end of the file, which is not where it opens.
        if isinstance(error, tomli.TOMLDecodeError) and error.pos < len(error.doc):
            source = Source(document.name, error.lineno)
        raise PinguardError(one_line(f"not valid TOML: {error}"), source=source) from error


def find_positions(text: str) -> dict[Keys, Position]:
    """`text` must be valid TOML. Neither tomli nor tomlkit reports positions."""
    scanner = _TomlScanner(text)
    table: Keys = ()
    while next_character := scanner.peek():
        if next_character == "[":
            table = scanner.header()
        else:
            scanner.pair(table)
    return scanner.found


class _TomlScanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.line = 1
        self.found: dict[Keys, Position] = {}
        self.lengths: dict[Keys, int] = {}

    def _take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self.at)
        assert match, "tomli has accepted the text"
        self.at = match.end()
        self.line += match[0].count("\n")
        return match[0]

    def peek(self) -> str:
        self._take(_BLANK)
        return self.text[self.at : self.at + 1]

    def _key(self) -> list[str]:
        typed = self._take(_KEY).strip()
        if _BARE_KEY.fullmatch(typed):
            return typed.split(".")
        parts, nested = [], tomli.loads(f"{typed} = 0")
        while nested:
            [(part, nested)] = nested.items()
            parts.append(part)
        return parts

    def header(self) -> Keys:
        start = self.at
        brackets = 2 if self.text.startswith("[[", start) else 1
        self.at += brackets
        parts = self._key()
        self.at += brackets
        position = Position(self.line, start, self.at)
        keys: Keys = ()
        for number, part in enumerate(parts, 1):
            keys = (*keys, part)
            self.found.setdefault(keys, position)
            if brackets == 2 and number == len(parts):
                self.lengths[keys] = self.lengths.get(keys, 0) + 1
            if keys in self.lengths:
                keys = (*keys, self.lengths[keys] - 1)
        self.found[keys] = position
        return keys

    def pair(self, table: Keys) -> None:
        start = self.at
        keys = (*table, *self._key())
        for length in range(len(table) + 1, len(keys)):
            self.found.setdefault(keys[:length], Position(self.line, start, start))
        self.at += 1
        self._value(keys)

    def _value(self, keys: Keys) -> None:
        opening = self.peek()
        line, start = self.line, self.at
        if opening in "[{":
            self.at += 1
            number = 0
            while self.peek() not in "]}":
                if opening == "[":
                    self._value((*keys, number))
                    number += 1
                else:
                    self.pair(keys)
            self.at += 1
        else:
            self._take(_SCALAR)
        self.found[keys] = Position(line, start, self.at)

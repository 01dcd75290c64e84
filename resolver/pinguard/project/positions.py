"""The line and offsets of each value in valid TOML. Neither tomli nor tomlkit reports them."""

import re
from typing import NamedTuple

import tomli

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


def find_positions(text: str) -> dict[Keys, Position]:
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

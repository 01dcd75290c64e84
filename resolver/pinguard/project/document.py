"""A TOML file whose values know their line, and are type-checked as they are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import tomli

from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.model.text import one_line, physical_lines
from pinguard.project.positions import Keys, Position, find_positions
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

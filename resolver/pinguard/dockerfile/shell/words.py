"""The grammar of one word: quotes, escapes and `$`. Dockerfiles and the shell share it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pinguard.dockerfile.text import Text
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source

MAX_NESTING = 30

_NAME = re.compile(r"[A-Za-z_]\w*|[0-9@*#?$!-]", re.ASCII)
_BRACED = re.compile(r"(?P<prefix>[#!](?=\w))?(?P<name>\w+|[@*#?$!-])(?:\[(?P<index>[^\]]*)\])?")
_OPERATOR = re.compile(r":?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|:|")


class ShellSyntaxError(PinguardError):
    pass


@dataclass(frozen=True)
class Literal:
    text: Text
    quoted: bool


@dataclass(frozen=True)
class Parameter:
    name: str
    source: Source
    quoted: bool
    operator: str = ""
    argument: "Word" = ()
    replacement: "Word" = ()
    index: str | None = None


@dataclass(frozen=True)
class Substitution:
    script: Text | None
    """None for arithmetic and the like, whose value is never worked out."""
    source: Source
    quoted: bool
    as_file: bool = False
    """`<(...)`."""


Part = Literal | Parameter | Substitution
Word = tuple[Part, ...]


class Scanner:
    """Reads words as the Dockerfile frontend does, where `$(` and backticks are plain text."""

    def __init__(self, text: Text, escape: str = "\\") -> None:
        self.text = text
        self.escape = escape
        self.position = 0
        self._depth = 0

    def peek(self, length: int = 1) -> str:
        return self.text.value[self.position : self.position + length]

    def take(self, length: int = 1) -> Text:
        self.position += length
        return self.text[self.position - length : self.position]

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text.value, self.position):
            self.position = found.end()
        return found

    def skip(self, token: str) -> bool:
        if found := self.peek(len(token)) == token:
            self.position += len(token)
        return found

    def error(self, message: str) -> ShellSyntaxError:
        return ShellSyntaxError(message, source=self.source)

    def unexpected(self) -> ShellSyntaxError:
        found = repr(self.peek(12)) if self.peek() else "end"
        return self.error(f"unexpected {found}")

    def expect(self, token: str) -> None:
        if not self.skip(token):
            raise self.error(f"a closing {token} is missing")

    @property
    def source(self) -> Source:
        return self.text.sources[min(self.position, len(self.text) - 1)]

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise LimitError(f"this nests more than {MAX_NESTING} deep", source=self.source)
        yield
        self._depth -= 1

    def words(self) -> list[Word]:
        words = []
        while self.peek():
            if self.peek().isspace():
                self.position += 1
            else:
                words.append(self.word(" \t\n"))
        return words

    def word(self, stop: str = "") -> Word:
        parts: list[Part] = []
        while (char := self.peek()) and char not in stop:
            if char == "'":
                parts.append(self._single_quoted())
            elif self.skip('"'):
                parts += Literal(Text(), True), *self.quoted('"')
                self.expect('"')
            elif char == self.escape:
                escaped = self.take(2)[1:]
                parts += [] if escaped.value == "\n" else [Literal(escaped, True)]
            else:
                parts.append(self.expansion(quoted=False) or self._plain(stop + "'\"", False))
        return tuple(parts)

    def quoted(self, stop: str = "") -> Word:
        """Inside double quotes or a heredoc."""
        parts: list[Part] = []
        while (char := self.peek()) and char not in stop:
            if char == self.escape and self.peek(2)[1:] in f"$`\n{self.escape}{stop}":
                escaped = self.take(2)[1:]
                parts += [] if escaped.value == "\n" else [Literal(escaped, True)]
            else:
                parts.append(self.expansion(quoted=True) or self._plain(stop, True))
        return tuple(parts)

    def expansion(self, quoted: bool) -> Part | None:
        source = self.source
        if self.skip("${"):
            with self.nested():
                return self._braced(source, quoted)
        if self.peek() == "$" and (name := _NAME.match(self.text.value, self.position + 1)):
            self.position = name.end()
            return Parameter(name[0], source, quoted)
        return None

    def _plain(self, stop: str, quoted: bool) -> Literal:
        run = re.compile(f"(?s).[^$`{re.escape(stop + self.escape)}]*")
        start = self.position
        self.match(run)
        return Literal(self.text[start : self.position], quoted)

    def _single_quoted(self) -> Literal:
        start, end = self.position + 1, self.text.value.find("'", self.position + 1)
        if end < 0:
            raise self.error("a closing ' is missing")
        self.position = end + 1
        return Literal(self.text[start:end], True)

    def _braced(self, source: Source, quoted: bool) -> Part:
        head, operator = self.match(_BRACED), self.match(_OPERATOR)
        assert operator
        argument = self.word("/}" if operator[0].startswith("/") else "}")
        replacement = self.word("}") if self.skip("/") else ()
        self.expect("}")
        if not head or head["prefix"] or (argument and not operator[0]):
            return Substitution(None, source, quoted)
        name, index = head["name"], head["index"]
        return Parameter(name, source, quoted, operator[0], argument, replacement, index)

"""Split a Dockerfile into instructions, as BuildKit's parser does."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pinguard.dockerfile.text import Text
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.model.text import closest

MAX_DOCKERFILE_SIZE = 1 << 20

_KEYWORDS = (
    *("ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL"),
    *("MAINTAINER", "ONBUILD", "RUN", "SHELL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR"),
)
_DIRECTIVE = re.compile(r"\s*#\s*(syntax|escape|check)\s*=\s*(.+?)\s*$", re.IGNORECASE)
_KEYWORD = re.compile(r"\s*(\S*)\s*")
_FLAG = re.compile(r"""--([\w-]+)(?:=((?:"[^"]*"|'[^']*'|\S)*))?(?:\s+|$)""")
_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_QUOTED_OR_HEREDOC = re.compile(
    rf"""\\.|'[^']*'|{_JSON_STRING}|\$\(\([^)]{{0,200}}\)\)"""
    r"""|(?<!<)<<(?P<dash>-?)[ \t]*(?P<quote>["'\\]?)(?P<name>[^\s<>"';&|()]+)["']?"""
)


@dataclass(frozen=True)
class Heredoc:
    name: str
    body: Text
    expands: bool


@dataclass(frozen=True)
class Instruction:
    keyword: str
    """In capitals."""
    flags: tuple[tuple[str, str], ...]
    """`--from=build` is `("from", "build")`; nothing is expanded."""
    arguments: Text
    """What follows the flags, with continuations joined and comments dropped."""
    heredocs: tuple[Heredoc, ...]
    source: Source
    first_line: int
    last_line: int
    """Inclusive, heredocs and all. Lines count from 1 and end at a line feed."""

    def flag(self, name: str) -> str | None:
        return dict(self.flags).get(name)

    @property
    def exec_form(self) -> list[Text] | None:
        return _json_words(self.arguments)


@dataclass(frozen=True)
class Dockerfile:
    instructions: tuple[Instruction, ...]
    escape: str = "\\"


def parse_dockerfile(content: str, path: str) -> Dockerfile:
    """`path` is the name by which sources and errors call the file."""
    if len(content) > MAX_DOCKERFILE_SIZE:
        raise LimitError(
            f"a Dockerfile may have {MAX_DOCKERFILE_SIZE:,} characters", source=Source(path)
        )
    if "\0" in content:
        raise PinguardError("this is not text", hint="save it as UTF-8", source=Source(path))
    if "\r" in content.strip() and "\n" not in content.strip():
        hint = "save it with LF or CRLF line endings"
        raise PinguardError("Docker does not end a line at a CR", hint=hint, source=Source(path))
    rows = [row.rstrip("\r") for row in content.removeprefix("\ufeff").split("\n")]
    escape = _escape(rows, path)
    lines = enumerate(rows, 1)
    instructions = []
    for first, row in lines:
        if not _is_blank(row):
            text, last = _continued(row, first, lines, escape, path)
            if text.value.strip():
                instructions.append(_instruction(text, first, last, lines, path))
    return Dockerfile(tuple(instructions), escape)


def _escape(rows: list[str], path: str) -> str:
    for number, row in enumerate(rows, 1):
        if not (directive := _DIRECTIVE.match(row)):
            break
        if directive[1].lower() == "escape":
            if directive[2] not in ("\\", "`"):
                raise PinguardError("the escape must be \\ or `", source=Source(path, number))
            return directive[2]
    return "\\"


def _is_blank(row: str) -> bool:
    return row.lstrip()[:1] in ("", "#")


def _continued(
    row: str, number: int, lines: Iterator[tuple[int, str]], escape: str, path: str
) -> tuple[Text, int]:
    pieces = []
    while (row := row.rstrip(" \t")).endswith(escape) and not row.endswith(escape * 2):
        pieces.append(Text.at(row[:-1], Source(path, number)))
        number, row = next((line for line in lines if not _is_blank(line[1])), (number, ""))
    return Text.join([*pieces, Text.at(row, Source(path, number))]), number


def _instruction(
    text: Text, first: int, last: int, lines: Iterator[tuple[int, str]], path: str
) -> Instruction:
    source = Source(path, first)
    head = _KEYWORD.match(text.value)
    assert head
    keyword, position = head[1].upper(), head.end()
    if keyword not in _KEYWORDS:
        meant = closest(keyword[:20], _KEYWORDS, cutoff=0.6)
        raise PinguardError(
            f"{head[1][:40]!r} is not a Dockerfile instruction",
            hint=f"did you mean {meant}?" if meant else "does the line above lack a backslash?",
            source=source,
        )
    flags = []
    while flag := _FLAG.match(text.value, position):
        flags.append((flag[1].lower(), flag[2] or ""))
        position = flag.end()
    arguments = text[position:]
    heredocs = []
    if keyword in ("RUN", "COPY", "ADD", "ONBUILD") and _json_words(arguments) is None:
        for opening in _QUOTED_OR_HEREDOC.finditer(arguments.value):
            if opening["name"]:
                heredoc, last = _heredoc(opening, lines, source)
                heredocs.append(heredoc)
    return Instruction(keyword, tuple(flags), arguments, tuple(heredocs), source, first, last)


def _heredoc(
    opening: re.Match[str], lines: Iterator[tuple[int, str]], source: Source
) -> tuple[Heredoc, int]:
    name, body = opening["name"], list[Text]()
    for number, row in lines:
        line = row.lstrip("\t") if opening["dash"] else row
        if line.rstrip() == name:
            return Heredoc(name, Text.join(body), expands=not opening["quote"]), number
        body.append(Text.at(f"{line}\n", Source(source.path, number)))
    raise PinguardError(
        f"the heredoc {name} never ends", hint=f"end it with a line of just {name}", source=source
    )


def _json_words(arguments: Text) -> list[Text] | None:
    if not re.fullmatch(rf"\[(?:\s|,|{_JSON_STRING})*\]\s*", arguments.value):
        return None
    try:
        words = json.loads(arguments.value)
    except ValueError:
        return None
    return [
        raw[1:-1] if raw.value[1:-1] == word else raw.rewritten(word)
        for raw, word in zip(arguments.matches(_JSON_STRING), words, strict=True)
    ]

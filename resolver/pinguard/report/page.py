"""Lines for a terminal or a log. Whatever is put on a page stays text."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import NamedTuple

from pinguard.model.finding import Verdict
from pinguard.model.text import one_line
from pinguard.report.wording import counted

# CI runners obey `::name` at the start of a line, even indented, and `##[name` anywhere in it.
_RUNNER_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#(?:vso)?\[)")


class Style(Enum):
    """The values are SGR parameters."""

    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    RED = "1;31"
    GREEN = "32"
    YELLOW = "1;33"
    CYAN = "36"


VERDICT_STYLES = {
    Verdict.OK: Style.GREEN,
    Verdict.WARN: Style.YELLOW,
    Verdict.UNCHECKED: Style.CYAN,
    Verdict.FAIL: Style.RED,
}


class Span(NamedTuple):
    text: str
    style: Style = Style.PLAIN


def verdict_span(verdict: Verdict) -> Span:
    return Span(verdict.value, VERDICT_STYLES[verdict])


def inert(text: str) -> str:
    """One line on which neither a terminal nor a CI runner acts."""
    return _RUNNER_COMMAND.sub(lambda hit: f"{hit[1] or ''}\\x{ord(hit[0][-1]):x}", one_line(text))


class Page:
    def __init__(self) -> None:
        self._lines: list[list[Span]] = []

    def line(self, *parts: Span | str, indent: int = 0) -> None:
        self._lines.append([Span(" " * indent), *map(_safe, parts)])

    def gap(self) -> None:
        """An empty line, unless there is one already."""
        if self._lines and self._lines[-1]:
            self._lines.append([])

    def table(self, rows: Iterable[Sequence[Span | str]], *, indent: int = 0) -> None:
        cells = [[_safe(cell) for cell in row] for row in rows]
        widths = [max(len(cell.text) for cell in column) for column in zip(*cells, strict=True)]
        for row in cells:
            line = [Span(" " * indent)]
            for cell, width in zip(row, widths, strict=True):
                if width:
                    line += [cell, Span(" " * (width - len(cell.text) + 2))]
            self._lines.append(line)

    def diff(self, lines: Sequence[str], *, limit: int | None = None) -> None:
        styles = {"+": Style.GREEN, "-": Style.RED, "@": Style.CYAN}
        for line in lines[:limit]:
            self.line(Span(line.expandtabs(), styles.get(line[:1], Style.PLAIN)))
        if limit and len(lines) > limit:
            self.line(f"... and {counted(len(lines) - limit, 'more line')}")

    def render(self, *, colour: bool = False) -> str:
        lines = ("".join(_painted(span, colour) for span in line) for line in self._lines)
        return "\n".join(line.rstrip() for line in lines).rstrip("\n") + "\n"


def _safe(part: Span | str) -> Span:
    return Span(inert(part)) if isinstance(part, str) else Span(inert(part.text), part.style)


def _painted(span: Span, colour: bool) -> str:
    if colour and span.text and span.style is not Style.PLAIN:
        return f"\x1b[{span.style.value}m{span.text}\x1b[0m"
    return span.text

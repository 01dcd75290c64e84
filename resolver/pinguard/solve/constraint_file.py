"""The text of a constraint file. Only the lines under pinguard's mark are ever touched."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pinguard.model.errors import PinguardError
from pinguard.model.pin_comment import comment_for, marked_pin
from pinguard.model.report import Pin
from pinguard.model.source import Source
from pinguard.model.text import one_line, physical_lines

FORMAT = 1
HEADER = (
    f"# Constraints kept by pinguard (format {FORMAT}). Lines without its mark stay as they are."
)
_FORMAT = re.compile(r"^# Constraints kept by pinguard \(format ([0-9]{1,9})\)", re.MULTILINE)
_MAX_REASON = 300


def is_pinguards(text: str) -> bool:
    return bool(_FORMAT.search(text)) or any(_marked(physical_lines(text)))


def read_pins(text: str, source: Source) -> list[Pin]:
    found = _FORMAT.search(text)
    if found and int(found[1]) > FORMAT:
        message = f"it has format {found[1]}, and this pinguard knows format {FORMAT}"
        raise PinguardError(message, hint="upgrade pinguard", source=source)
    return [pin for _, pin in _marked(physical_lines(text))]


def with_pins(text: str | None, pins: Sequence[Pin]) -> str:
    lines = physical_lines(text or HEADER + "\n")
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"
    marked = dict(_marked(lines))
    if text and list(marked.values()) == list(pins):
        return text
    own = {number + offset for number in marked for offset in (0, 1)}
    place = min(marked, default=len(lines))
    before = "".join(lines[:place])
    if before and not before.endswith(("\n", "\r")):
        before += newline
    block = "".join(f"{comment_for(p, _comment(p.reason))}{newline}{p}{newline}" for p in pins)
    return before + block + "".join(s for n, s in enumerate(lines) if n > place and n not in own)


def _marked(lines: Sequence[str]) -> Iterator[tuple[int, Pin]]:
    for number, (comment, line) in enumerate(pairwise(lines)):
        if pin := marked_pin(comment, line):
            yield number, pin


def _comment(reason: str) -> str:
    """pip reads the file in the locale's encoding, obeys `coding:`, and joins lines at `\\`."""
    text = one_line(reason).encode("ascii", "backslashreplace").decode()[:_MAX_REASON]
    return re.sub(r"coding(?=[:=])", "coding ", text).rstrip("\\ ")

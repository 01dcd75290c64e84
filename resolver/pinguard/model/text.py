"""Text from wheels, indexes and users: its lines, a safe form to show, and what was meant."""

import re
from collections.abc import Iterable, Sequence

LONGEST_MESSAGE_LIST = 5
"""Of the missing names that a finding's message gives."""

_USERINFO = re.compile(r"(?<=://)[^/\s]*@")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_QUERY = re.compile(r"(://[^\s?]*\?)[^\s#'\"]+")


def redact(text: str) -> str:
    """Hide the parts of any URL in `text` that can hold a password, token or signature."""
    if "://" not in text:
        return text
    return _QUERY.sub(r"\1****", _USERINFO.sub("****@", text))


def one_line(text: str) -> str:
    """Spell out line breaks, escape codes and other invisible characters, and redact."""
    text = redact(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def physical_lines(text: str) -> list[str]:
    """With their endings. Unlike `str.splitlines`, it counts as an editor does."""
    return _LINE.findall(text)


def listed(names: Sequence[str], *, limit: int = 6) -> str:
    if len(names) <= limit:
        return ", ".join(names)
    return f"{', '.join(names[: limit - 1])} and {len(names) - limit + 1} more"


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    """`cutoff` is the least likeness that counts, from 0 to 1."""
    from difflib import get_close_matches  # Only a mistake needs it.

    return next(iter(get_close_matches(word, list(choices), 1, cutoff)), None)


def suggest(word: str, choices: Iterable[str]) -> str | None:
    meant = closest(word, choices)
    return f"did you mean `{meant}`?" if meant else None

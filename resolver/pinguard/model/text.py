"""Text from wheels, indexes and users: its lines, and a form that is safe to show."""

import re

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

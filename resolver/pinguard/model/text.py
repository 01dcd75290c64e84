"""Make text from wheels, indexes and users safe to show."""

import re

_USERINFO = re.compile(r"(?<=://)[^/\s]*@")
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

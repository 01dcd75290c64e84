"""Translate POSIX regular expressions to Python's, refusing those that may be very slow."""

import re
import warnings

_MAX_STEPS = 10**9
_CLASSES = {
    "space": r"\s",
    "blank": r" \t",
    "digit": "0-9",
    "alpha": "A-Za-z",
    "alnum": "A-Za-z0-9",
    "upper": "A-Z",
    "lower": "a-z",
}
_TOKEN = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|.", re.DOTALL)


def compile_posix(
    pattern: str, subject: str, *, extended: bool, ignore_case: bool = False
) -> re.Pattern[str] | None:
    """None where it should not be tried on the lines of `subject`."""
    tokens = [_translated(token, extended) for token in _TOKEN.findall(pattern)]
    translated = "".join(tokens)
    longest = max(map(len, subject.split("\n")))
    repeats = sum(token in ("*", "+", "{") for token in tokens)
    choices = sum(token in ("?", "(") for token in tokens)
    if "\0" in pattern or re.search(r"(?<!\\)\)[*+{]", translated):
        return None
    if repeats + choices > 16 or longest**repeats * 2**choices > _MAX_STEPS:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            return re.compile(translated, re.IGNORECASE if ignore_case else 0)
    except (re.error, Warning, OverflowError):
        return None


def _translated(token: str, extended: bool) -> str:
    if token.startswith("[") and len(token) > 1:
        return re.sub(r"\[:(\w+):\]", lambda name: _CLASSES.get(name[1], name[0]), token)
    if token in (r"\<", r"\>"):
        return r"\b"
    if not extended and token[-1] in "(){}|+?":
        return token[-1] if len(token) == 2 else f"\\{token}"
    return token

"""Translate POSIX regular expressions to Python's, refusing those that may be very slow."""

import re
import warnings
from collections.abc import Iterator
from itertools import pairwise
from math import comb

_MAX_STEPS = 10**7
_MAX_TOKENS = 2000
_REPEATS = ("*", "+", "{")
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
    if "\0" in pattern or len(tokens) > _MAX_TOKENS:
        return None
    longest = max(map(len, subject.split("\n")))
    repeats = sum(token in _REPEATS for token in tokens)
    groups, bars = tokens.count("("), tokens.count("|")
    choices = 2 ** tokens.count("?") * (bars + 1) ** min(groups + 1, bars)
    if comb(longest + repeats, repeats) * choices > _MAX_STEPS:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            flags = re.IGNORECASE if ignore_case else 0
            safe = all(_splits_one_way(group, flags) for group in _repeated_groups(tokens))
            return re.compile("".join(tokens), flags) if safe else None
    except (re.error, Warning, OverflowError):
        return None


def _repeated_groups(tokens: list[str]) -> Iterator[list[str]]:
    starts = []
    for index, (token, following) in enumerate(pairwise(tokens)):
        if token == "(":
            starts.append(index + 1)
        elif token == ")" and starts:
            start = starts.pop()
            if following in _REPEATS:
                yield tokens[start:index]


def _splits_one_way(group: list[str], flags: int) -> bool:
    """A separator and one repeated class, as in `(\\.[0-9]+)+`, leave nothing to backtrack over."""
    match group:
        case [mark, items, "+" | "*"] | [items, "+" | "*", mark]:
            is_literal = re.fullmatch(r"\\\W|[\w,:/ -]", mark)
            return bool(is_literal) and not re.fullmatch(items, mark[-1], flags)
    return False


def _translated(token: str, extended: bool) -> str:
    if token.startswith("[") and len(token) > 1:
        return re.sub(r"\[:(\w+):\]", lambda name: _CLASSES.get(name[1], name[0]), token)
    if token in (r"\<", r"\>"):
        return r"\b"
    if not extended and token[-1] in "(){}|+?":
        return token[-1] if len(token) == 2 else f"\\{token}"
    return token

"""Names with `*` in them, as the data files and the configuration write them."""

from functools import lru_cache


def matches(text: str, patterns: tuple[str, ...]) -> bool:
    """Only `*` is special. Compiling each pattern, as fnmatch does, would slow every start."""
    plain, starts, wild = _split_patterns(patterns)
    return text in plain or (text.startswith(starts) and any(_fits(text, each) for each in wild))


@lru_cache(maxsize=1024)
def _split_patterns(
    patterns: tuple[str, ...],
) -> tuple[frozenset[str], tuple[str, ...], list[list[str]]]:
    wild = [pattern.split("*") for pattern in patterns if "*" in pattern]
    return frozenset(patterns), tuple(pieces[0] for pieces in wild), wild


def _fits(text: str, pieces: list[str]) -> bool:
    first, *middle, last = pieces
    position, end = len(first), len(text) - len(last)
    if position > end or not (text.startswith(first) and text.endswith(last)):
        return False
    for piece in middle:
        position = text.find(piece, position, end)
        if position < 0:
            return False
        position += len(piece)
    return True

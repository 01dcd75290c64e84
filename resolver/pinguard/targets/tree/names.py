"""Match and order the names of files."""

import re
from collections.abc import Iterable
from fnmatch import translate


def any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def newest_first(names: Iterable[str]) -> list[str]:
    """Numbers count by their value: `libcudnn.so.10` comes before `libcudnn.so.9`."""

    def padded(name: str) -> str:
        return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name)

    return sorted(names, key=padded, reverse=True)

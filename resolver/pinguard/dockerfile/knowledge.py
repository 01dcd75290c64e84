"""Look-ups in data/dockerfile.toml, by dotted key."""

import re
from functools import cache, reduce
from operator import getitem
from typing import Any

from pinguard.data import table


def known(key: str) -> Any:
    return reduce(getitem, key.split("."), table("dockerfile"))


@cache
def _any_of(key: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in known(key)), re.IGNORECASE)


def is_one_of(key: str, text: str) -> bool:
    """Whether one of the regular expressions under `key` matches all of `text`."""
    return bool(_any_of(key).fullmatch(text))


def mentions(key: str, text: str) -> bool:
    return bool(_any_of(key).search(text))

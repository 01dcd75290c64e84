"""Knowledge that ages, kept as TOML beside its sources."""

from functools import cache
from pkgutil import get_data
from typing import Any

import tomli


def shipped(name: str) -> bytes:
    """A file of this folder, also from inside the zipped bundle."""
    content = get_data(__name__, name)
    if content is None:
        raise FileNotFoundError(name)
    return content


@cache
def table(name: str) -> dict[str, Any]:
    return tomli.loads(shipped(f"{name}.toml").decode())

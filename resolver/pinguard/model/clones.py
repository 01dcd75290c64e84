"""Git repositories of which a build installs something."""

import re
from collections.abc import Callable
from pathlib import Path

CLONES = "pinguard-clones-"
"""The prefix of the temporary folder that holds them."""

Clone = Callable[[str, str | None], Path]
"""From a URL and a ref to a folder with that commit's static files. Raises `PinguardError`."""

_INSIDE = re.compile(rf".*/{CLONES}\w+/\w+/(.+)")


def place_in_clone(path: Path) -> str | None:
    """Such as `example.org/team/app@v1/requirements.txt`. None for any other file."""
    found = _INSIDE.fullmatch(path.as_posix())
    return found[1] if found else None

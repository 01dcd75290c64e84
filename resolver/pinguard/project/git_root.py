"""The top folder of the git repository around a file."""

import os
from pathlib import Path


def git_root(path: Path) -> Path | None:
    parents = Path(os.path.abspath(path)).parents
    return next((each for each in parents if os.path.lexists(each / ".git")), None)


def leaves_repository(path: Path, named_in: Path) -> bool:
    top = git_root(named_in)
    return top is not None and not Path(os.path.realpath(path)).is_relative_to(top.resolve())

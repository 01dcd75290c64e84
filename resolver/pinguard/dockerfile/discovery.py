"""Find the Dockerfiles, or other files, of a repository."""

import os
from collections.abc import Callable
from pathlib import Path

from pinguard.data import table
from pinguard.project.names import is_dockerfile

MAX_DEPTH = 6


def find_dockerfiles(folder: Path) -> list[Path]:
    return find_files(folder, is_dockerfile)


def find_files(folder: Path, is_wanted: Callable[[Path], bool]) -> list[Path]:
    """Nearest first. Hidden folders, environments and other people's code are left out."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        deeper = len(here.relative_to(folder).parts) < MAX_DEPTH
        folders[:] = [name for name in folders if deeper and _is_own(here / name)]
        found += filter(is_wanted, (here / name for name in names))
    root = folder.resolve()
    inside = [path for path in found if path.is_file() and path.resolve().is_relative_to(root)]
    return sorted(inside, key=lambda path: (len(path.parts), path.as_posix()))


def _is_own(folder: Path) -> bool:
    rules = table("dockerfile")["discovery"]
    if folder.name.startswith("."):
        return folder.name in rules["hidden_folders"]
    return folder.name not in rules["foreign_folders"] and not any(
        os.path.lexists(folder / mark) for mark in rules["foreign_marks"]
    )

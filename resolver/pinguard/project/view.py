"""Paths as an installer sees them: on this machine, or inside an image that is being built."""

import os
import posixpath
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.model.text import physical_lines, suggest
from pinguard.project.reading import Reading, unchecked
from pinguard.project.text import read_text, shown

Lines = Sequence[tuple[str, Source]]
"""A file that a build writes itself: each line, with its source."""
Locate = Callable[[str], Path | Lines | None]


class View(NamedTuple):
    locate: Locate | None = None
    """Maps a path in the image to the file that is copied there. None outside an image."""
    cwd: Path = Path()
    env: Mapping[str, str] = MappingProxyType({})
    """The variables of the command in the image."""

    def content(self, seen: str) -> Path | Lines | None:
        found = self.locate(seen) if self.locate else self.cwd / os.path.expanduser(seen)
        return None if isinstance(found, Path) and not os.path.exists(found) else found

    def find(self, seen: str) -> Path | None:
        found = self.content(seen)
        return found if isinstance(found, Path) else None

    def file(self, folder: str, name: str) -> Path | None:
        path = self.find(join(folder, name))
        return None if path is None or path.is_dir() else path

    def missing(self, seen: str, source: Source | None, package: str | None = None) -> Reading:
        """Unchecked in an image, which may have more files than the repository; else an error."""
        if self.locate:
            return unchecked(f"{seen} is not a file of the repository", source, package)
        raise no_such_path(self.cwd / seen, seen, source)


HERE = View()


def no_such_path(path: Path, typed: str, source: Source | None = None) -> PinguardError:
    try:
        siblings = os.listdir(path.parent)
    except (OSError, ValueError):
        siblings = []
    return PinguardError(
        f"there is no file or folder {typed!r}", hint=suggest(path.name, siblings), source=source
    )


def seen_path(path: Path, seen_as: str | None) -> str:
    return seen_as or Path(os.path.abspath(path)).as_posix()


def folder_of(seen: str) -> str:
    return posixpath.dirname(seen) or "."


def join(folder: str, name: str) -> str:
    return name if os.path.isabs(name) else posixpath.normpath(posixpath.join(folder, name))


def numbered_lines(text: str, name: str) -> Lines:
    lines = enumerate(physical_lines(text) or [""], 1)
    return [(line.rstrip("\r\n"), Source(name, number)) for number, line in lines]


def lines_of(content: Path | Lines) -> Lines:
    if isinstance(content, Path):
        return numbered_lines(read_text(content), shown(content))
    return content

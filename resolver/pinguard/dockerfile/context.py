"""The build context: the only part of this machine that a Dockerfile can see."""

import os
import posixpath
import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pinguard.model.clones import Clone
from pinguard.project.git_root import git_root
from pinguard.project.reading import Reading
from pinguard.project.text import read_text, shown
from pinguard.project.view import Lines

_Rule = tuple[tuple[str, ...], bool]


@dataclass
class Context:
    folder: Path
    rules: tuple[_Rule, ...] = ()
    """From .dockerignore: a pattern's segments, and whether it starts with `!`."""
    ignore_file: Path | None = None
    missed: set[str] = field(default_factory=set)
    """Files that the build needs and the context lacks. The best guess lacks the fewest."""
    readings: dict[Hashable, tuple[dict[str, Path | Lines | None], Reading]] = field(
        default_factory=dict
    )
    """A cache of the projects read, each with the other files that it refers to."""
    clone: Clone | None = None
    cloned: dict[Path, str] = field(default_factory=dict)
    """The folders that `clone` gave, each with its URL. A build sees these too."""
    checkouts: set[Path] = field(default_factory=set)
    """The working copy, once it stands in for a clone."""

    @classmethod
    def at(cls, folder: Path, dockerfile: Path, clone: Clone | None = None) -> "Context":
        own = dockerfile.with_name(f"{dockerfile.name}.dockerignore")
        for path in own, folder / ".dockerignore", folder / ".containerignore":
            if os.path.isfile(path):
                return cls(folder, _rules(read_text(path)), path, clone=clone)
        return cls(folder, clone=clone)

    def path(self, name: str) -> Path:
        """As in Docker, `..` and a leading slash cannot leave the context."""
        return self.folder.joinpath(*posixpath.normpath(f"/{name}").split("/"))

    def checkout_of(self, url: str) -> Path | None:
        """The top of its repository, if a remote of that has the URL, by any transport."""
        top = git_root(self.folder / ".git")
        if top is None or not os.path.isfile(config := top / ".git" / "config"):
            return None
        place = re.sub(r"^\w+://([^/]*@)?|(\.git)?/*$", "", url)
        remote = "[:/]".join(map(re.escape, place.split("/")))
        pattern = rf"(?im)^\s*url\s*=.*[/@]{remote}(\.git)?/?\s*$"
        return Path(shown(top)) if re.search(pattern, read_text(config)) else None

    def url_of(self, path: Path) -> str | None:
        """That of the clone in which `path` lies."""
        folders = (path, *path.parents) if self.cloned else ()
        return next(filter(None, map(self.cloned.get, folders)), None)

    def has(self, path: Path) -> bool:
        if self.url_of(path):
            return os.path.exists(path)
        if not os.path.exists(path):
            return False
        if path.resolve().is_relative_to(self.folder.resolve()):
            return not self.ignores(path)
        return any(path.resolve().is_relative_to(each.resolve()) for each in self.checkouts)

    def children(self, folder: Path) -> list[str]:
        try:
            names = os.listdir(folder) if self.has(folder) else []
        except OSError:
            return []
        return [name for name in names if self.has(folder / name)]

    def ignores(self, path: Path) -> bool:
        parts = Path(os.path.relpath(path, self.folder)).parts
        ignored = False
        for pattern, negated in self.rules if parts else ():
            covers, leads_below = _compare(pattern, parts)
            if covers or (negated and leads_below and os.path.isdir(path)):
                ignored = not negated
        return ignored


def _rules(content: str) -> tuple[_Rule, ...]:
    lines = (line.strip() for line in content.splitlines() if not line.startswith("#"))
    return tuple(
        (tuple(re.findall("[^/]+", posixpath.normpath(line.lstrip("! ")))), line[0] == "!")
        for line in lines
        if line
    )


def _compare(pattern: tuple[str, ...], parts: tuple[str, ...]) -> tuple[bool, bool]:
    """Whether it matches the path or a folder above it, and whether it may match below it."""
    reached, leads_below = {0}, False
    for segment in pattern:
        leads_below |= len(parts) in reached
        if segment == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            name = segment.replace("[^", "[!")
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], name)}
    return bool(reached - {0}), leads_below

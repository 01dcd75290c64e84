"""A tree in memory, built up as image layers are stacked."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pinguard.model.errors import LimitError
from pinguard.targets.tree.base import Entry, Folder, Link, Tree, is_file

MAX_ENTRIES = 5_000_000


class HardLink(NamedTuple):
    path: str


class Removal(NamedTuple):
    """A whiteout: it hides what the layers below have at its path, or only inside it."""

    inside: bool


Change = Entry | HardLink | Removal


class _Branch(Folder):
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}


class MemoryTree(Tree):
    """Stack every layer before the first read: what was resolved is remembered."""

    def __init__(self) -> None:
        super().__init__()
        self._root = _Branch()
        self._count = 0

    def entry(self, real: str) -> Entry | None:
        entry: Entry | None = self._root
        for name in filter(None, real.split("/")):
            entry = entry.entries.get(name) if isinstance(entry, _Branch) else None
        return entry

    def children(self, real: str) -> Sequence[str]:
        folder = self.entry(real)
        return list(folder.entries) if isinstance(folder, _Branch) else ()

    def remove(self, changes: Iterable[tuple[str, Change]]) -> None:
        """The first pass over a layer. Wherever they stand, whiteouts spare its own files."""
        removals = []
        for path, change in changes:
            if isinstance(change, Removal):
                removals.append((path, change))
            elif isinstance(change, Folder) and isinstance(self.entry(path), Link):
                # A whiteout in the folder that replaces a link must not reach through that link.
                self._remove(path)
        for path, removal in removals:
            if not removal.inside:
                self._remove(path)
            elif isinstance(self.entry(path), Folder):
                self._branch(path).entries.clear()

    def add(self, changes: Iterable[tuple[str, Change]]) -> None:
        """The second pass."""
        last, branch = "/", self._root
        for path, change in changes:
            parent, name = posixpath.split(path)
            entry = self._original(change.path) if isinstance(change, HardLink) else change
            if not name or entry is None or isinstance(entry, Removal):
                continue
            if parent != last:
                last, branch = parent, self._branch(parent)
            if not isinstance(entry, Folder):
                self._put(branch, name, entry)
            elif not isinstance(branch.entries.get(name), Folder):
                self._put(branch, name, _Branch())

    def _put(self, branch: _Branch, name: str, entry: Entry) -> None:
        self._count += 1
        if self._count > MAX_ENTRIES:
            raise LimitError(f"the image has more than {MAX_ENTRIES:,} files")
        branch.entries[name] = entry

    def _parent(self, path: str) -> tuple[_Branch, str]:
        """An empty folder stands in for one that is not there."""
        parent, name = posixpath.split(path)
        real = self.follow(parent, self.entry)
        folder = self.entry(real) if real else None
        return folder if isinstance(folder, _Branch) else _Branch(), name

    def _remove(self, path: str) -> None:
        folder, name = self._parent(path)
        folder.entries.pop(name, None)

    def _original(self, path: str) -> Entry | None:
        folder, name = self._parent(path)
        entry = folder.entries.get(name)
        return None if isinstance(entry, Folder) else entry

    def _branch(self, path: str) -> _Branch:
        """As with `mkdir -p`: a layer need not list the folders that its files lie in."""

        def make(real: str) -> Entry | None:
            if (entry := self.entry(real)) is None or is_file(entry):
                entry = _Branch()
                self._put(*self._parent(real), entry)
            return entry

        real = self.follow(path, make)
        folder = self.entry(real) if real else None
        return folder if isinstance(folder, _Branch) else _Branch()

"""A tree in memory, built up as image layers are stacked."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pinguard.model.errors import LimitError
from pinguard.targets.tree.base import Directory, Entry, FileTree, SymbolicLink, TreeFile

MAX_ENTRIES = 5_000_000


class HardLink(NamedTuple):
    path: str


class Whiteout(NamedTuple):
    """It hides what the layers below have at its path, or only inside it."""

    inside: bool


Change = Entry | HardLink | Whiteout


class _MemoryDirectory(Directory):
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}


class MemoryTree(FileTree):
    """Stack every layer before the first read: what was resolved is remembered."""

    def __init__(self) -> None:
        super().__init__()
        self._root = _MemoryDirectory()
        self._count = 0

    def entry(self, real: str) -> Entry | None:
        entry: Entry | None = self._root
        for name in filter(None, real.split("/")):
            entry = entry.entries.get(name) if isinstance(entry, _MemoryDirectory) else None
        return entry

    def children(self, real: str) -> Sequence[str]:
        folder = self.entry(real)
        return list(folder.entries) if isinstance(folder, _MemoryDirectory) else ()

    def remove(self, changes: Iterable[tuple[str, Change]]) -> None:
        """The first pass over a layer. Whiteouts never hide the layer's own files."""
        removals = []
        for path, change in changes:
            if isinstance(change, Whiteout):
                removals.append((path, change))
            elif isinstance(change, Directory) and isinstance(self.entry(path), SymbolicLink):
                # A whiteout in the folder that replaces a link must not reach through that link.
                self._remove(path)
        for path, removal in removals:
            if not removal.inside:
                self._remove(path)
            elif isinstance(self.entry(path), Directory):
                self._directory(path).entries.clear()

    def add(self, changes: Iterable[tuple[str, Change]]) -> None:
        """The second pass."""
        last, directory = "/", self._root
        for path, change in changes:
            parent, name = posixpath.split(path)
            entry = self._original(change.path) if isinstance(change, HardLink) else change
            if not name or entry is None or isinstance(entry, Whiteout):
                continue
            if parent != last:
                last, directory = parent, self._directory(parent)
            if not isinstance(entry, Directory):
                self._put(directory, name, entry)
            elif not isinstance(directory.entries.get(name), Directory):
                self._put(directory, name, _MemoryDirectory())

    def _put(self, directory: _MemoryDirectory, name: str, entry: Entry) -> None:
        self._count += 1
        if self._count > MAX_ENTRIES:
            raise LimitError(f"the image has more than {MAX_ENTRIES:,} files")
        directory.entries[name] = entry

    def _parent(self, path: str) -> tuple[_MemoryDirectory, str]:
        """A missing folder is taken as empty."""
        parent, name = posixpath.split(path)
        real = self.follow(parent, self.entry)
        folder = self.entry(real) if real else None
        return folder if isinstance(folder, _MemoryDirectory) else _MemoryDirectory(), name

    def _remove(self, path: str) -> None:
        folder, name = self._parent(path)
        folder.entries.pop(name, None)

    def _original(self, path: str) -> Entry | None:
        folder, name = self._parent(path)
        entry = folder.entries.get(name)
        return None if isinstance(entry, Directory) else entry

    def _directory(self, path: str) -> _MemoryDirectory:
        """As with `mkdir -p`: a layer need not list the folders that its files lie in."""

        def make(real: str) -> Entry | None:
            if (entry := self.entry(real)) is None or isinstance(entry, TreeFile):
                entry = _MemoryDirectory()
                self._put(*self._parent(real), entry)
            return entry

        real = self.follow(path, make)
        folder = self.entry(real) if real else None
        return folder if isinstance(folder, _MemoryDirectory) else _MemoryDirectory()

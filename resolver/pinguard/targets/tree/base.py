"""A target's files, whether they lie in a folder, in image layers or in a snapshot.

Paths are absolute inside the tree, and no link leads out of it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol, TypeGuard

from pinguard.model.elf import Elf, Symbols, Unread
from pinguard.model.gpu import GpuCode

MAX_LINKS = 40
"""Linux gives up on a path after as many."""


class File(Protocol):
    @property
    def content(self) -> bytes | Unread:
        """All of a small file."""

    @property
    def elf(self) -> Elf | Unread: ...

    @property
    def symbols(self) -> Symbols | Unread: ...

    @property
    def gpu_code(self) -> GpuCode | Unread: ...

    @property
    def release(self) -> str | None:
        """The version that a C library, an interpreter or nvcc spells out in its bytes."""


class Link(NamedTuple):
    target: str


class Folder:
    pass


Entry = File | Link | Folder


def is_file(entry: Entry | None) -> TypeGuard[File]:
    return entry is not None and not isinstance(entry, (Link, Folder))


def join(folder: str, *names: str) -> str:
    return "/".join((folder.rstrip("/"), *names))


class Tree(ABC):
    def __init__(self) -> None:
        self._resolved: dict[str, str | None] = {"/": "/"}
        self._entries: dict[str, Entry | None] = {}

    @abstractmethod
    def entry(self, real: str) -> Entry | None:
        """What lies at a path that has no link before its last part."""

    @abstractmethod
    def children(self, real: str) -> Sequence[str] | Unread:
        """The names in a folder whose path has no link in it."""

    def is_mount(self, real: str) -> bool:
        """Another file system begins here, which may be huge or remote."""
        return False

    def resolve(self, path: str) -> str | None:
        """The real path, or None if nothing is there."""
        if path not in self._resolved:
            self._resolved[path] = self.follow(path, self.entry)
        return self._resolved[path]

    def file(self, path: str) -> File | None:
        entry = self._followed(path)
        return entry if is_file(entry) else None

    def is_folder(self, path: str) -> bool:
        return isinstance(self._followed(path), Folder)

    def listing(self, folder: str) -> Sequence[str] | Unread:
        real = self.resolve(folder)
        names = self.children(real) if real and self.is_folder(real) else ()
        return names if isinstance(names, Unread) else sorted(names)

    def names(self, folder: str) -> Sequence[str]:
        names = self.listing(folder)
        return () if isinstance(names, Unread) else names

    def text(self, path: str) -> str | Unread | None:
        file = self.file(path)
        content = file.content if file else None
        return content.decode(errors="replace") if isinstance(content, bytes) else content

    def lines(self, path: str) -> list[str]:
        """None at all for a file that is absent or cannot be read."""
        text = self.text(path)
        return text.splitlines() if isinstance(text, str) else []

    def glob(self, pattern: str) -> list[str]:
        """Only a part with a `*` is a pattern."""
        found = ["/"]
        for part in pattern.strip("/").split("/"):
            if "*" in part:
                found = [join(f, n) for f in found for n in self.names(f) if fnmatchcase(n, part)]
            else:
                found = [join(folder, part) for folder in found]
        return [path for path in found if self.resolve(path)]

    def walk(self, folder: str, enter: Callable[[str], bool]) -> Iterator[tuple[str, Entry]]:
        """Everything below a real folder, nearest first. Links are listed, not followed."""
        pending = [folder]
        for parent in pending:
            for name in self.names(parent):
                path = join(parent, name)
                entry = self.entry(path)
                if entry is not None:
                    yield path, entry
                if isinstance(entry, Folder) and enter(path):
                    pending.append(path)

    @staticmethod
    def follow(path: str, look: Callable[[str], Entry | None]) -> str | None:
        """Walk a path as the kernel would under chroot."""
        pending, real, links = path.split("/")[::-1], "", 0
        while pending:
            part = pending.pop()
            if part == "..":
                real = real.rpartition("/")[0]
            elif part not in ("", "."):
                entry = look(f"{real}/{part}")
                if isinstance(entry, Link) and links < MAX_LINKS:
                    links += 1
                    real = "" if entry.target.startswith("/") else real
                    pending += entry.target.split("/")[::-1]
                elif isinstance(entry, Folder) or (is_file(entry) and not pending):
                    real = f"{real}/{part}"
                else:
                    return None
        return real or "/"

    def _followed(self, path: str) -> Entry | None:
        real = self.resolve(path)
        if real and real not in self._entries:
            self._entries[real] = self.entry(real)  # A file remembers what was read from it.
        return self._entries[real] if real else None

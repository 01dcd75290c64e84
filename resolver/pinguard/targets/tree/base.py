"""A target's files, whether they lie in a folder, in image layers or in a snapshot.

Paths are absolute inside the tree, and no link leads out of it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase, translate
from typing import NamedTuple, TypeVar

from pinguard.elf.source import Bytes
from pinguard.facts.table import ELF, RELEASE, Fact
from pinguard.model.elf import Elf, Unread, UnreadableFileError

T = TypeVar("T")

MAX_SMALL_FILE = 32 << 20
"""The RECORD of the largest distributions has about 2 MB."""
TOO_LARGE = f"it is larger than {MAX_SMALL_FILE >> 20} MB"
MAX_LINKS = 40
"""Linux gives up on a path after as many."""


class TreeFile:
    """Not an `ABC`, for which `isinstance` is too slow to run on every file of an image."""

    __slots__ = ()

    @abstractmethod
    def open(self) -> Bytes:
        """Raises `OSError` or `UnreadableFileError`."""

    @abstractmethod
    def fact(self, fact: Fact[T]) -> T | Unread: ...

    @property
    def content(self) -> bytes | Unread:
        """All of a small file."""
        try:
            source = self.open()
            return (
                Unread(TOO_LARGE) if source.size > MAX_SMALL_FILE else source.read(0, source.size)
            )
        except OSError as error:
            return unreadable(error)
        except UnreadableFileError as error:
            return Unread(error.message)


class SymbolicLink(NamedTuple):
    target: str


class Directory:
    pass


Entry = TreeFile | SymbolicLink | Directory


def unreadable(error: OSError) -> Unread:
    return Unread(f"it cannot be read: {error.strerror or error}")


def any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def newest_first(names: Iterable[str]) -> list[str]:
    """Numbers count by their value: `libcudnn.so.10` comes before `libcudnn.so.9`."""

    def padded(name: str) -> str:
        return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name)

    return sorted(names, key=padded, reverse=True)


def join(folder: str, *names: str) -> str:
    return "/".join((folder.rstrip("/"), *names))


class FileTree(ABC):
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

    def file(self, path: str) -> TreeFile | None:
        entry = self._followed(path)
        return entry if isinstance(entry, TreeFile) else None

    def elf(self, path: str) -> Elf | None:
        elf = file.fact(ELF) if (file := self.file(path)) else None
        return elf if isinstance(elf, Elf) else None

    def release(self, path: str) -> str | None:
        release = file.fact(RELEASE) if (file := self.file(path)) else None
        return release if isinstance(release, str) else None

    def is_folder(self, path: str) -> bool:
        return isinstance(self._followed(path), Directory)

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
        """Empty for a file that is absent or cannot be read."""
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
                if isinstance(entry, Directory) and enter(path):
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
                if isinstance(entry, SymbolicLink) and links < MAX_LINKS:
                    links += 1
                    real = "" if entry.target.startswith("/") else real
                    pending += entry.target.split("/")[::-1]
                elif isinstance(entry, Directory) or (isinstance(entry, TreeFile) and not pending):
                    real = f"{real}/{part}"
                else:
                    return None
        return real or "/"

    def _followed(self, path: str) -> Entry | None:
        real = self.resolve(path)
        if real and real not in self._entries:
            self._entries[real] = self.entry(real)  # A file remembers what was read from it.
        return self._entries[real] if real else None

"""A tree that lies in a folder of this machine."""

import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from pinguard.elf.facts import InvalidElfError, read_elf
from pinguard.elf.source import Bytes, FileBytes
from pinguard.elf.symbols import read_symbols
from pinguard.model.elf import Elf, Symbols, Unread
from pinguard.model.gpu import GpuCode
from pinguard.targets.embedded import embedded_release
from pinguard.targets.tree import Entry, Folder, Link, Tree

MAX_SMALL_FILE = 32 << 20
"""The RECORD of the largest distributions is about 2 MB."""

_Fact = TypeVar("_Fact")


class DiskTree(Tree):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = str(root).rstrip(os.sep)
        self._entries: dict[str, Entry | None] = {"/": Folder()}

    def entry(self, real: str) -> Entry | None:
        if real not in self._entries:
            self._entries[real] = self._look(real)
        return self._entries[real]

    def children(self, real: str) -> Sequence[str] | Unread:
        try:
            return os.listdir(self._root + real)
        except OSError as error:
            return _unread(error)

    def is_mount(self, real: str) -> bool:
        return os.path.ismount(self._root + real)

    def _look(self, real: str) -> Entry | None:
        if os.sep != "/" and os.sep in real:
            return None
        path = self._root + real
        try:
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                return Link(os.readlink(path).replace(os.sep, "/"))
        except (OSError, ValueError):
            return None
        if stat.S_ISDIR(mode):
            return Folder()
        # Opening a pipe or a device could block for ever.
        return DiskFile(Path(path)) if stat.S_ISREG(mode) else None


class DiskFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._elf: Elf | Unread | None = None
        self._symbols: Symbols | Unread | None = None

    def content(self) -> bytes | Unread:
        return self._read(small_content)

    def elf(self) -> Elf | Unread:
        self._elf = self._elf or self._read(read_elf)
        return self._elf

    def symbols(self) -> Symbols | Unread:
        self._symbols = self._symbols or self._read(read_symbols)
        return self._symbols

    def gpu_code(self, *, complete: bool) -> GpuCode | Unread:
        from pinguard.elf.fatbin import read_gpu_code

        return self._read(lambda source: read_gpu_code(source, complete=complete))

    def release(self) -> str | None:
        found = self._read(lambda source: embedded_release(self.path.name, source))
        return None if isinstance(found, Unread) else found

    def _read(self, reader: Callable[[Bytes], _Fact]) -> _Fact | Unread:
        try:
            return reader(FileBytes(self.path))
        except OSError as error:
            return _unread(error)
        except InvalidElfError as error:
            return Unread(error.message)


def small_content(source: Bytes) -> bytes | Unread:
    if source.size > MAX_SMALL_FILE:
        return Unread(f"it is larger than {MAX_SMALL_FILE >> 20} MB")
    return source.read(0, source.size)


def _unread(error: OSError) -> Unread:
    return Unread(f"it cannot be read: {error.strerror or error}")

"""A tree that lies in a folder of this machine."""

import os
import stat
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pinguard.elf.source import FileBytes
from pinguard.model.elf import Unread
from pinguard.targets.tree.base import Directory, Entry, FileTree, SymbolicLink, unreadable
from pinguard.targets.tree.byte_file import ByteFile


class DiskTree(FileTree):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = str(root).rstrip(os.sep)
        self._known: dict[str, Directory | SymbolicLink] = {"/": Directory()}

    def entry(self, real: str) -> Entry | None:
        entry = self._known.get(real) or self._look(real)
        if isinstance(entry, (Directory, SymbolicLink)):
            self._known[real] = entry
        return entry

    def children(self, real: str) -> Sequence[str] | Unread:
        try:
            return os.listdir(self._root + real)
        except OSError as error:
            return unreadable(error)

    def is_mount(self, real: str) -> bool:
        return os.path.ismount(self._root + real)

    def _look(self, real: str) -> Entry | None:
        if os.sep != "/" and os.sep in real:
            return None
        path = self._root + real
        try:
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                return SymbolicLink(os.readlink(path).replace(os.sep, "/"))
        except (OSError, ValueError):
            return None
        if stat.S_ISDIR(mode):
            return Directory()
        # Opening a pipe or a device could block for ever.
        if stat.S_ISREG(mode):
            return ByteFile(real.rpartition("/")[2], partial(FileBytes, path))
        return None

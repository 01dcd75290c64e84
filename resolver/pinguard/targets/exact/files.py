"""What the verdict may ask about an exact target."""

import posixpath
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from pinguard.data import table
from pinguard.model.distribution import Distribution, FactRequest, FactValue, Topic
from pinguard.model.elf import Symbols, Unread
from pinguard.model.sonames import is_shared_object
from pinguard.model.target import Python, SystemLibrary
from pinguard.targets.exact.installed import GONE, Installed, read_installed
from pinguard.targets.tree.base import Folder, Tree
from pinguard.targets.tree.names import any_of

MAX_SCANNED_ENTRIES = 30_000
"""For each of the folders in which `locate` looks. It only serves hints."""
MAX_SCANNED_DEPTH = 7


class TreeFiles:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._environments: dict[tuple[str, ...], list[Installed]] = {}
        self._paths: dict[str, tuple[str, ...]] = {}

    def library(self, path: str) -> SystemLibrary | None:
        real = self._tree.resolve(path) if path.startswith("/") else None
        file = self._tree.file(real) if real else None
        return SystemLibrary(real, file.elf) if real and file else None

    def locate(self, name: str) -> Sequence[str]:
        return [path for path in self._scanned.get(name, ()) if self._tree.file(path)]

    def symbols(self, path: str) -> Symbols | Unread:
        file = self._tree.file(path)
        return file.symbols if file else Unread(f"{path} is not there")

    def names(self, folder: str) -> Sequence[str]:
        return self._tree.names(folder)

    def text(self, path: str) -> str | Unread | None:
        return self._tree.text(path)

    def installed(self, python: Python) -> Sequence[Distribution]:
        sites = python.site_packages
        if sites not in self._environments:
            found = read_installed(self._tree, sites)
            self._paths.update((each.distribution.key, each.paths) for each in found)
            self._environments[sites] = found
        return [each.distribution for each in self._environments[sites]]

    def answer(self, want: FactRequest) -> FactValue:
        if want.distribution.unread:
            return Unread(want.distribution.unread)
        if want.fact == Topic.LISTING:
            return self._paths[want.distribution.key]
        path = posixpath.join(want.distribution.location or "/", want.path)
        if want.fact == Topic.TEXT:
            text = self._tree.text(path)
            return Unread("it is gone, or not in the snapshot") if text is None else text
        file = self._tree.file(path)
        if file is None:
            return GONE
        if want.fact == Topic.CONFIRMED:
            return file.elf
        if want.fact == Topic.SYMBOLS:
            return file.symbols
        return file.gpu_code

    @cached_property
    def _scanned(self) -> dict[str, list[str]]:
        places = table("roots")["libraries"]
        skipped = any_of(places["skipped"])

        def enter(path: str) -> bool:
            shallow = path.count("/") <= MAX_SCANNED_DEPTH
            wanted = shallow and not skipped.match(posixpath.basename(path))
            return wanted and not self._tree.is_mount(path)

        found: dict[str, list[str]] = {}
        for folder in dict.fromkeys(filter(None, map(self._tree.resolve, places["folders"]))):
            for path, entry in islice(self._tree.walk(folder, enter), MAX_SCANNED_ENTRIES):
                if is_shared_object(path) and not isinstance(entry, Folder):
                    found.setdefault(posixpath.basename(path), []).append(path)
        return found

"""What the verdict may ask about an exact target."""

import posixpath
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from pinguard.data import table
from pinguard.facts.table import ELF, FACTS, SYMBOLS
from pinguard.model.distribution import Distribution, FactRequest, FactValue
from pinguard.model.elf import GONE, Symbols, Unread
from pinguard.model.sonames import is_shared_object
from pinguard.model.target import Python, SystemLibrary
from pinguard.targets.exact.installed import InstalledDistribution, read_installed
from pinguard.targets.tree.base import Directory, FileTree, TreeFile, any_of
from pinguard.targets.tree.byte_file import InstalledFiles

MAX_SCANNED_ENTRIES = 30_000
"""For each of the folders in which `locate` looks. It only serves hints."""
MAX_SCANNED_DEPTH = 7


class TreeFiles:
    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._environments: dict[tuple[str, ...], list[InstalledDistribution]] = {}
        self._paths: dict[str, tuple[str, ...]] = {}

    def library(self, path: str) -> SystemLibrary | None:
        real = self._tree.resolve(path) if path.startswith("/") else None
        file = self._tree.file(real) if real else None
        return SystemLibrary(real, file.fact(ELF)) if real and file else None

    def locate(self, name: str) -> Sequence[str]:
        return [path for path in self._scanned.get(name, ()) if self._tree.file(path)]

    def symbols(self, path: str) -> Symbols | Unread:
        file = self._tree.file(path)
        return file.fact(SYMBOLS) if file else Unread(f"{path} is not there")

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
        distribution, path, name = want
        if distribution.unread:
            return Unread(distribution.unread)

        def find(path: str) -> TreeFile | None:
            return self._tree.file(posixpath.join(distribution.location or "/", path))

        fact = FACTS[name]
        if fact.kept_for is None:
            return fact.read(InstalledFiles(self._paths.get(distribution.key, ()), find), path)
        return file.fact(fact) if (file := find(path)) else GONE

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
                if is_shared_object(path) and not isinstance(entry, Directory):
                    found.setdefault(posixpath.basename(path), []).append(path)
        return found

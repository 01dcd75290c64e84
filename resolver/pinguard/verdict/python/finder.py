"""Which file an import finds once every wheel is installed."""

import posixpath
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from pinguard.data import table
from pinguard.facts.table import MODULE_CODE, MODULE_PATHS, TEXT
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.module import ModuleCode
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.layout import import_path


class ModuleFile(NamedTuple):
    distribution: Distribution
    path: str
    """Empty for a namespace package."""
    is_package: bool


class ModuleFinder:
    def __init__(
        self, environment: Environment, facts: Facts, unread_modules: Iterable[str]
    ) -> None:
        self._facts = facts
        python = environment.target.python
        tag = python.minor.replace(".", "") + ("t" if python.free_threaded else "")
        libc = "musl" if environment.target.libc.family == "musl" else "gnu"
        own = f".cpython-{tag}-{environment.target.arch}-linux-"
        self.suffixes = (f"{own}{libc}.so", f"{own}gnu.so", ".abi3.so", ".so", ".py", ".pyc")
        self.standard = standard_library(python.version.minor) - python.lacks
        self.opaque = self.standard.union(unread_modules)
        """The top-level modules that are there, but are not read."""
        self.unlisted: dict[Distribution, str] = {}
        """Those whose list of files could not be read, and why."""
        self.paths: dict[Distribution, list[str]] = {}
        self._files: dict[str, tuple[Distribution, str]] = {}
        self._folders: dict[str, Distribution] = {}
        self._found: dict[str, ModuleFile | None] = {}
        self._joined: dict[Distribution, str] = {}
        read = [each for each in environment.distributions.values() if not each.unread]
        listings = facts.read(MODULE_PATHS, [(each, "") for each in read])
        for distribution, listing in zip(read, listings, strict=True):
            if isinstance(listing, Unread):
                self.unlisted[distribution] = listing.reason
            else:
                self._add(distribution, listing)
        self.roots = ["", *(f"{line}/" for line in self.pth_lines if line in self._folders)]

    def _add(self, distribution: Distribution, listing: Iterable[str]) -> None:
        files = {import_path(member): (distribution, member) for member in listing}
        self.paths[distribution] = list(files)
        self._files |= files
        for folder in {path.rpartition("/")[0] for path in files}:
            while folder and self._folders.get(folder) is not distribution:
                self._folders[folder] = distribution
                folder = folder.rpartition("/")[0]

    @cached_property
    def pth_lines(self) -> list[str]:
        files = [f for path, f in self._files.items() if path.endswith(".pth") and "/" not in path]
        texts = (text for text in self._facts.read(TEXT, files) if isinstance(text, str))
        lines = (line.strip() for text in texts for line in text.splitlines())
        return [posixpath.normpath(line) for line in lines if line and line[0] != "#"]

    def find(self, name: str) -> ModuleFile | None:
        if name not in self._found:
            self._found[name] = self._search(name.replace(".", "/"))
        return self._found[name]

    def _search(self, stem: str) -> ModuleFile | None:
        folder = stem.rpartition("/")[0]
        for root in self.roots:
            if folder and root + folder not in self._folders:
                continue  # Most names that are imported from a module are no submodules.
            for start, is_package in ((f"{root}{stem}/__init__", True), (root + stem, False)):
                for suffix in self.suffixes:
                    if file := self._files.get(start + suffix):
                        return ModuleFile(*file, is_package)
        owners = (self._folders.get(root + stem) for root in self.roots)
        return next((ModuleFile(owner, "", True) for owner in owners if owner), None)

    def stub(self, name: str) -> ModuleFile | None:
        stem = name.replace(".", "/")
        file = self._files.get(f"{stem}/__init__.pyi") or self._files.get(f"{stem}.pyi")
        return ModuleFile(*file, file[1].endswith("__init__.pyi")) if file else None

    def has_variant(self, name: str) -> bool:
        """An extension with another tag, which the package may load in a way of its own."""
        return name.replace(".", "/") in self._extensions

    @cached_property
    def _extensions(self) -> set[str]:
        paths = (path.rpartition("/") for path in self._files if path.endswith(".so"))
        return {folder + slash + name.partition(".")[0] for folder, slash, name in paths}

    def holds_deeper(self, distribution: Distribution, name: str) -> bool:
        """An addition to `sys.path` could make it a top-level module."""
        if distribution not in self._joined:
            self._joined[distribution] = "\n".join([*self.paths.get(distribution, ()), ""])
        paths, name = self._joined[distribution], name.replace(".", "/")
        return any(sign in paths for sign in (f"/{name}/", f"/{name}.", ".zip\n", ".egg\n"))

    def read(self, files: Iterable[ModuleFile]) -> list[ModuleCode | Unread]:
        return self._facts.read(MODULE_CODE, [(file.distribution, file.path) for file in files])


def standard_library(minor: int) -> frozenset[str]:
    """A release past the table's last has that one's modules."""
    names: set[str] = set()
    for release, changes in table("standard-library").items():
        if not names or int(release.partition(".")[2]) <= minor:
            names |= set(changes["added"].split())
            names -= set(changes["removed"].split())
    return frozenset(names)

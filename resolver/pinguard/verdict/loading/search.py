"""The order in which glibc's and musl's loaders look for one NEEDED name.

After glibc's elf/dl-load.c and musl's ldso/dynlink.c.
"""

import posixpath
import re
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from typing import NamedTuple

from pinguard.verdict.loading.layout import InstallLayout, Library

_TOKEN = re.compile(r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)\b)")


class Route(str, Enum):
    PATH = "its path"
    RPATH = "RPATH"
    LIBRARY_PATH = "LD_LIBRARY_PATH"
    RUNPATH = "RUNPATH"
    SYSTEM = "the system"
    PRELOAD = "a preload"


class Hit(NamedTuple):
    library: Library
    opened_as: str
    """$ORIGIN is this path's folder, with no link resolved."""
    route: Route


@dataclass(frozen=True)
class SearchPaths:
    """The search paths in force for one loaded object."""

    origin: str = ""
    inherited: tuple[str, ...] = ()
    """Its RPATH, then those of the objects that led to it."""
    runpath: tuple[str, ...] | None = None
    default_folders: bool = True
    found: dict[str, Hit | None] = field(default_factory=dict, compare=False, repr=False)


class Search:
    def __init__(self, layout: InstallLayout) -> None:
        self._layout = layout
        self._target = target = layout.target
        self.musl = target.libc.family == "musl"
        folders = re.split("[:;]", target.env.get("LD_LIBRARY_PATH", ""))
        self._library_path = tuple(folder for folder in folders if folder.startswith("/"))
        multiarch = f"/lib/{target.arch}-linux-gnu"
        self._lib = multiarch[1:] if multiarch in target.default_folders else "lib64"
        self._scopes: dict[tuple[str, tuple[str, ...]], SearchPaths] = {}
        # Every library asks the same places for the same few names.
        self.in_folders = cache(self._in_folders)
        self._from_system = cache(self._in_system)

    def scope(self, hit: Hit, parent: SearchPaths) -> SearchPaths:
        key = (hit.opened_as, parent.inherited)
        if key not in self._scopes:
            self._scopes[key] = self._scope(hit, parent)
        return self._scopes[key]

    def _scope(self, hit: Hit, parent: SearchPaths) -> SearchPaths:
        origin = posixpath.dirname(hit.opened_as)
        elf = hit.library.elf
        if elf is None:
            return SearchPaths(origin, parent.inherited)
        own = tuple(self._expand(folder, origin) for folder in elf.runpath or elf.rpath)
        # A relative folder depends on where the program is started.
        own = tuple(folder for folder in own if folder.startswith("/"))
        if elf.runpath and not self.musl:
            return SearchPaths(origin, parent.inherited, own, not elf.no_default_folders)
        inherited = tuple(dict.fromkeys(own + parent.inherited))
        return SearchPaths(origin, inherited, None, self.musl or not elf.no_default_folders)

    def find(self, name: str, scope: SearchPaths) -> Hit | None:
        if name not in scope.found:
            scope.found[name] = self._find(name, scope)
        return scope.found[name]

    def _find(self, name: str, scope: SearchPaths) -> Hit | None:
        if "/" in name:
            path = self._expand(name, scope.origin)
            library = self._layout.open(path) if path.startswith("/") else None
            return Hit(library, path, Route.PATH) if library else None
        rpath = (Route.RPATH, scope.inherited if scope.runpath is None else ())
        variable = (Route.LIBRARY_PATH, self._library_path)
        runpath = (Route.RUNPATH, scope.runpath or ())
        for route, folders in (variable, rpath) if self.musl else (rpath, variable, runpath):
            if folders and (hit := self.in_folders(name, folders, route)):
                return hit
        return self._from_system(name, scope.default_folders)

    def _in_folders(self, name: str, folders: tuple[str, ...], route: Route) -> Hit | None:
        for folder in folders:
            path = f"{folder}/{name}"
            if library := self._layout.open(path):
                return Hit(library, _tidy(path, library), route)
        return None

    def _in_system(self, name: str, default_folders: bool) -> Hit | None:
        defaults = self._target.default_folders
        path = self._target.ld_cache.get(name)
        allowed = path and (
            default_folders or not path.startswith(tuple(f"{d}/" for d in defaults))
        )
        if path and allowed and (library := self._layout.open(path)):
            return Hit(library, path, Route.SYSTEM)
        return self.in_folders(name, defaults, Route.SYSTEM) if default_folders else None

    def _expand(self, text: str, origin: str) -> str:
        values = {"ORIGIN": origin, "LIB": self._lib, "PLATFORM": self._target.arch}
        return _TOKEN.sub(lambda token: values[token[1] or token[2]], text)


def _tidy(path: str, library: Library) -> str:
    """Normalize where that is safe, so that $ORIGIN does not grow along a chain of `..`."""
    return library.path if posixpath.normpath(path) == library.path else path

"""What `dlopen` would map for one file, and where it looks for each NEEDED name.

After glibc's elf/dl-load.c and musl's ldso/dynlink.c.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, cached_property
from typing import NamedTuple

from pinguard.model.sonames import is_driver, stem
from pinguard.verdict.loading.layout import InstallLayout, Library

_TOKEN = re.compile(r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)\b)")
_MUSL_ITSELF = re.compile(r"lib(c|pthread|rt|m|dl|util|xnet)\.|ld-musl-")
_NEARBY_MAJORS = 3

Preload = Callable[[str, Library], Library | None]
"""For a name and the object that needs it: the library that Python code loaded beforehand."""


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
        skipped = () if default_folders else tuple(f"{folder}/" for folder in defaults)
        if path and not path.startswith(skipped) and (library := self._layout.open(path)):
            return Hit(library, path, Route.SYSTEM)
        return self.in_folders(name, defaults, Route.SYSTEM) if default_folders else None

    def _expand(self, text: str, origin: str) -> str:
        values = {"ORIGIN": origin, "LIB": self._lib, "PLATFORM": self._target.arch}
        return _TOKEN.sub(lambda token: values[token[1] or token[2]], text)


def _tidy(path: str, library: Library) -> str:
    """Normalize where that is safe, so that $ORIGIN does not grow along a chain of `..`."""
    return library.path if posixpath.normpath(path) == library.path else path


@dataclass(eq=False)
class Mapped:
    library: Library
    scope: SearchPaths
    route: Route
    parent: "Mapped | None" = None
    links: dict[str, "Mapped | None"] = field(default_factory=dict)
    """Its NEEDED names, None where not found. Those that are always there are left out."""

    def ancestry(self) -> Iterator["Mapped"]:
        link: Mapped | None = self
        while link:
            yield link
            link = link.parent


@dataclass
class Closure:
    objects: list[Mapped] = field(default_factory=list)
    """In load order, the opened file first. What the interpreter had loaded is not here."""
    names: dict[str, Mapped] = field(default_factory=dict)
    files: dict[Library, Mapped] = field(default_factory=dict)


class Loader:
    def __init__(self, layout: InstallLayout) -> None:
        self.layout = layout
        self.search = Search(layout)
        self.interpreter = Closure()
        self.scope = SearchPaths(inherited=layout.target.python.rpath)
        """That of the interpreter, which makes every `dlopen` call."""
        target = layout.target
        program = layout.file(target.python.executable) if target.python.executable else None
        if program:
            self._add(self.interpreter, Hit(program, program.path, Route.PATH), None)
            self.scope = self.interpreter.objects[0].scope
        for name in target.env.get("LD_PRELOAD", "").replace(":", " ").split():
            if hit := self.find(name):
                self.interpreter.names[name] = self._add(self.interpreter, hit, None)
        self._complete(self.interpreter, None, None)

    def find(self, name: str) -> Hit | None:
        """What the interpreter gets from `dlopen(name)`."""
        return self.search.find(name, self.scope)

    def other_majors(self, soname: str) -> list[str]:
        """The same library under other numbers, as far as the target's own search finds it."""
        base, _, number = soname.partition(".so.")
        major = number.partition(".")[0]
        if not (major.isascii() and major.isdigit()):
            return []
        # A folder on LD_LIBRARY_PATH cannot be listed, only asked.
        nearby = range(int(major) - _NEARBY_MAJORS, int(major) + _NEARBY_MAJORS + 1)
        names = {*self._cache_by_stem.get(base, ()), *(f"{base}.so.{other}" for other in nearby)}
        return sorted(name for name in names - {soname} if ".so." in name and self.find(name))

    @cached_property
    def _cache_by_stem(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.layout.target.ld_cache:
            names.setdefault(stem(name), []).append(name)
        return names

    def open(
        self, library: Library, *, before: Preload | None = None, after: Preload | None = None
    ) -> Closure:
        """`before` is asked ahead of the search, and `after` where the search finds nothing."""
        closure = Closure(names=dict(self.interpreter.names), files=dict(self.interpreter.files))
        closure.files.pop(library, None)
        self._add(closure, Hit(library, library.path, Route.PATH), None)
        self._complete(closure, before, after)
        return closure

    def _complete(self, closure: Closure, before: Preload | None, after: Preload | None) -> None:
        # Breadth-first, as glibc: the list grows while it is walked.
        for mapped in closure.objects:
            for name in mapped.library.needed:
                if name in closure.names:
                    mapped.links[name] = closure.names[name]
                elif not self._always_there(name):
                    hit = _preloaded(before, name, mapped) or self.search.find(name, mapped.scope)
                    hit = hit or _preloaded(after, name, mapped)
                    mapped.links[name] = self._link(closure, mapped, name, hit) if hit else None

    def _always_there(self, name: str) -> bool:
        return is_driver(name) or (self.search.musl and bool(_MUSL_ITSELF.match(name)))

    def _link(self, closure: Closure, mapped: Mapped, name: str, hit: Hit) -> Mapped:
        found = closure.files.get(hit.library) or self._add(closure, hit, mapped)
        if "$" not in name:
            closure.names[name] = found
        return found

    def _add(self, closure: Closure, hit: Hit, parent: Mapped | None) -> Mapped:
        above = parent.scope if parent and hit.route is not Route.PRELOAD else self.scope
        mapped = Mapped(hit.library, self.search.scope(hit, above), hit.route, parent)
        closure.objects.append(mapped)
        closure.files[hit.library] = mapped
        elf = hit.library.elf
        if elf and elf.soname and not self.search.musl:
            closure.names.setdefault(elf.soname, mapped)
        return mapped


def _preloaded(preload: Preload | None, name: str, mapped: Mapped) -> Hit | None:
    library = preload(name, mapped.library) if preload else None
    return Hit(library, library.path, Route.PRELOAD) if library else None

"""The libraries that the catalogue says a target has, alone or on top of its real files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from packaging.version import Version

from pinguard.data import table
from pinguard.model.architecture import DOCKER_NAMES
from pinguard.model.distribution import Distribution, FactRequest, FactValue
from pinguard.model.elf import Symbols, Unread
from pinguard.model.sonames import gpu_vendor, stem
from pinguard.model.target import Described, Files, NewerSymbols, Python, SystemLibrary, Target

_NUMBER = re.compile(r"\d+(\.\d+)*")


@cache
def family(name: str) -> str:
    """What the sonames of a library share from release to release: `libavcodec.so.N`."""
    return _NUMBER.sub("N", name)


@dataclass(frozen=True)
class DescribedFiles:
    below: Files | None = None
    libraries: Mapping[str, Described | Unread] = field(default_factory=dict)
    """By real path."""
    links: Mapping[str, str] = field(default_factory=dict)
    """Symbolic links to folders, with their real paths."""
    unsure: Mapping[tuple[str, str], Unread] = field(default_factory=dict)
    """By folder and family: libraries that may be absent, or have any soname number."""
    toolkits: Mapping[str, Version] = field(default_factory=dict)
    """By folder: the CUDA release of the libraries in it."""
    distributions: tuple[Distribution, ...] = ()

    def library(self, path: str) -> SystemLibrary | None:
        real = self.resolve(path)
        if real in self.libraries:
            return SystemLibrary(real, self.libraries[real])
        if self.below and (found := self.below.library(path)):
            return found
        folder, _, name = real.rpartition("/")
        unread = self.unsure.get((folder, family(name)))
        # LD_LIBRARY_PATH may put that folder first, where a doubt would hide what is known.
        known = (f"{folder}/{arch}-linux-gnu/{name}" in self.libraries for arch in DOCKER_NAMES)
        return SystemLibrary(real, unread) if unread and not any(known) else None

    def locate(self, name: str) -> Sequence[str]:
        own = [path for path in self.libraries if path.endswith(f"/{name}")]
        return sorted({*own, *(self.below.locate(name) if self.below else ())})

    def names(self, folder: str) -> Sequence[str]:
        real = self.resolve(folder).rstrip("/") + "/"
        own = (p[len(real) :].partition("/")[0] for p in self.libraries if p.startswith(real))
        return sorted({*own, *(self.below.names(folder) if self.below else ())})

    def text(self, path: str) -> str | Unread | None:
        return self.below.text(path) if self.below else None

    def symbols(self, path: str) -> Symbols | NewerSymbols | Unread | None:
        real = self.resolve(path)
        if real not in self.libraries:
            return self.below.symbols(path) if self.below else None
        folder, _, name = real.rpartition("/")
        if folder in self.toolkits and gpu_vendor(name):
            return _newer_symbols(name, self.toolkits[folder])
        return None

    def installed(self, python: Python) -> Sequence[Distribution]:
        found = {d.name: d for d in self.distributions if d.location in python.site_packages}
        found |= {d.name: d for d in (self.below.installed(python) if self.below else ())}
        return list(found.values())

    def answer(self, request: FactRequest) -> FactValue:
        if self.below and request.distribution not in self.distributions:
            return self.below.answer(request)
        return Unread(request.distribution.unread or "its files were not read")

    def resolve(self, path: str) -> str:
        # Part by part, since ".." leads out of the folder that a link points to.
        real = ""
        for part in path.split("/"):
            if part == "..":
                real = real.rpartition("/")[0]
            elif part not in ("", "."):
                real = self.links.get(f"{real}/{part}", f"{real}/{part}")
        return real or "/"


@cache
def _newer_symbols(soname: str, cuda: Version) -> NewerSymbols | Unread:
    """What later CUDA releases added. An unknown patch release counts as the last of its minor."""
    facts = table("cuda-symbols")
    toolkits = map(Version, facts["toolkits"].split())
    patches = [t for t in toolkits if t.release[:2] == cuda.release[:2]]
    if not patches:
        return Unread(f"the table of symbols does not cover CUDA {cuda}")
    follows_patch = stem(soname) in table("cuda-libraries")["held"].split()
    own = cuda if follows_patch and len(cuda.release) > 2 and cuda in patches else max(patches)
    since: dict[str, str] = {}
    for text, names in facts["added"].get(soname, {}).items():
        if Version(text) > own:
            since |= dict.fromkeys(names.split(), f"CUDA {text.removesuffix('.0')}")
    return NewerSymbols(since)


def installer_of(target: Target) -> str | None:
    return target.distro.installer if target.distro else None


def library_folder(target: Target) -> str:
    """Where the distribution's packages put their libraries."""
    if target.libc.family == "musl":
        return "/usr/lib"
    return f"/usr/lib/{target.arch}-linux-gnu" if installer_of(target) == "apt" else "/usr/lib64"


def files_of(target: Target) -> DescribedFiles:
    files = target.files
    return files if isinstance(files, DescribedFiles) else DescribedFiles(below=files)


def add_libraries(target: Target, names: Iterable[str], folder: str | None = None) -> Target:
    """Keeps a library that the target already has under one of these names."""
    folder = folder or library_folder(target)
    new = (name for name in names if not _has(target, folder, name))
    return put_libraries(target, dict.fromkeys(new, Described()), folder)


def add_off_path(target: Target, names: Iterable[str], folder: str) -> Target:
    """For a folder that the loader does not search."""
    placed = put_libraries(target, dict.fromkeys(names, Described()), folder)
    return replace(placed, ld_cache=target.ld_cache)


def put_libraries(
    target: Target, libraries: Mapping[str, Described | Unread], folder: str | None = None
) -> Target:
    """Replaces a library that the target already has under one of these names."""
    files = files_of(target)
    real = files.resolve(folder or library_folder(target))
    paths = {name: f"{real}/{name}" for name in libraries}
    placed = {**files.libraries, **{paths[name]: facts for name, facts in libraries.items()}}
    ld_cache = {**target.ld_cache, **paths} if target.libc.family == "glibc" else {}
    return replace(target, files=replace(files, libraries=placed), ld_cache=ld_cache)


def add_unsure(target: Target, names: Iterable[str], reason: str) -> Target:
    """Libraries that may be absent, or have any soname number. What needs one is unchecked."""
    files = files_of(target)
    # The loader searches this folder last, so a library that is known is found first.
    folder = files.resolve(target.default_folders[-1])
    unsure = {(folder, family(name)): Unread(reason) for name in names}
    return replace(target, files=replace(files, unsure={**unsure, **files.unsure}))


def remove_libraries(target: Target, paths: Iterable[str], reason: str, *, certain: bool) -> Target:
    """By real path. Unless it is `certain`, what needs one of them is unchecked."""
    files = files_of(target)
    paths = {path for path in paths if files.library(path)}
    if not paths:
        return target
    kept = {path: facts for path, facts in files.libraries.items() if path not in paths}
    # A real file below cannot be taken away, only hidden.
    unsure = {path: Unread(reason) for path in paths if files.below or not certain}
    files = replace(files, libraries=kept | unsure)
    gone = paths - set(unsure)
    ld_cache = {name: path for name, path in target.ld_cache.items() if path not in gone}
    return replace(target, files=files, ld_cache=ld_cache)


def add_links(target: Target, links: Mapping[str, str]) -> Target:
    files = files_of(target)
    return replace(target, files=replace(files, links={**files.links, **links}))


def _has(target: Target, folder: str, name: str) -> bool:
    found = target.files.library(target.ld_cache.get(name, f"{folder}/{name}"))
    return found is not None and not isinstance(found.facts, Unread)

"""Where each library lies once the wheels are installed, and its role for the target's Python."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from packaging.utils import NormalizedName

from pinguard.model.distribution import Distribution, FactRequest
from pinguard.model.elf import Elf, ElfKind, Unread
from pinguard.model.target import Described, Python, Target
from pinguard.verdict.environment import Environment

_PYTHON_TAG = re.compile(r"[.-](?:cpython-([0-9]+[a-z]*)|pypy|graalpy|pyston)")


@dataclass(frozen=True, eq=False)
class Library:
    """One file. There is one object a file, so `is` does what ld.so's inode comparison does."""

    path: str
    facts: Elf | Described | Unread
    owner: Distribution | None = None
    """None for a file of the target's own."""
    member: str = ""
    """Its path in its distribution."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def elf(self) -> Elf | None:
        return self.facts if isinstance(self.facts, Elf) else None

    @cached_property
    def needed(self) -> tuple[str, ...]:
        return self.elf.needed if self.elf else ()

    @cached_property
    def needed_versions(self) -> dict[str, list[str]]:
        """The versions without which it does not load, for each NEEDED name."""
        versions: dict[str, list[str]] = {}
        for each in self.elf.version_needs if self.elf else ():
            if not each.weak:
                versions.setdefault(each.library, []).append(each.name)
        return versions


class InstallLayout:
    def __init__(self, environment: Environment, read: Mapping[FactRequest, Elf | Unread]) -> None:
        """`read` replaces what was inferred of a library, and adds files with odd names."""
        self.target = environment.target
        self._files: dict[str, Library | None] = {}
        self._members: dict[NormalizedName, list[Library]] = defaultdict(list)
        self._named: dict[str, list[Library]] = defaultdict(list)
        for gone in environment.replaced:
            self._files.update((self._place(gone, member), None) for member in gone.libraries)
        confirmed: dict[Distribution, dict[str, Elf | Unread]] = defaultdict(dict)
        for (distribution, member, _), facts in read.items():
            confirmed[distribution][member] = facts
        paths: dict[NormalizedName, list[str]] = defaultdict(list)
        for name, distribution in environment.distributions.items():
            for member, facts in {**distribution.libraries, **confirmed[distribution]}.items():
                path = self._place(distribution, member)
                self._files[path] = Library(path, facts, distribution, member)
                paths[name].append(path)
        # A wheel whose file another wheel overwrote gets that other file when it is imported.
        for name, own in paths.items():
            self._members[name] = list(filter(None, map(self._files.get, own)))
        for library in self._files.values():
            if library and self._loadable(library):
                soname = library.elf.soname if library.elf else None
                for alias in {library.name, soname or library.name}:
                    self._named[alias].append(library)

    def of(self, name: NormalizedName) -> Sequence[Library]:
        return self._members.get(name, ())

    def in_wheels(self, name: str) -> Sequence[Library]:
        """The distributions' libraries with that file name or soname."""
        return self._named.get(name, ())

    def wheel_names(self) -> Sequence[str]:
        return list(self._named)

    def open(self, path: str) -> Library | None:
        """What the loader gets at `path`. It passes over files for another machine."""
        library = self.file(path)
        return library if library and self._loadable(library) else None

    def file(self, path: str) -> Library | None:
        plain = posixpath.normpath(path)
        if plain in self._files:
            return self._files[plain]
        # On real files, `..` after a link is not the same as dropping a folder.
        found = self.target.files.library(path if self.target.exact else plain)
        if found is None:
            return None
        return self._files.setdefault(found.path, Library(found.path, found.facts))

    def _loadable(self, library: Library) -> bool:
        elf = library.elf
        return elf is None or (elf.machine == self.target.arch and elf.kind is not ElfKind.OTHER)

    def _place(self, distribution: Distribution, member: str) -> str:
        if distribution.location:
            return posixpath.normpath(posixpath.join(distribution.location, member))
        return posixpath.normpath(_installed_path(member, self.target.python))


def import_path(member: str) -> str:
    """A member's path below site-packages, where it lands there."""
    if ".data/" not in member:
        return member
    folder, scheme, rest = _split(member)
    return rest if folder.endswith(".data") and scheme in ("purelib", "platlib") else member


def _installed_path(member: str, python: Python) -> str:
    """The install scheme of the binary distribution format."""
    folder, scheme, rest = _split(member)
    if folder.endswith(".data") and scheme in ("data", "scripts", "headers"):
        below = {"data": "", "scripts": "bin", "headers": "include"}[scheme]
        return posixpath.join(python.prefix, below, rest)
    return f"{python.site_packages[0]}/{import_path(member)}"


def _split(member: str) -> tuple[str, str, str]:
    folder, _, below = member.partition("/")
    scheme, _, rest = below.partition("/")
    return folder, scheme, rest


class Role(str, Enum):
    MODULE = "module"
    LIBRARY = "library"
    VENDORED = "vendored"
    SKIPPED = "skipped"


def is_vendored(member: str) -> bool:
    """Copied in by auditwheel."""
    return ".libs/" in member


def role_of(library: Library, target: Target) -> Role:
    elf = library.elf
    if elf is None or elf.machine != target.arch or _for_another(library.name, elf, target):
        return Role.SKIPPED
    if module_name(library).rpartition(".")[2] in elf.modules:
        return Role.MODULE
    if elf.kind is not ElfKind.LIBRARY:
        return Role.SKIPPED
    return Role.VENDORED if is_vendored(library.member) else Role.LIBRARY


def module_name(library: Library) -> str:
    """The same for variants that differ by a tag, such as `MPI.mpich` and `MPI.openmpi`."""
    *folders, name = import_path(library.member).split("/")
    return ".".join([*folders, name.partition(".")[0]]).removesuffix(".__init__")


def _for_another(name: str, elf: Elf, target: Target) -> bool:
    """Another Python, or another C library."""
    python = target.python
    if tag := _PYTHON_TAG.search(name):
        own = python.minor.replace(".", "") + ("t" if python.free_threaded else "")
        if (tag[1] or "").rstrip("m") != own:
            return True
    return target.libc.family == "glibc" and any(n.startswith("libc.musl") for n in elf.needed)

"""What an image offers to the packages that are installed in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol

from packaging.version import Version

from pinguard.model.distribution import Distribution, FactRequest, FactValue
from pinguard.model.elf import Elf, Symbols, Unread
from pinguard.model.errors import PinguardError
from pinguard.model.gpu import Hardware
from pinguard.model.mpi import Mpi
from pinguard.model.sonames import gpu_vendor
from pinguard.model.source import Source

TKINTER = frozenset({"tkinter", "_tkinter"})


@dataclass(frozen=True)
class Libc:
    family: str
    """`glibc` or `musl`."""
    version: Version


@dataclass(frozen=True)
class Distro:
    name: str
    """The ID of os-release: `ubuntu`, `debian`, `rocky`, `alpine`."""
    release: str
    installer: str | None = None
    """`apt`, `dnf` or `apk`."""


@dataclass(frozen=True)
class Python:
    version: Version
    """`3.12` where the patch release is unknown."""
    prefix: str
    """Where a wheel's `.data/data` folder goes."""
    site_packages: tuple[str, ...]
    """In import order. Wheels go into the first."""
    executable: str | None = None
    """Its real path, on an exact target."""
    free_threaded: bool = False
    command: str | None = field(default=None, compare=False)
    """The path that starts it, which for a virtual environment is not the real one."""
    lacks: frozenset[str] = field(default=frozenset(), compare=False)
    """Modules of the standard library that its distribution ships apart."""
    unlisted: str | None = field(default=None, compare=False)
    """Why it may have packages that `Files.installed` does not list. None if it has no others."""
    seeded: frozenset[str] = field(default=frozenset(), compare=False)
    """Top-level modules that may come with it although they are not listed: pip's, setuptools'."""
    guessed: bool = field(default=False, compare=False)
    """Its release is a guess, so no finding that depends on the release may fail."""
    rpath: tuple[str, ...] = field(default=(), compare=False)
    """That of a described interpreter. conda's has the `lib` folder of its environment."""

    @property
    def minor(self) -> str:
        return f"{self.version.major}.{self.version.minor}"


@dataclass(frozen=True)
class Described:
    """A library that is known to be there but was not read. Its own dependencies count as found."""

    newest: tuple[str, ...] = ()
    """The newest symbol version of each numbered family, such as `GLIBCXX_3.4.33`."""
    lacks: frozenset[str] = frozenset()
    """Versions without a number that it is known not to define."""
    or_newer: bool = False
    """`newest` is only a floor, so a version above it is unchecked."""


class SystemLibrary(NamedTuple):
    path: str
    """With links resolved, so that two names of one file are equal."""
    facts: Elf | Described | Unread


class NewerSymbols(NamedTuple):
    """What later releases added under the soname of a described library."""

    since: Mapping[str, str]
    """For each symbol that it lacks, the first release that has it: `CUDA 12.8`."""


class Files(Protocol):
    """A target's file system. Paths are absolute inside the target; answers are remembered."""

    def library(self, path: str) -> SystemLibrary | None:
        """What the loader would open at `path`, if anything."""

    def locate(self, name: str) -> Sequence[str]:
        """Where files of that name lie, on the search path or off it. It may be slow."""

    def symbols(self, path: str) -> Symbols | NewerSymbols | Unread | None:
        """None for a described library about whose symbols nothing is claimed."""

    def names(self, folder: str) -> Sequence[str]:
        """The entries of a folder; none on a described target."""

    def text(self, path: str) -> str | Unread | None:
        """A small file. None if it is absent, or the target is described."""

    def installed(self, python: Python) -> Sequence[Distribution]:
        """The distributions that `python` can import, one for each name."""

    def answer(self, want: FactRequest) -> FactValue:
        """A further fact about one of the `installed` distributions."""


@dataclass(frozen=True)
class UnknownLibraries:
    """Why a library that is not listed may be there all the same."""

    reason: str
    source: Source | None = None
    gpu_libraries: bool = False
    """It also reaches CUDA and ROCm libraries."""
    ruled_out: frozenset[str] = frozenset()
    """Sonames that it does not reach: they are known to be absent."""
    only: str | None = None
    """The one file name that it reaches, if it is a link or a copy. `*` matches any text."""

    def reaches(self, soname: str) -> bool:
        if self.only is not None:
            return fnmatchcase(soname, self.only)
        return (self.gpu_libraries or not gpu_vendor(soname)) and soname not in self.ruled_out


class Provenance(NamedTuple):
    fact: str
    value: str
    origin: str


@dataclass(frozen=True)
class Target:
    name: str
    exact: bool
    """Read from files, not described by the catalogue."""
    arch: str
    libc: Libc
    python: Python
    files: Files = field(repr=False, compare=False)
    distro: Distro | None = None
    cuda: Version | None = None
    cudnn: Version | None = None
    rocm: Version | None = None
    nvcc: Version | None = None
    nvcc_known: bool = True
    """False where the packages are compiled in a stage whose compiler cannot be told."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The loader reads LD_LIBRARY_PATH, LD_PRELOAD and GLIBC_TUNABLES from it."""
    ld_cache: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Soname to path, for this architecture."""
    default_folders: tuple[str, ...] = ()
    """The loader's last resort."""
    doubts: tuple[UnknownLibraries, ...] = ()
    hardware: Hardware = field(default_factory=Hardware)
    mpi: tuple[Mpi, ...] = ()
    provenance: tuple[Provenance, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader of any report should know: the tag floats, the Python was assumed."""
    unseen: PinguardError | None = field(default=None, repr=False, compare=False)
    """Why the image could not be seen. All its facts are then assumed."""


Doubt = UnknownLibraries  # A released name.

"""What a shared object needs and offers."""

from collections.abc import Set
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from pinguard.model.errors import PinguardError


class ElfKind(str, Enum):
    LIBRARY = "library"
    EXECUTABLE = "executable"
    OTHER = "other"
    """Nothing that the loader maps: an object file, debug data, a cubin, a linker script."""


class VersionNeed(NamedTuple):
    library: str
    name: str
    weak: bool = False


@dataclass(frozen=True)
class Elf:
    machine: str
    """`x86_64`, `aarch64`, or another word for any other machine, class or byte order."""
    kind: ElfKind = ElfKind.LIBRARY
    soname: str | None = None
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    """An empty tag gives `("",)`: its presence alone switches RPATH off."""
    version_needs: tuple[VersionNeed, ...] = ()
    version_defs: tuple[str, ...] = ()
    executable_stack: bool = False
    no_default_folders: bool = False
    """DF_1_NODEFLIB."""
    modules: tuple[str, ...] = ()
    """The names that it exports as `PyInit_NAME` or `PyModExport_NAME`."""
    gpu_bytes: int | None = None
    """The size of its GPU code sections; None where the section headers were not read."""
    inferred: bool = False
    """`.dynamic` was not read. Read the file in full before failing it on these entries."""


NOT_ELF = Elf("none", ElfKind.OTHER)


class Import(NamedTuple):
    name: str
    version: str | None = None
    library: str | None = None
    """The NEEDED name under which `version` is listed."""


@dataclass(frozen=True)
class Symbols:
    """A whole `.dynsym`."""

    imports: tuple[Import, ...]
    """Undefined and not weak."""
    exports: Set[str]
    """`NAME@VERSION` for each versioned symbol, `NAME@` for each one without a version, and
    also plain `NAME` for either."""


@dataclass(frozen=True)
class Unread:
    """A fact that could not be read. Whatever depends on it is never `ok`."""

    reason: str


class UnreadableFileError(PinguardError):
    """One file of a distribution is missing or broken. Its facts become `Unread`."""


GONE = Unread("it is listed as installed, but is not there")

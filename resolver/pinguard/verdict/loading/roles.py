"""What each file of a wheel is to the target's Python."""

import re
from enum import Enum

from pinguard.model.elf import Elf, ElfKind
from pinguard.model.target import Target
from pinguard.verdict.loading.layout import Library, import_path

_PYTHON_TAG = re.compile(r"[.-](?:cpython-([0-9]+[a-z]*)|pypy|graalpy|pyston)")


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

"""The MPI libraries of a target."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import replace

from pinguard.data import table
from pinguard.model.elf import Elf, ElfKind, Symbols
from pinguard.model.mpi import Mpi
from pinguard.model.mpi_signs import describe, identify
from pinguard.model.target import Described, Files, Target


class _TargetMpiFiles:
    def __init__(self, files: Files) -> None:
        self._files = files

    def elf(self, path: str) -> Elf | None:
        library = self._files.library(path)
        return library.facts if library and isinstance(library.facts, Elf) else None

    def exports(self, path: str) -> Set[str] | None:
        symbols = self._files.symbols(path) if self.elf(path) else None
        return symbols.exports if isinstance(symbols, Symbols) else None

    def text(self, path: str) -> str | None:
        text = self._files.text(path)
        return text if isinstance(text, str) else None


def find_mpi(target: Target) -> tuple[Mpi, ...]:
    """In the order in which a binding such as mpi4py would find them."""
    files = _TargetMpiFiles(target.files)
    found: dict[str, Mpi] = {}
    for soname, path, on_path in _candidates(target):
        library = target.files.library(path)
        if library is None or library.path in found:
            continue
        facts = library.facts
        if isinstance(facts, Elf) and (facts.kind, facts.machine) != (ElfKind.LIBRARY, target.arch):
            continue
        if isinstance(facts, Described):
            mpi = describe(files, soname, library.path, target.arch)
        else:
            mpi = identify(files, soname, library.path, target.arch, target.env)
        shadowed = any(other.soname == soname for other in found.values())
        found[library.path] = replace(mpi, on_path=on_path and not shadowed)
    return tuple(found.values())


def _candidates(target: Target) -> Iterator[tuple[str, str, bool]]:
    sonames = table("mpi")["sonames"]

    def inside(folders: Iterable[str], on_path: bool) -> list[tuple[str, str, bool]]:
        absolute = (folder.rstrip("/") for folder in folders if folder.startswith("/"))
        return [(name, f"{folder}/{name}", on_path) for folder in absolute for name in sonames]

    # Bindings look in their own environment first: that is where conda and wheels put an MPI.
    yield from inside([f"{target.python.prefix}/lib"], True)
    yield from inside(target.env.get("LD_LIBRARY_PATH", "").split(":"), True)
    yield from ((name, target.ld_cache[name], True) for name in sonames if name in target.ld_cache)
    yield from inside(target.default_folders, True)
    yield from inside(table("mpi")["folders"], False)

"""The MPI that the packages would use, and whether it takes GPU buffers."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from posixpath import basename

from pinguard.data import table
from pinguard.facts.table import ELF, LISTING, SYMBOLS, TEXT
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, ElfKind, Symbols
from pinguard.model.mpi import Mpi
from pinguard.model.mpi_signs import identify, mpi_abi
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts


@dataclass
class _WheelFiles:
    distribution: Distribution
    facts: Facts

    def elf(self, path: str) -> Elf | None:
        elf = self.distribution.libraries.get(path)
        if isinstance(elf, Elf) and elf.inferred:
            elf = self.facts.get(ELF, self.distribution, path)
        return elf if isinstance(elf, Elf) and elf.kind is ElfKind.LIBRARY else None

    def exports(self, path: str) -> Set[str] | None:
        symbols = self.facts.get(SYMBOLS, self.distribution, path) if self.elf(path) else None
        return symbols.exports if isinstance(symbols, Symbols) else None

    def text(self, path: str) -> str | None:
        listing = self.facts.get(LISTING, self.distribution)
        if not isinstance(listing, tuple) or path not in listing:
            return None
        text = self.facts.get(TEXT, self.distribution, path)
        return text if isinstance(text, str) else None


def mpi_in_use(environment: Environment, facts: Facts) -> list[Mpi]:
    """A wheel's MPI comes before the image's, and one on the loader's path before the others."""
    files = (elf for binding in mpi_bindings(environment) for elf in binding.libraries.values())
    linked = {name for elf in files if isinstance(elf, Elf) for name in elf.needed if mpi_abi(name)}
    system = environment.target.mpi
    tiers = [list(_from_wheels(environment, facts)), [m for m in system if m.on_path], system]
    usable = [[mpi for mpi in tier if mpi.soname in linked] for tier in tiers]
    return next((list(tier) for tier in (*usable, *tiers) if tier), [])


def unaware(libraries: Sequence[Mpi], toolkit: str | None) -> str:
    names = list(dict.fromkeys(map(str, libraries)))
    verb = "is" if len(names) == 1 else "are"
    return f"{' and '.join(names)} {verb} not {toolkit or 'GPU'}-aware"


def evidence_for(libraries: Sequence[Mpi]) -> str:
    return "; ".join(dict.fromkeys(f"{m.package or m.path}: {m.evidence}" for m in libraries))


def aware_mpi_hint(toolkit: str | None) -> str:
    options = {"CUDA": "--with-cuda", "ROCm": "--with-rocm"}
    option = options[toolkit] if toolkit else " or ".join(options.values())
    return f"use an MPI that was configured {option}"


def _from_wheels(environment: Environment, facts: Facts) -> Iterator[Mpi]:
    target = environment.target
    for name, distribution in environment.distributions.items():
        files = _WheelFiles(distribution, facts)
        for path in sorted(path for path in distribution.libraries if mpi_abi(basename(path))):
            mpi = identify(files, basename(path), path, target.arch, target.env)
            yield replace(mpi, package=name)


def mpi_bindings(environment: Environment) -> list[Distribution]:
    """A package that only has an optional MPI plug-in, as NVSHMEM does, is no binding."""

    def binds(distribution: Distribution) -> bool:
        modules = (e for e in distribution.libraries.values() if isinstance(e, Elf) and e.modules)
        linked = any(mpi_abi(name) for elf in modules for name in elf.needed)
        return linked or distribution.name in table("mpi")["bindings"]

    return list(filter(binds, environment.distributions.values()))

"""The MPI that the packages would use, and whether it takes GPU buffers."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from posixpath import basename

from pinguard.data import table
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, ElfKind, Symbols
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.gpu import GPU_AWARE_MPI
from pinguard.model.mpi import Mpi
from pinguard.model.mpi_signs import identify, mpi_abi
from pinguard.verdict.environment import Environment
from pinguard.verdict.evidence import Evidence
from pinguard.verdict.hardware.builds import GpuBuilds


class _WheelFiles:
    def __init__(self, distribution: Distribution, evidence: Evidence) -> None:
        self._distribution = distribution
        self._evidence = evidence

    def elf(self, path: str) -> Elf | None:
        elf = self._distribution.libraries.get(path)
        if isinstance(elf, Elf) and elf.inferred:
            elf = self._evidence.confirmed(self._distribution, path)
        return elf if isinstance(elf, Elf) and elf.kind is ElfKind.LIBRARY else None

    def exports(self, path: str) -> Set[str] | None:
        symbols = self._evidence.symbols(self._distribution, path) if self.elf(path) else None
        return symbols.exports if isinstance(symbols, Symbols) else None

    def text(self, path: str) -> str | None:
        listing = self._evidence.listing(self._distribution)
        if not isinstance(listing, tuple) or path not in listing:
            return None
        text = self._evidence.text(self._distribution, path)
        return text if isinstance(text, str) else None


def judge_mpi(environment: Environment, evidence: Evidence, builds: GpuBuilds) -> list[Finding]:
    """One warning for a binding beside a GPU framework, over an MPI that cannot serve the two."""
    bindings = _bindings(environment)
    framework = builds.framework() if bindings else None
    if framework is None or GPU_AWARE_MPI in environment.required:
        return []
    binding = min(bindings, key=lambda d: (d.name not in table("mpi")["bindings"], d.name))
    if environment.subjects.isdisjoint((binding.name, framework.distribution.name)):
        return []
    toolkit = framework.toolkit.vendor
    libraries = mpi_in_use(environment, evidence)
    if not libraries or any(mpi.takes(toolkit) is not False for mpi in libraries):
        return []
    return [
        Finding(
            Kind.MISSING_CAPABILITY,
            Verdict.WARN,
            binding.name,
            binding.version,
            f"{unaware(libraries, toolkit)}, so it cannot send the GPU buffers "
            f"of {framework.distribution.name}",
            missing=(GPU_AWARE_MPI,),
            detail=grounds(libraries),
            hint=f"copy buffers to the host first, or {aware_mpi_hint(toolkit)}",
            summary=f"its MPI is not {toolkit}-aware",
        )
    ]


def mpi_in_use(environment: Environment, evidence: Evidence) -> list[Mpi]:
    """A wheel's MPI comes before the image's, and one on the loader's path before the others."""
    linked = {name for binding in _bindings(environment) for name in _linked_mpi(binding)}
    system = environment.target.mpi
    tiers = [list(_from_wheels(environment, evidence)), [m for m in system if m.on_path], system]
    usable = [[mpi for mpi in tier if mpi.soname in linked] for tier in tiers]
    return next((list(tier) for tier in (*usable, *tiers) if tier), [])


def unaware(libraries: Sequence[Mpi], toolkit: str | None) -> str:
    names = list(dict.fromkeys(map(str, libraries)))
    return (
        f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} not {toolkit or 'GPU'}-aware"
    )


def grounds(libraries: Sequence[Mpi]) -> str:
    return "; ".join(dict.fromkeys(f"{m.package or m.path}: {m.evidence}" for m in libraries))


def aware_mpi_hint(toolkit: str | None) -> str:
    options = {"CUDA": "--with-cuda", "ROCm": "--with-rocm"}
    option = options[toolkit] if toolkit else " or ".join(options.values())
    return f"use an MPI that was configured {option}"


def _from_wheels(environment: Environment, evidence: Evidence) -> Iterator[Mpi]:
    target = environment.target
    for name, distribution in environment.distributions.items():
        files = _WheelFiles(distribution, evidence)
        for path in _own_mpi(distribution):
            yield replace(
                identify(files, basename(path), path, target.arch, target.env), package=name
            )


def _own_mpi(distribution: Distribution) -> list[str]:
    return sorted(path for path in distribution.libraries if mpi_abi(basename(path)))


def _linked_mpi(distribution: Distribution) -> set[str]:
    libraries = (elf for elf in distribution.libraries.values() if isinstance(elf, Elf))
    return {name for elf in libraries for name in elf.needed if mpi_abi(name)}


def _bindings(environment: Environment) -> list[Distribution]:
    """A package that only has an optional MPI plug-in, as NVSHMEM does, is no binding."""

    def binds(distribution: Distribution) -> bool:
        modules = (e for e in distribution.libraries.values() if isinstance(e, Elf) and e.modules)
        linked = any(mpi_abi(name) for elf in modules for name in elf.needed)
        return linked or distribution.name in table("mpi")["bindings"]

    return list(filter(binds, environment.distributions.values()))

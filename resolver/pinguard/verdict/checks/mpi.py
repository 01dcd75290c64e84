"""An MPI binding beside a GPU framework, where the MPI cannot send GPU buffers."""

from collections.abc import Iterator

from pinguard.data import table
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.gpu import GPU_AWARE_MPI
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.gpu.builds import gpu_builds
from pinguard.verdict.gpu.mpi import aware_mpi_hint, evidence_for, mpi_bindings, mpi_in_use, unaware


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    bindings = mpi_bindings(environment)
    framework = gpu_builds(environment, facts).framework() if bindings else None
    if framework is None or GPU_AWARE_MPI in environment.required:
        return
    binding = min(bindings, key=lambda d: (d.name not in table("mpi")["bindings"], d.name))
    if environment.subjects.isdisjoint((binding.name, framework.distribution.name)):
        return
    toolkit = framework.toolkit.vendor
    libraries = mpi_in_use(environment, facts)
    if libraries and all(mpi.takes(toolkit) is False for mpi in libraries):
        yield Finding(
            Kind.MISSING_CAPABILITY,
            Verdict.WARN,
            binding.name,
            binding.version,
            f"{unaware(libraries, toolkit)}, so it cannot send the GPU buffers "
            f"of {framework.distribution.name}",
            missing=(GPU_AWARE_MPI,),
            detail=evidence_for(libraries),
            hint=f"copy buffers to the host first, or {aware_mpi_hint(toolkit)}",
            summary=f"its MPI is not {toolkit}-aware",
        )

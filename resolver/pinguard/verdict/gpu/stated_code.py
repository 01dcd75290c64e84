"""Whether a build of torch that was not read has kernels for the GPUs, by the shipped table."""

from collections.abc import Iterator, Sequence

from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.gpu import NVIDIA, Code, Gpu
from pinguard.model.torch_builds import TorchBuild, torch_build, torch_builds
from pinguard.verdict.environment import Environment
from pinguard.verdict.gpu.builds import toolkit_named_in
from pinguard.verdict.gpu.drivers import runs_cuda


def lacking_by_table(environment: Environment) -> Iterator[Finding]:
    hardware = environment.target.hardware
    gpus = [gpu for gpu in hardware.gpus if gpu.vendor == NVIDIA]
    if not gpus or environment.target.arch != "x86_64":
        return
    for subject in environment.checked:
        build = torch_build(subject.name, subject.version) if subject.unread else None
        if build is None or not build.architectures:
            continue
        if lacking := [gpu for gpu in gpus if not _runs_on(build, gpu)]:
            missing = tuple(dict.fromkeys(gpu.architecture for gpu in lacking))
            # Another GPU of this machine may be the one that is meant.
            is_spare = hardware.detected and len(lacking) < len(gpus)
            yield Finding(
                Kind.NO_GPU_CODE,
                Verdict.WARN if is_spare else Verdict.FAIL,
                subject.name,
                subject.version,
                f"this build has no code for {', '.join(dict.fromkeys(map(str, lacking)))}",
                missing=missing,
                detail=f"by PyTorch's build scripts it has {', '.join(build.architectures)}",
                hint=_hint(build, gpus, hardware.driver),
                summary=f"no code for {', '.join(missing)}",
            )


def _runs_on(build: TorchBuild, gpu: Gpu) -> bool:
    return any(Code(each).runs_on(gpu) for each in build.architectures)


def _hint(build: TorchBuild, gpus: Sequence[Gpu], driver: str | None) -> str:
    """The nearest release that serves them all, upward first."""
    serving = [
        other.version
        for other in torch_builds(build.name)
        if all(_runs_on(other, gpu) for gpu in gpus)
        if (cuda := toolkit_named_in(str(other.version.local)))
        and (driver is None or runs_cuda(driver, cuda.major))
    ]
    later = [version for version in serving if version.release >= build.version.release]
    if nearest := min(later, default=None) or max(serving, default=None):
        return f"use {build.name} {nearest.public} from PyTorch's {nearest.local} index"
    return "use a build that has it, or build it from source"

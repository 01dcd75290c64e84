"""A CUDA build on a ROCm image or an AMD GPU, and the reverse."""

from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.gpu import AMD, NVIDIA, Gpu
from pinguard.model.target import Target
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.gpu.builds import GpuBuild, gpu_builds, labelled_toolkit
from pinguard.verdict.machines import on_each_machine


@on_each_machine
def check(environment: Environment, facts: Facts) -> list[Finding]:
    target, builds = environment.target, gpu_builds(environment, facts)
    foreign = [b for b in builds.all if _foreign_gpus(target, b) or _foreign_image(target, b)]
    findings = []
    for build in builds.causes(build for build in foreign if build.required):
        if gpus := _foreign_gpus(target, build):
            findings += builds.confirm(build, _on_foreign_gpus(target, build, gpus))
        elif image := _foreign_image(target, build):
            findings.append(_on_foreign_image(build, image))
    return findings


def _foreign_gpus(target: Target, build: GpuBuild) -> list[Gpu]:
    hardware = target.hardware
    foreign = [gpu for gpu in hardware.gpus if gpu.vendor.toolkit != build.toolkit.vendor]
    # A machine may well have another vendor's GPU for its display.
    return [] if hardware.detected and len(foreign) < len(hardware.gpus) else foreign


def _foreign_image(target: Target, build: GpuBuild) -> str | None:
    """Only for a build that loads there. Any other is reported for its missing libraries."""
    own, other = target.cuda, target.rocm
    if build.toolkit.vendor == AMD.toolkit:
        own, other = other, own
    loads = build.bundled or build.file is None or build.distribution.version.local
    if own or not other or not loads or target.hardware.gpus:
        return None
    return f"{_other_toolkit(build)} {other.major}.{other.minor}"


def _on_foreign_gpus(target: Target, build: GpuBuild, gpus: list[Gpu]) -> Finding:
    names = ", ".join(dict.fromkeys(map(str, gpus)))
    return Finding(
        Kind.NO_GPU_CODE,
        Verdict.WARN if target.hardware.detected else Verdict.FAIL,
        build.distribution.name,
        build.distribution.version,
        f"it is a {_toolkit(build)} build, so it has no code for {names}",
        file=build.file,
        missing=tuple(dict.fromkeys(gpu.architecture for gpu in gpus)),
        detail=build.reason if build.file else None,
        hint=_hint(build),
        summary=f"built for {build.toolkit.vendor}, the GPU is {gpus[0].vendor.name}'s",
    )


def _on_foreign_image(build: GpuBuild, image: str) -> Finding:
    return Finding(
        Kind.BUILD_MISMATCH,
        Verdict.WARN,
        build.distribution.name,
        build.distribution.version,
        f"it is a {_toolkit(build)} build, and the image is for {image}",
        file=build.file,
        detail=f"it will not use the GPUs that {_other_toolkit(build)} drives",
        hint=_hint(build),
        summary=f"built for {build.toolkit.vendor}, the image has {image}",
    )


def _toolkit(build: GpuBuild) -> str:
    """ROCm 10 kept the sonames of ROCm 7, so the version label is more exact."""
    label = labelled_toolkit(build.distribution)
    return str(label if label and label.vendor == AMD.toolkit else build.toolkit)


def _other_toolkit(build: GpuBuild) -> str:
    return AMD.toolkit if build.toolkit.vendor == NVIDIA.toolkit else NVIDIA.toolkit


def _hint(build: GpuBuild) -> str:
    return (
        f"install a {_other_toolkit(build)} build of {build.distribution.name}; "
        "such builds usually have their own index or package name"
    )

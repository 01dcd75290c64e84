"""Whether NVIDIA's driver is new enough for the CUDA that the packages run on."""

import re
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from pinguard.data import table
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.gpu import NVIDIA, native_cuda
from pinguard.model.target import Target
from pinguard.verdict.environment import Environment
from pinguard.verdict.hardware.builds import GpuBuild, GpuBuilds

_COMPAT_FOLDERS = ("/usr/local/cuda/compat", "/usr/local/cuda/compat/lib.real")


class Forward(NamedTuple):
    """A newer user-mode driver in the image, which can stand in for the host's."""

    cuda: Version
    certain: bool
    """False if the GPU, or the branches on which it runs, are unknown."""


def judge_driver(environment: Environment, builds: GpuBuilds) -> list[Finding]:
    target = environment.target
    cuda = [build for build in builds.all if build.toolkit.vendor == NVIDIA.toolkit]
    driver = target.hardware.driver
    if driver is None:
        return _newer_than_image(target, cuda, builds)
    unfit = [b for b in cuda if not _runs(driver, b.toolkit.major) and _gets_cuda(b, environment)]
    findings = []
    for build in builds.causes(unfit):
        if finding := _unless_forward(target, build.toolkit.major, _too_old(target, driver, build)):
            findings += builds.confirm(build, finding)
    image = target.cuda
    if image and not _runs(driver, image.major) and not findings:
        finding = _unless_forward(target, image.major, _image_too_new(driver, image))
        findings += [finding] if finding else []
    return findings


def newest_ptx(target: Target, *, hopeful: bool = False) -> Version | None:
    """What the driver compiles; None if no limit is known.

    `hopeful` also counts on a forward compatibility that is not certain.
    """
    toolkits = table("drivers")["toolkits"]
    cuda = target.hardware.driver_cuda
    forward = _forward_compatibility(target)
    if forward and (forward.certain or hopeful):
        cuda = forward.cuda
    if cuda is None or cuda >= max(map(Version, toolkits)):
        return None
    return min(Version(facts["ptx"]) for name, facts in toolkits.items() if Version(name) >= cuda)


def branch_for_ptx(isa: Version) -> int | None:
    toolkits = table("drivers")["toolkits"].values()
    return min((t["branch"] for t in toolkits if Version(t["ptx"]) >= isa), default=None)


def _forward_compatibility(target: Target) -> Forward | None:
    hardware = target.hardware
    classes = [gpu.data_center for gpu in hardware.gpus if gpu.vendor == NVIDIA]
    if hardware.driver is None or False in classes or (cuda := _compat_cuda(target)) is None:
        return None
    facts = table("drivers")["toolkits"].get(f"{cuda.major}.{cuda.minor}", {})
    branch = Version(hardware.driver).major
    listed = facts.get("forward")
    if branch >= facts.get("branch", branch + 1) or (listed and branch not in listed):
        return None
    return Forward(
        Version(f"{cuda.major}.{cuda.minor}"), certain=bool(listed and classes and all(classes))
    )


def _compat_cuda(target: Target) -> Version | None:
    """The container runtime switches on the usual folder; any other must be on the path."""
    on_path = target.env.get("LD_LIBRARY_PATH", "").split(":")
    folders = [folder for folder in on_path if folder.startswith("/") and "/compat" in folder]
    for folder in (*folders, *_COMPAT_FOLDERS):
        if library := target.files.library(f"{folder.rstrip('/')}/libcuda.so.1"):
            if match := re.search(r"\.so\.([0-9]{3,4})\.", library.path):
                return native_cuda(match[1])
            match = re.search(r"/cuda-([0-9]+\.[0-9]+)/", library.path)
            return Version(match[1]) if match else target.cuda
    return None


def _floor(major: int) -> str | None:
    """For a major that is newer than the table, the newest floor is still a lower bound."""
    floors: dict[str, str] = table("drivers")["floors"]
    known = max((int(number) for number in floors if int(number) <= major), default=None)
    return floors.get(str(known))


def _runs(driver: str, major: int) -> bool:
    floor = _floor(major)
    given = Version(driver).release
    # A branch alone stands for its last release.
    return floor is None or given >= Version(floor).release[: len(given)]


def _gets_cuda(build: GpuBuild, environment: Environment) -> bool:
    """Otherwise its libraries are missing, and that is the cause to report."""
    image = environment.target.cuda
    if build.brought or build.file is None or environment.partial:
        return True
    if image is None:
        return build.named_for_it
    return image.major == build.toolkit.major


def _unless_forward(target: Target, major: int, finding: Finding) -> Finding | None:
    forward = _forward_compatibility(target)
    if forward is None or forward.cuda.major < major:
        return finding
    if forward.certain:
        return None
    return replace(
        finding,
        severity=Verdict.WARN,
        detail=f"{finding.detail}; the image's forward-compatibility driver may stand in, "
        "but only on a data-center GPU and on the branches that NVIDIA lists",
        hint=f"name the GPU, as in --gpu H100, or {finding.hint}"
        if not target.hardware.gpus
        else finding.hint,
    )


def _too_old(target: Target, driver: str, build: GpuBuild) -> Finding:
    distribution, toolkit = build.distribution, build.toolkit
    floor = _floor(toolkit.major)
    older = f"CUDA {toolkit.major - 1} or older" if _runs(driver, toolkit.major - 1) else None
    from_image = not build.brought and target.cuda and target.cuda.major == toolkit.major
    if from_image:
        other, mend = "an image and a build", FixKind.OTHER
    elif build.named_for_it:
        other, mend = "the package of the same project", FixKind.OTHER
    else:
        other, mend = "a release", FixKind.RELEASE
    return Finding(
        Kind.DRIVER_TOO_OLD,
        Verdict.FAIL if build.firm else Verdict.WARN,
        distribution.name,
        distribution.version,
        f"{build.reason}, and {toolkit} needs driver {floor} or newer",
        file=build.file,
        detail=_driver_detail(driver) + ("" if build.firm else "; it may still work on the CPU"),
        hint=f"upgrade the driver to {floor}, or use {other} for {older or 'an older CUDA'}",
        summary=f"needs driver {floor} for {toolkit}, the driver is {driver}",
        mend=mend,
    )


def _image_too_new(driver: str, image: Version) -> Finding:
    floor = _floor(image.major)
    return Finding(
        Kind.DRIVER_TOO_OLD,
        Verdict.WARN,
        None,
        None,
        f"the image's CUDA {image.major}.{image.minor} needs driver {floor} or newer",
        detail=_driver_detail(driver),
        hint=f"upgrade the driver to {floor}, or use an image with an older CUDA",
        summary=f"the image needs driver {floor}, the driver is {driver}",
    )


def _driver_detail(driver: str) -> str:
    majors = [int(major) for major in table("drivers")["floors"] if _runs(driver, int(major))]
    return f"driver {driver} runs CUDA up to {max(majors)}.x" if majors else f"it is {driver}"


def _newer_than_image(target: Target, cuda: list[GpuBuild], builds: GpuBuilds) -> list[Finding]:
    """The image is the only clue to the driver, so this is one warning at most."""
    image = target.cuda
    if image is None:
        return []
    newer = [b for b in cuda if b.firm and b.brought and b.toolkit.major > image.major]
    return [
        Finding(
            Kind.DRIVER_TOO_OLD,
            Verdict.WARN,
            build.distribution.name,
            build.distribution.version,
            f"it brings {build.toolkit}, which needs driver {_floor(build.toolkit.major)} or newer",
            file=build.file,
            detail=f"the image has CUDA {image.major}.{image.minor}, which older drivers also run",
            hint="name the driver of your hosts with --driver VERSION",
            summary=f"brings {build.toolkit}, the image has {image.major}.{image.minor}",
        )
        for build in builds.causes(newer)[:1]
    ]

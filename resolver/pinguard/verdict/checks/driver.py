"""Whether NVIDIA's driver is new enough for the GPU, the image and the packages' CUDA."""

from dataclasses import replace

from packaging.version import Version

from pinguard.data import table
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.gpu import NVIDIA
from pinguard.model.remedy import Advice, SetVariable, combine
from pinguard.model.target import Target
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.gpu.builds import GpuBuild, GpuBuilds, gpu_builds
from pinguard.verdict.gpu.drivers import (
    first_branch,
    forward_compatibility,
    oldest_driver,
    runs_cuda,
    unmet_requirement,
)
from pinguard.verdict.machines import on_each_machine


@on_each_machine
def check(environment: Environment, facts: Facts) -> list[Finding]:
    target, builds = environment.target, gpu_builds(environment, facts)
    cuda = [build for build in builds.all if build.toolkit.vendor == NVIDIA.toolkit]
    driver = target.hardware.driver
    if driver is None:
        return _newer_than_image(target, cuda, builds)
    too_new = [build for build in cuda if not runs_cuda(driver, build.toolkit.major)]
    findings = []
    for build in builds.causes(build for build in too_new if _gets_cuda(build, environment)):
        if finding := _unless_forward(target, build.toolkit.major, _too_old(target, driver, build)):
            findings += builds.confirm(build, finding)
    image = target.cuda
    if image and not runs_cuda(driver, image.major) and not findings:
        finding = _unless_forward(target, image.major, _image_too_new(driver, image))
        findings += [finding] if finding else []
    if not findings and (needed := unmet_requirement(target)):
        findings.append(_refused_by_runtime(driver, needed))
    return [*_older_than_gpus(target, driver), *findings]


def _older_than_gpus(target: Target, driver: str) -> list[Finding]:
    if target.hardware.driver_detected:
        return []  # A GPU that is named for another machine says nothing of that one's driver.
    return [
        Finding(
            Kind.DRIVER_TOO_OLD,
            Verdict.FAIL,
            None,
            None,
            f"{gpu} needs driver {branch} or newer",
            detail=f"driver {driver} is older than that GPU, and does not drive it",
            hint=f"upgrade the driver to {branch}",
            summary=f"{gpu.name or gpu} needs driver {branch}, the driver is {driver}",
        )
        for gpu in target.hardware.gpus
        if (branch := first_branch(gpu)) > Version(driver).major
    ]


def _refused_by_runtime(driver: str, cuda: str) -> Finding:
    """A warning, since `docker run -e` can switch the test off, and other runtimes lack it."""
    branch = table("drivers")["toolkits"].get(cuda, {}).get("branch", f"one for CUDA {cuda}")
    return Finding(
        Kind.DRIVER_TOO_OLD,
        Verdict.WARN,
        None,
        None,
        f"NVIDIA's container runtime refuses this image on driver {driver}",
        detail=f"NVIDIA_REQUIRE_CUDA asks for cuda>={cuda}, or a brand and a branch that it lists",
        remedies=(
            Advice(f"upgrade the driver to {branch}"),
            SetVariable("NVIDIA_DISABLE_REQUIRE", "1", "switches the test off"),
        ),
        summary=f"the image asks for a driver for CUDA {cuda}, the driver is {driver}",
    )


def _gets_cuda(build: GpuBuild, environment: Environment) -> bool:
    """Otherwise its libraries are missing, and that is the cause to report."""
    image = environment.target.cuda
    if build.bundled or build.file is None or environment.partial:
        return True
    if image is None:
        return build.named_for_it
    return image.major == build.toolkit.major


def _unless_forward(target: Target, major: int, finding: Finding) -> Finding | None:
    forward = forward_compatibility(target)
    if forward is None or forward.cuda.major < major:
        return finding
    if forward.certain:
        return None
    detail = (
        f"{finding.detail}; the image's forward-compatibility driver may stand in, "
        "but only on a data-center GPU and on the branches that NVIDIA lists"
    )
    name_gpu = None if target.hardware.gpus else Advice("name the GPU, as in --gpu H100")
    remedy = combine((name_gpu, *finding.remedies), all_needed=False)
    return replace(finding, severity=Verdict.WARN, detail=detail).with_remedies(remedy)


def _too_old(target: Target, driver: str, build: GpuBuild) -> Finding:
    distribution, toolkit = build.distribution, build.toolkit
    floor = oldest_driver(toolkit.major)
    older = f"CUDA {toolkit.major - 1} or older" if runs_cuda(driver, toolkit.major - 1) else None
    if not build.bundled and target.cuda and target.cuda.major == toolkit.major:
        other, fix = "an image and a build", FixKind.OTHER
    elif build.named_for_it:
        other, fix = "the package of the same project", FixKind.OTHER
    else:
        other, fix = "a release", FixKind.RELEASE
    return Finding(
        Kind.DRIVER_TOO_OLD,
        Verdict.FAIL if build.required else Verdict.WARN,
        distribution.name,
        distribution.version,
        f"{build.reason}, and {toolkit} needs driver {floor} or newer",
        file=build.file,
        detail=_driver_detail(driver)
        + ("" if build.required else "; it may still work on the CPU"),
        hint=f"upgrade the driver to {floor}, or use {other} for {older or 'an older CUDA'}",
        summary=f"needs driver {floor} for {toolkit}, the driver is {driver}",
        mend=fix,
    )


def _image_too_new(driver: str, image: Version) -> Finding:
    floor = oldest_driver(image.major)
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
    majors = [int(major) for major in table("drivers")["floors"] if runs_cuda(driver, int(major))]
    return f"driver {driver} runs CUDA up to {max(majors)}.x" if majors else f"it is {driver}"


def _newer_than_image(target: Target, cuda: list[GpuBuild], builds: GpuBuilds) -> list[Finding]:
    """The image is the only clue to the driver, so this is one warning at most."""
    image = target.cuda
    if image is None:
        return []
    newer = [b for b in cuda if b.required and b.bundled and b.toolkit.major > image.major]
    return [
        Finding(
            Kind.DRIVER_TOO_OLD,
            Verdict.WARN,
            build.distribution.name,
            build.distribution.version,
            f"it brings {build.toolkit}, which needs driver "
            f"{oldest_driver(build.toolkit.major)} or newer",
            file=build.file,
            detail=f"the image has CUDA {image.major}.{image.minor}, which older drivers also run",
            hint="name the driver of your hosts with --driver VERSION",
            summary=f"brings {build.toolkit}, the image has {image.major}.{image.minor}",
        )
        for build in builds.causes(newer)[:1]
    ]

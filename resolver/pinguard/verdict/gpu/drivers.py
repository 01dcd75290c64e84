"""Which CUDA and PTX an NVIDIA driver runs, by itself or with forward compatibility."""

import re
from typing import NamedTuple

from packaging.version import Version

from pinguard.data import table
from pinguard.model.gpu import NVIDIA, Gpu, native_cuda
from pinguard.model.target import Target

_COMPAT_FOLDERS = ("/usr/local/cuda/compat", "/usr/local/cuda/compat/lib.real")


class ForwardCompatibility(NamedTuple):
    """A newer user-mode driver in the image, which can replace the host's."""

    cuda: Version
    certain: bool
    """False if the GPU, or the branches on which it runs, are unknown."""


def newest_ptx(target: Target, *, if_compatible: bool = False) -> Version | None:
    """What the driver compiles; None if no limit is known.

    `if_compatible` also counts on a forward compatibility that is not certain.
    """
    toolkits = table("drivers")["toolkits"]
    cuda = target.hardware.driver_cuda
    forward = forward_compatibility(target)
    if forward and (forward.certain or if_compatible):
        cuda = forward.cuda
    if cuda is None or cuda >= max(map(Version, toolkits)):
        return None
    return min(Version(facts["ptx"]) for name, facts in toolkits.items() if Version(name) >= cuda)


def branch_for_ptx(isa: Version) -> int | None:
    toolkits = table("drivers")["toolkits"].values()
    return min((t["branch"] for t in toolkits if Version(t["ptx"]) >= isa), default=None)


def forward_compatibility(target: Target) -> ForwardCompatibility | None:
    hardware = target.hardware
    classes = [gpu.data_center for gpu in hardware.gpus if gpu.vendor == NVIDIA]
    if hardware.driver is None or False in classes or (cuda := _compat_cuda(target)) is None:
        return None
    release = f"{cuda.major}.{cuda.minor}"
    facts = table("drivers")["toolkits"].get(release, {})
    branch = Version(hardware.driver).major
    listed = facts.get("forward")
    if branch >= facts.get("branch", branch + 1) or (listed and branch not in listed):
        return None
    return ForwardCompatibility(Version(release), certain=bool(listed and classes and all(classes)))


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


def oldest_driver(major: int) -> str | None:
    """For a major that is newer than the table, the newest floor is still a lower bound."""
    floors: dict[str, str] = table("drivers")["floors"]
    known = max((int(number) for number in floors if int(number) <= major), default=None)
    return floors.get(str(known))


def first_branch(gpu: Gpu) -> int:
    """The oldest driver branch that knows the GPU; 0 if the table does not say."""
    facts = table("drivers")
    cuda = facts["gpus"].get(gpu.architecture)
    return int(facts["toolkits"][cuda]["branch"]) if cuda else 0


def unmet_requirement(target: Target) -> str | None:
    """The `cuda>=X.Y` of NVIDIA_REQUIRE_CUDA, if none of its alternatives admits the host.

    The format is libnvidia-container's: spaces mean "or", and commas "and".
    """
    hardware, text = target.hardware, target.env.get("NVIDIA_REQUIRE_CUDA", "")
    needed = re.search(r"\bcuda>=(\d{1,3}\.\d{1,3})", text, re.ASCII)
    disabled = target.env.get("NVIDIA_DISABLE_REQUIRE", "").lower() in ("1", "t", "true")
    if not (needed and hardware.driver) or disabled or hardware.driver_detected:
        return None
    if (hardware.driver_cuda or Version("0")) >= Version(needed[1]):
        return None
    branch = Version(hardware.driver).major
    is_consumer = any(gpu.data_center is False for gpu in hardware.gpus)
    for clause in (each for each in text.split() if "cuda>=" not in each):
        first = re.search(r"driver>=(\d{1,4})", clause, re.ASCII)
        end = re.search(r"driver<(\d{1,4})", clause, re.ASCII)
        in_range = (not first or branch >= int(first[1])) and (not end or branch < int(end[1]))
        if in_range and (not is_consumer or re.search("brand=(geforce|titan)", clause)):
            return None
    return needed[1]


def runs_cuda(driver: str, major: int) -> bool:
    floor = oldest_driver(major)
    given = Version(driver).release
    # A branch alone means its last release.
    return floor is None or given >= Version(floor).release[: len(given)]

"""What to change about an image so that it has a missing library."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from packaging.utils import canonicalize_name
from packaging.version import Version

from pinguard.data import table
from pinguard.model.remedy import AddOsPackages, AddRequirement, Remedy, UseImage, combine
from pinguard.model.sonames import gpu_vendor, stem, toolkit_of
from pinguard.model.target import Target
from pinguard.targets.described.cuda import NCCL, flavour_packages, members, toolkit_libraries
from pinguard.targets.described.files import installer_of
from pinguard.targets.described.releases import UncoveredError, as_of
from pinguard.targets.described.rocm import rocm_sonames
from pinguard.targets.os_packages.debian import package_with
from pinguard.targets.tags.nvidia import cudnn_in_tag, cudnn_major

_CUDA_IMAGE = re.compile(r"(.*nvidia/cuda:[\d.]+)-(?:(cudnn\d*)-)?(base|runtime|devel)-([^@]+).*")
_PYTORCH_IMAGE = re.compile(r"(.*pytorch/pytorch:[^@]+)-runtime(@.*)?")
_ROCM_IMAGE = re.compile(r"(.*rocm/dev-[^:]+:[\d.]+)(@.*)?")


def remedy(target: Target, sonames: Iterable[str], package: str) -> Remedy | None:
    """`package` is the distribution that needs them."""
    missing = sorted(sonames)
    cuda, rocm, ordinary = (
        [name for name in missing if gpu_vendor(name) == vendor]
        for vendor in ("CUDA", "ROCm", None)
    )
    install = _command(target, filter(None, (_owner(target, soname) for soname in ordinary)))
    if ordinary and (twin := table("remedies")["twins"].get(canonicalize_name(package))):
        names = twin["for"].split()
        if all(any(stem(soname).startswith(name) for name in names) for soname in ordinary):
            other = AddRequirement(twin["name"], replaces=package)
            install = combine((install, other), all_needed=False)
    images = [_for_cuda(target, cuda) if cuda else None, _for_rocm(target, rocm) if rocm else None]
    return combine((*images, install), all_needed=True)


def nearest_images(target: Target, remedy: UseImage) -> list[str]:
    """Its example in the flavour and distribution that the target has now, and then fuller ones."""
    now, example = (_CUDA_IMAGE.fullmatch(name or "") for name in (target.name, remedy.image))
    if not (remedy.needs and now and example):
        return [remedy.image] if remedy.image else []
    row = next(each for each in table("remedies")["cuda-images"] if each["image"] == remedy.image)
    distro = now[4] if now[4] in row["also-on"].split() else example[4]
    tags = [(example[2] if now[2] else None, now[3]), (example[2], now[3])]
    # There is no base image with cuDNN.
    tags = (
        [(None, "base"), (None, "runtime"), (example[2], "runtime")] if now[3] == "base" else tags
    )
    return list(dict.fromkeys("-".join(filter(None, (example[1], *tag, distro))) for tag in tags))


def _owner(target: Target, soname: str) -> str | None:
    installer = installer_of(target)
    if installer is None:
        return None
    if preferred := table("remedies")["preferred"].get(installer, {}).get(soname):
        return str(preferred)
    if installer == "apt":
        return package_with(target, soname)
    listed: dict[str, list[str]] = {
        name: names.split() for name, names in table("os-packages").get(installer, {}).items()
    }
    owners = [name for name, names in listed.items() if soname in names]
    # A package's own library comes first in its list, before those of its dependencies.
    return min(owners, key=lambda name: listed[name].index(soname), default=None)


def _command(target: Target, packages: Iterable[str]) -> Remedy | None:
    command = table("remedies")["commands"].get(installer_of(target))
    names = tuple(sorted(set(packages)))
    return AddOsPackages(command, names) if command and names else None


def _toolkit_major(sonames: Iterable[str]) -> int | None:
    return max((toolkit.major for toolkit in map(toolkit_of, sonames) if toolkit), default=None)


def _for_cuda(target: Target, sonames: Sequence[str]) -> Remedy | None:
    major = _toolkit_major(sonames)
    cudnn = next((name.rpartition(".")[2] for name in sonames if "libcudnn" in name), "")
    if target.cuda is None or major not in (None, target.cuda.major):
        wanted = [f"CUDA {major}" if major else "CUDA", f"cuDNN {cudnn}" if cudnn.isdigit() else ""]
        return UseImage(_example_image(major, cudnn), needs=" and ".join(filter(None, wanted)))
    if match := _PYTORCH_IMAGE.fullmatch(target.name):
        devel = UseImage(f"{match[1]}-devel", comment="which has CUDA on the search path")
        return None if cudnn else devel
    cuda = target.cuda
    owners = {}
    with suppress(UncoveredError):
        owners = {entry.soname: entry.package for entry in toolkit_libraries(cuda)}
    packages = {owners[name] for name in sonames if name in owners}
    if image := _fuller_cuda_image(target.name, cuda, packages, NCCL in sonames, cudnn):
        return UseImage(image)
    names = [f"{package}-{cuda.major}-{cuda.minor}" for package in packages]
    if NCCL in sonames:
        names.append("libnccl2" if installer_of(target) == "apt" else "libnccl")
    if template := table("remedies")["cudnn-packages"].get(cudnn):
        names.append(template.format(cuda=cuda.major))
    return _command(target, names)


def _example_image(major: int | None, cudnn: str) -> str | None:
    for example in table("remedies")["cuda-images"]:
        if major in (None, example["cuda"]) and cudnn in ("", str(example["cudnn"])):
            return str(example["image"])
    return None


def _fuller_cuda_image(
    name: str, cuda: Version, packages: set[str], nccl: bool, cudnn: str
) -> str | None:
    """The leanest flavour of the same nvidia/cuda release that has all of it."""
    match = _CUDA_IMAGE.fullmatch(name)
    if match is None or not (packages or nccl or cudnn):
        return None
    release, word, flavour, distro = match.groups()
    if cudnn:
        if word or cudnn_major(cuda) != cudnn:
            return None
        word = cudnn_in_tag(cuda)
    lean = flavour != "devel" and packages <= members(flavour_packages("runtime"))[0]
    better = "-".join(filter(None, [release, word, "runtime" if lean else "devel", distro]))
    return None if name.startswith(better) else better


def _for_rocm(target: Target, sonames: Sequence[str]) -> Remedy | None:
    owners = {}
    if target.rocm:
        with suppress(UncoveredError):
            owners = rocm_sonames(target.rocm, ["rocm"])
    if target.rocm and owners.keys() >= set(sonames):
        if match := _ROCM_IMAGE.fullmatch(target.name):
            return UseImage(f"{match[1]}-{as_of(table('remedies')['rocm-flavour'], target.rocm)}")
        return _command(target, (owners[name] for name in sonames))
    major = _toolkit_major(sonames)
    example = table("remedies")["rocm-images"].get(str(major))
    if example is None:
        return None if target.rocm else UseImage(None, needs="ROCm")
    return UseImage(example, needs=f"ROCm {major}")

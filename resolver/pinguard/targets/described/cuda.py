"""Put the CUDA toolkit and cuDNN on a target, where NVIDIA's packages put them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from pinguard.data import table
from pinguard.model.sonames import stem
from pinguard.model.target import Described, Target
from pinguard.targets.described.files import (
    add_libraries,
    add_links,
    add_off_path,
    files_of,
    put_libraries,
)
from pinguard.targets.described.notes import mark_incomplete, record
from pinguard.targets.described.releases import as_of, require_major, with_members
from pinguard.targets.os_packages.debian import add_base

NCCL = "libnccl.so.2"


class ToolkitLibrary(NamedTuple):
    soname: str
    package: str
    folder: str | None
    """Set for a library that is off the search path."""


def toolkit_libraries(cuda: Version) -> Iterator[ToolkitLibrary]:
    facts = table("cuda-libraries")
    require_major("CUDA", cuda, facts["majors"])
    for entry in facts["library"]:
        if number := as_of(entry["numbers"], cuda):
            suffix = number.format(major=cuda.major, minor=cuda.minor)
            for name in entry["names"].split():
                yield ToolkitLibrary(f"{name}.so.{suffix}", entry["package"], entry.get("folder"))


def is_toolkit_package(name: str) -> bool:
    facts = table("cuda-libraries")
    name = name.removesuffix("-dev")
    return name in facts["groups"] or any(name == entry["package"] for entry in facts["library"])


def flavour_packages(flavour: str) -> list[str]:
    return str(table("cuda-libraries")["flavours"][flavour]).split()


def members(packages: Iterable[str]) -> tuple[set[str], set[str]]:
    """All that these toolkit packages install, and those of them that come with headers."""
    groups = table("cuda-libraries")["groups"]
    asked = with_members(packages, groups)
    if "cuda-nvcc" in asked:
        asked.add("cuda-cudart-dev")
    bare = (name.removesuffix("-dev") for name in asked if name.endswith("-dev"))
    development = with_members(bare, groups) | (asked & {"cuda-cupti", "cuda-nvtx"})
    return asked | development, development


def install_toolkit(target: Target, cuda: Version, packages: Iterable[str], origin: str) -> Target:
    """`packages` are NVIDIA's names, without the release at their end."""
    names, development = members(packages)
    libraries = [library for library in toolkit_libraries(cuda) if library.package in names]
    home = f"/usr/local/cuda-{cuda.major}.{cuda.minor}"
    folder = f"{home}/targets/{'sbsa' if target.arch == 'aarch64' else target.arch}-linux/lib"
    # The alternatives system points /usr/local/cuda at the newest toolkit.
    has_one = any(name.startswith("libcudart.") for name in target.ld_cache)
    newest = not has_one or target.cuda is None or cuda.release[:2] > target.cuda.release[:2]

    searched = [library for library in libraries if not library.folder]
    on_path = [library.soname for library in searched]
    on_path += [f"{stem(each.soname)}.so" for each in searched if each.package in development]
    target = add_links(target, {f"{home}/lib64": folder})
    if newest and on_path:
        links = dict.fromkeys(["/usr/local/cuda", f"/usr/local/cuda-{cuda.major}"], home)
        target = add_links(target, links)
        target = put_libraries(target, dict.fromkeys(on_path, Described()), folder)
        target = record(replace(target, cuda=cuda), "CUDA", cuda, origin)
    else:
        target = add_libraries(target, on_path, folder)
    for library in libraries:
        if library.folder:
            target = add_off_path(target, [library.soname], f"{home}/{library.folder}")
    if "cuda-driver-dev" in names or "cuda-libraries-dev" in names:
        target = add_off_path(target, ["libcuda.so"], f"{folder}/stubs")
    if "cuda-nvcc" in names:
        target = add_base(target, "build-essential")
        if target.nvcc is None or target.nvcc.release[:2] < cuda.release[:2]:
            target = record(replace(target, nvcc=cuda), "nvcc", cuda, origin)
    files = files_of(target)
    return replace(target, files=replace(files, toolkits={folder: cuda, **files.toolkits}))


def install_flavour(
    target: Target, cuda: Version, flavour: str, origin: str, *, nccl: bool = True
) -> Target:
    """As in the nvidia/cuda images: `base`, `runtime` or `devel`."""
    target = install_toolkit(target, cuda, flavour_packages(flavour), origin)
    if nccl and flavour != "base":
        target = add_libraries(target, [NCCL, "libnccl.so"] if flavour == "devel" else [NCCL])
    return mark_incomplete(target) if flavour == "devel" else target


def cudnn_sonames(major: int) -> list[str]:
    parts = table("cuda-libraries")["cudnn"]
    require_major("cuDNN", Version(str(major)), parts)
    return [f"{name}.so.{major}" for name in parts[str(major)].split()]


def install_cudnn(
    target: Target, cudnn: Version, origin: str, *, development: bool = False
) -> Target:
    names = cudnn_sonames(cudnn.major)
    if development:
        names += [name.rpartition(".")[0] for name in names]
    target = add_libraries(target, names)
    # A package of the same major may be an upgrade, so the image's minor no longer holds.
    if target.cudnn and target.cudnn.major > cudnn.major:
        return target
    return record(replace(target, cudnn=cudnn), "cuDNN", cudnn, origin)

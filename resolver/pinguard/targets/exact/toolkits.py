"""The CUDA, cuDNN, ROCm and nvcc releases in a tree, each with where it was read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from packaging.version import Version

from pinguard.targets.exact.platform import Platform
from pinguard.targets.tree.base import FileTree, join, newest_first

_MINOR = r"([0-9]{1,4}\.[0-9]{1,4})"
_CUDA_FOLDER = rf"/cuda[-/]{_MINOR}"


class FoundToolkit(NamedTuple):
    version: Version
    origin: str


def find_toolkits(
    tree: FileTree, platform: Platform, env: Mapping[str, str]
) -> dict[str, FoundToolkit]:
    folders = [f for f in env.get("LD_LIBRARY_PATH", "").split(":") if f.startswith("/")]

    def libraries(stem: str, *elsewhere: str) -> list[str]:
        """Real paths, in the loader's order. Of several majors the newest comes first."""
        cached = [
            path for name, path in platform.ld_cache.items() if name.startswith(f"{stem}.so.")
        ]
        before = [_named(tree, folder, stem) for folder in folders]
        after = [_named(tree, folder, stem) for folder in (*platform.default_folders, *elsewhere)]
        paths = (path for group in (*before, cached, *after) for path in group)
        return list(filter(None, map(tree.resolve, paths)))

    cuda_home = env.get("CUDA_HOME") or env.get("CUDA_PATH") or "/usr/local/cuda"
    sources = {
        "cuda": _cuda(tree, cuda_home, libraries("libcudart", join(cuda_home, "lib64")), env),
        "cudnn": _matches(r"\.so\.([0-9]+(?:\.[0-9]+){0,2})", libraries("libcudnn")),
        "rocm": _rocm(tree, env.get("ROCM_PATH") or "/opt/rocm", libraries("libamdhip64")),
        "nvcc": _nvcc(tree, cuda_home, env),
    }
    return {name: found for name, each in sources.items() if (found := next(each, None))}


def _named(tree: FileTree, folder: str, stem: str) -> list[str]:
    names = (name for name in tree.names(folder) if name.startswith(f"{stem}.so."))
    return [join(folder, name) for name in newest_first(names)]


def _matches(pattern: str, paths: Iterable[str | None]) -> Iterator[FoundToolkit]:
    for path in paths:
        if path and (match := re.search(pattern, path)):
            yield FoundToolkit(Version(match[1]), path)


def _in_file(tree: FileTree, path: str, pattern: str) -> Iterator[FoundToolkit]:
    if match := re.search(pattern, " ".join(tree.lines(path))):
        yield FoundToolkit(Version(match[1]), path)


def _cuda(
    tree: FileTree, home: str, runtimes: list[str], env: Mapping[str, str]
) -> Iterator[FoundToolkit]:
    for runtime in runtimes[:1]:
        yield from _matches(rf"\.so\.{_MINOR}\.[0-9]+$", [runtime])
        yield from _matches(_CUDA_FOLDER, [runtime])
    yield from _cuda_folder(tree, home)
    if runtimes and (match := re.match(_MINOR, env.get("CUDA_VERSION", ""))):
        yield FoundToolkit(Version(match[1]), "ENV CUDA_VERSION")
    yield from _matches(r"\.so\.([0-9]+)", runtimes)


def _cuda_folder(tree: FileTree, home: str) -> Iterator[FoundToolkit]:
    yield from _in_file(tree, join(home, "version.json"), rf'"cuda"[^}}]*"version"\s*:\s*"{_MINOR}')
    yield from _in_file(tree, join(home, "version.txt"), rf"CUDA Version {_MINOR}")
    yield from _matches(_CUDA_FOLDER, [tree.resolve(home)])


def _nvcc(tree: FileTree, home: str, env: Mapping[str, str]) -> Iterator[FoundToolkit]:
    for folder in (join(home, "bin"), *env.get("PATH", "/usr/bin").split(":")):
        real = tree.resolve(join(folder, "nvcc")) if folder.startswith("/") else None
        if real and tree.file(real):
            if release := tree.release(real):
                yield FoundToolkit(Version(release), real)
            yield from _cuda_folder(tree, real.removesuffix("/bin/nvcc"))


def _rocm(tree: FileTree, home: str, runtimes: list[str]) -> Iterator[FoundToolkit]:
    # Never from a soname: ROCm 10 kept those of ROCm 7.
    runtimes = [*runtimes, *filter(None, map(tree.resolve, tree.glob(f"{home}/lib/libamdhip64.*")))]
    homes = [runtime.rpartition("/lib/")[0] for runtime in runtimes]
    beside = (newest_first(tree.glob(pattern)) for pattern in (f"{home}/core-*", "/opt/rocm-*"))
    for folder in chain(homes, [home], *beside):
        yield from _in_file(tree, join(folder, ".info/version"), rf"^{_MINOR}")
        yield from _matches(rf"/(?:rocm|core)-{_MINOR}", [tree.resolve(folder)])

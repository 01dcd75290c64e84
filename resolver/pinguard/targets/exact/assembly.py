"""Read a target from a file tree."""

from collections.abc import Mapping
from dataclasses import replace

from pinguard.model.target import TKINTER, Provenance, Target
from pinguard.targets.exact.files import TreeFiles
from pinguard.targets.exact.interpreter_search import ChosenPython, choose_python
from pinguard.targets.exact.platform import LD_CACHE, Platform, read_platform
from pinguard.targets.exact.tk import lacks_tk
from pinguard.targets.exact.toolkits import find_toolkits
from pinguard.targets.tree.base import FileTree

_TOOLKIT_NAMES = {"cuda": "CUDA", "cudnn": "cuDNN", "rocm": "ROCm", "nvcc": "nvcc"}


def read_tree(
    tree: FileTree, name: str, env: Mapping[str, str], *, python: str | None, arch: str | None
) -> Target:
    platform = read_platform(tree, name, arch)
    return assemble(
        tree, name, env, platform, choose_python(tree, name, env, python, platform.distro)
    )


def assemble(
    tree: FileTree, name: str, env: Mapping[str, str], platform: Platform, choice: ChosenPython
) -> Target:
    toolkits = find_toolkits(tree, platform, env)
    versions = {key: found.version for key, found in toolkits.items()}
    provenance = [
        *_platform_provenance(platform),
        Provenance("Python", str(choice.python.version), choice.origin),
        *(Provenance(_TOOLKIT_NAMES[k], str(v.version), v.origin) for k, v in toolkits.items()),
    ]
    if search_path := env.get("LD_LIBRARY_PATH"):
        provenance.append(Provenance("LD_LIBRARY_PATH", search_path, "the environment"))
    python = choice.python
    if lacks_tk(tree, python, platform, env):
        python = replace(python, lacks=TKINTER)
    return Target(
        name=name,
        exact=True,
        arch=platform.arch,
        libc=platform.libc,
        python=python,
        files=TreeFiles(tree),
        distro=platform.distro,
        cuda=versions.get("cuda"),
        cudnn=versions.get("cudnn"),
        rocm=versions.get("rocm"),
        nvcc=versions.get("nvcc"),
        env=env,
        ld_cache=platform.ld_cache,
        default_folders=platform.default_folders,
        provenance=tuple(provenance),
        notes=platform.notes + choice.notes,
    )


def _platform_provenance(platform: Platform) -> list[Provenance]:
    facts = [
        Provenance("architecture", platform.arch, platform.libc_path),
        Provenance(platform.libc.family, str(platform.libc.version), platform.libc_path),
    ]
    if distro := platform.distro:
        facts.append(Provenance("distribution", f"{distro.name} {distro.release}", "os-release"))
    if platform.ld_cache:
        facts.append(Provenance("libraries", str(len(platform.ld_cache)), LD_CACHE))
    return facts

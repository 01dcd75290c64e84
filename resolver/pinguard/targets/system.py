"""The machine or container in which pinguard runs, as an exact target."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from pinguard.model.elf import ElfKind
from pinguard.model.errors import PinguardError
from pinguard.model.target import Distro, Target
from pinguard.targets.exact.assembly import assemble
from pinguard.targets.exact.interpreter_search import (
    ChosenPython,
    choose_python,
    parse_request,
    python_at,
)
from pinguard.targets.exact.platform import read_platform
from pinguard.targets.tree.base import FileTree
from pinguard.targets.tree.disk import DiskTree

NAME = "this system"
SHIM_TIMEOUT = 20

_VARIABLES = (
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "GLIBC_TUNABLES", "PATH", "HOME"),
    *("PYTHONPATH", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "VIRTUAL_ENV", "CONDA_PREFIX"),
)
_FAMILIES = ("CUDA", "NVIDIA_", "ROCM", "HIP_", "HSA_", "MPI", "OMPI_", "OPAL_", "I_MPI_", "MV2_")
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "PYTHONPATH", "PATH")
_TOOL_MARKS = ("uv-receipt.toml", "pipx_metadata.json", ".install_state_v1", ".install_state_v2")


def read_system(*, python: str | None = None) -> Target:
    if not sys.platform.startswith("linux"):
        raise PinguardError(
            f"this system is not Linux ({sys.platform}), so it cannot be the target",
            hint="name the image to judge for, such as --image python:3.12-slim",
        )
    tree, env = DiskTree(Path("/")), _environment()
    platform = read_platform(tree, NAME, None)
    return assemble(tree, NAME, env, platform, _choose(tree, env, python, platform.distro))


def _environment() -> dict[str, str]:
    env = {k: v for k, v in os.environ.items() if k in _VARIABLES or k.startswith(_FAMILIES)}
    for name in _SEARCH_PATHS:
        if env.get(name):
            # An empty or relative entry counts from the working folder. `$ORIGIN` is the loader's.
            entries = env[name].split(":")
            env[name] = ":".join(e if e.startswith("$") else os.path.abspath(e) for e in entries)
    if _runs_as_a_tool():
        own = os.path.join(sys.prefix, "bin")
        env["PATH"] = ":".join(f for f in env.get("PATH", os.defpath).split(":") if f != own)
        if env.get("VIRTUAL_ENV") == sys.prefix:
            del env["VIRTUAL_ENV"]
    return env


def _runs_as_a_tool() -> bool:
    """uvx, pipx and pre-commit put an environment first that holds only pinguard."""
    prefix = Path(sys.prefix)
    in_uv_cache = prefix.parent.name.startswith("archive-v")
    return in_uv_cache or any(os.path.exists(prefix / mark) for mark in _TOOL_MARKS)


def _choose(
    tree: FileTree, env: Mapping[str, str], wanted: str | None, distro: Distro | None
) -> ChosenPython:
    request = parse_request(wanted) if wanted else None
    if wanted and request is None:
        named = None if os.sep in wanted else shutil.which(wanted, path=env.get("PATH"))
        path = named or os.path.abspath(os.path.expanduser(wanted))
        return choose_python(tree, NAME, env, _behind_shim(tree, path) or path, distro)
    minor = f"{request.version.major}.{request.version.minor}" if request else ""
    for candidate in _candidates(env, minor):
        path = _behind_shim(tree, candidate) or candidate
        python = python_at(tree, path, env)
        if python and (request.is_met_by(python) if request else python.version.major > 2):
            return choose_python(tree, NAME, env, path, distro)
    return choose_python(tree, NAME, env, wanted, distro)


def _candidates(env: Mapping[str, str], minor: str) -> Iterator[str]:
    yield from (env[name] for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if env.get(name))
    if not os.path.isfile(__file__):
        # The bundle is installed nowhere, so the Python that runs it is the user's own choice.
        yield sys.executable
    for folder in filter(None, env.get("PATH", os.defpath).split(":")):
        yield from (os.path.join(folder, name) for name in ("python3", "python", f"python{minor}"))
    yield sys.executable


def _behind_shim(tree: FileTree, path: str) -> str | None:
    """pyenv, asdf and mise decide at each start which Python runs, so run it and ask."""
    elf, real = tree.elf(path), tree.resolve(path)
    if elf is None or not real or not os.path.basename(path).startswith("python"):
        return None
    if elf.kind is not ElfKind.OTHER and "python" in os.path.basename(real):
        return None
    import subprocess  # Slow to import, and only a shim needs it.

    # With -I and -S it runs no .pth file and imports no package.
    command = [path, "-I", "-S", "-c", "import sys; print(sys.executable)"]
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=SHIM_TIMEOUT, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(result.stdout).strip().rpartition("\n")[2] or None

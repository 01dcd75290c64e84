"""An image that the catalogue lacks: from the user's facts, its ENV and history, or nothing."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from pinguard.data import table
from pinguard.model.build import OsPackage, PythonChoice
from pinguard.model.config import ImageFacts
from pinguard.model.elf import Unread
from pinguard.model.errors import PinguardError
from pinguard.model.target import Target
from pinguard.targets.described.cuda import (
    NCCL,
    cudnn_sonames,
    install_cudnn,
    install_flavour,
    toolkit_libraries,
)
from pinguard.targets.described.distros import DistroRelease, parse_release, unknown_release
from pinguard.targets.described.files import add_libraries, add_unsure, installer_of, put_libraries
from pinguard.targets.described.notes import add_note, add_unknown_libraries, record, set_env
from pinguard.targets.described.packages import preinstall_torch
from pinguard.targets.described.pythons import (
    CONDA_PREFIX,
    assume_python,
    choose_python,
    distribution_python,
    install_python,
)
from pinguard.targets.described.releases import UncoveredError, as_of
from pinguard.targets.described.rocm import install_rocm
from pinguard.targets.described.system import NO_PYTHON, minimal_system
from pinguard.targets.os_packages.changes import install_packages
from pinguard.targets.os_packages.install import install_vendor_package

_ORIGIN = "the image's configuration"
_NUMBER = r"\d{1,4}(?:\.\d{1,4}){0,2}"

# Where a history names the distribution: in a base image, or a repository of NVIDIA or AMD.
_DISTRO_PATTERNS = (
    r"(?s)image\.ref\.name=(ubuntu)\b.{0,200}?image\.version=(\d\d\.\d\d)",
    r"(?s)LAUNCHPAD_BUILD_ARCH.{0,300}?image\.version=(\d\d\.\d\d)",
    r"(?s)image\.version=(\d\d\.\d\d).{0,600}?image\.title=ubuntu\b",
    r"debian\.sh --arch \S+ out/ '([a-z]+)'",
    r"\b(alpine)-minirootfs-(3\.\d+)",
    r"redhat\.component=\"?(ubi\d+)",
    r"/cuda/repos/(ubuntu\d\d)(\d\d)/",
    r"/cuda/repos/((?:rhel|debian|amzn)\d+)/",
    r"radeon\.com/rocm/apt/\S+ ([a-z]+) main",
)
_GPU_WORD = re.compile(r"cuda|nvidia|rocm|conda", re.IGNORECASE)


def describe_stated(name: str, arch: str, facts: ImageFacts, like: Target | None) -> Target:
    """`like` is the image that `facts.like` names."""
    origin = str(facts.source or "the configuration")
    if like:
        target = replace(like, name=name)
    elif facts.distro:
        target = minimal_system(name, parse_release(facts.distro), arch, origin)
    else:
        target = minimal_system(name, unknown_release(), arch)
        assumed = f"so glibc {target.libc.version} is assumed"
        target = add_note(target, f"its facts name no `distro` and no `like`, {assumed}")
    if facts.cuda:
        target = install_flavour(target, _version("cuda", facts.cuda), "devel", origin)
    if facts.cudnn:
        target = install_cudnn(target, _version("cudnn", facts.cudnn), origin, development=True)
    if facts.rocm:
        target = install_rocm(target, _version("rocm", facts.rocm), ["rocm"], origin)
    if facts.python:
        target = choose_python(target, PythonChoice(facts.python, source=facts.source))
    installer = installer_of(target) or "apt"
    packages = [OsPackage(package, installer, facts.source) for package in facts.os_packages]
    target = install_packages(target, packages)
    target = add_libraries(target, facts.libraries)
    return add_unknown_libraries(target, "its facts need not list every library", facts.source)


def describe_unseen(name: str, arch: str, why: PinguardError) -> Target:
    """What holds on any image. It may have any library and any Python package."""
    target = minimal_system(name, unknown_release(), arch)
    named = re.search(r"(?<![a-z])py(?:thon)?[-:]?3\.?(1\d|[89])(?!\d)", name, re.ASCII)
    python = Version(f"3.{named[1]}") if named else distribution_python(target)
    target = assume_python(install_python(target, python, "image", "assumed"), python)
    target = add_unknown_libraries(target, "the image was not seen", gpu=True)
    note = f"glibc {target.libc.version} and {arch} are assumed; --arch names another machine"
    return replace(add_note(target, note), unseen=why, nvcc_known=False)


def _version(key: str, text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise UncoveredError(f"{key} = {text!r} is no version") from None


def read_config_blob(
    name: str, env: Mapping[str, str], history: Sequence[str], labels: Mapping[str, str], arch: str
) -> Target:
    # Later images overwrite a label, so the history's own LABEL lines are looked at first.
    text = "\n".join([*history, *(f"{key}={value}" for key, value in sorted(labels.items()))])
    release = _release(text)
    target = minimal_system(name, release or unknown_release(), arch, _ORIGIN)
    target = _add_python(_add_rocm(_add_cuda(target, env, text), env, text), env, text)
    if not (release or target.cuda or target.rocm or target.python is not NO_PYTHON):
        raise UncoveredError("its configuration names no distribution, CUDA, ROCm or Python")
    if release is None:
        note = f"it does not say what it is built on, so glibc {target.libc.version} is assumed"
        target = add_note(target, note)
    note = "it is described from its ENV and history; `pinguard snapshot` reads its files"
    target = add_note(set_env(_add_torch(target, env, text), env), note)
    hidden_gpu = not (target.cuda or target.rocm) and bool(_GPU_WORD.search(f"{text}{[*env]}"))
    return add_unknown_libraries(target, "only its configuration was read", gpu=hidden_gpu)


def _release(text: str) -> DistroRelease | None:
    for pattern in _DISTRO_PATTERNS:
        if match := re.search(pattern, text, re.ASCII):
            # A number alone is Ubuntu's, whose newer images no longer label their name first.
            parts = ("ubuntu", match[1]) if match[1][0].isdigit() else match.groups()
            with suppress(UncoveredError):
                return parse_release(("." if parts[0][-1].isdigit() else "").join(parts))
    return None


def _first_version(*texts: str | None) -> Version | None:
    """The first three numbers at most: NGC adds a fourth, and NVIDIA's packages a revision."""
    matches = (re.match(_NUMBER, text or "", re.ASCII) for text in texts)
    return next((Version(match[0]) for match in matches if match), None)


def _add_cuda(target: Target, env: Mapping[str, str], text: str) -> Target:
    cuda = _first_version(env.get("CUDA_VERSION"))
    if cuda:
        target = install_flavour(target, cuda, _flavour(env), _ORIGIN)
    if cudnn := _first_version(env.get("NV_CUDNN_VERSION"), env.get("CUDNN_VERSION")):
        target = install_cudnn(target, cudnn, _ORIGIN)
    for line in re.findall(r"\b(?:apt|apt-get|dnf|yum) .{0,200}?\binstall\b([^&;\n]*)", text):
        for word in line.split():
            package = OsPackage(word.partition("=")[0], "apt")
            if re.search(r"\d", package.name):
                target = install_vendor_package(target, package, _ORIGIN) or target
    if cuda is None:
        return target
    # A later COPY can have added the rest of this toolkit, and the history would not say so.
    reason = "the image's configuration does not say whether it has this"
    return mark_rest_unsure(target, cuda, reason, cudnn=not target.cudnn)


def mark_rest_unsure(target: Target, cuda: Version, reason: str, *, cudnn: bool = True) -> Target:
    """What the target is not known to have of this toolkit, and of any cuDNN."""
    rest = {NCCL, *(entry.soname for entry in toolkit_libraries(cuda) if not entry.folder)}
    target = put_libraries(target, dict.fromkeys(rest - target.ld_cache.keys(), Unread(reason)))
    majors = table("cuda-libraries")["cudnn"] if cudnn else ()
    return add_unsure(target, [n for major in majors for n in cudnn_sonames(int(major))], reason)


def _flavour(env: Mapping[str, str]) -> str:
    """nvidia/cuda's flavours each set a variable. Other images install the whole toolkit."""
    if "NV_CUDA_CUDART_VERSION" not in env or "NV_CUDA_CUDART_DEV_VERSION" in env:
        return "devel"
    return "runtime" if env.keys() & {"NV_CUDA_LIB_VERSION", "NV_LIBCUBLAS_VERSION"} else "base"


def _add_rocm(target: Target, env: Mapping[str, str], text: str) -> Target:
    found = re.findall(r"(?:ROCM_VERSION=|radeon\.com/rocm/\w+/|/opt/rocm-)(\d+\.\d[\d.]*)", text)
    rocm = _first_version(env.get("ROCM_VERSION"), *reversed(found))
    return install_rocm(target, rocm, ["rocm"], _ORIGIN) if rocm else target


def _add_python(target: Target, env: Mapping[str, str], text: str) -> Target:
    version = _first_version(env.get("PYTHON_VERSION"), env.get("PYVER"))
    if version is None or version.major != 3 or len(version.release) < 2:
        paths = " ".join(env.get(name, "") for name in ("LD_LIBRARY_PATH", "PYTHONPATH", "PATH"))
        found = re.findall(r"(?:/python|/py_)(3\.\d\d?)\b", paths)
        found = found or re.findall(r"(?:\bpython=?|PYTHON_VERSION=)(3\.\d\d?)\b", text)
        version = Version(found[-1]) if found else None
    if version is None:
        return target
    provider = "conda" if CONDA_PREFIX in env.get("PATH", "") else "image"
    return install_python(target, version, provider, _ORIGIN)


def _add_torch(target: Target, env: Mapping[str, str], text: str) -> Target:
    match = re.fullmatch(r"\d\.\d\d?\.\d(a\d)?(\+[a-z\d]+)?", env.get("PYTORCH_VERSION", ""))
    # pytorch/pytorch's runtime images have no toolkit, and name CUDA only as a build argument.
    argument = _first_version(*re.findall(r"\bCUDA_VERSION=(\S+)", text))
    if match and argument and not (target.cuda or target.rocm):
        target = record(replace(target, cuda=argument), "CUDA", argument, _ORIGIN)
        target = add_unknown_libraries(target, "torch brings CUDA libraries of its own", gpu=True)
    if not match or not (target.cuda or target.rocm):
        return target
    if target.python is NO_PYTHON and CONDA_PREFIX in env.get("PATH", ""):
        python = as_of(table("images")["pytorch"]["python"], Version(match[0]))
        target = install_python(target, Version(python or "3.10"), "conda", "assumed")
    elif target.python is NO_PYTHON:
        target = install_python(target, distribution_python(target), "os", "assumed")
    return preinstall_torch(target, Version(match[0]), "rocm" if target.rocm else "cuda", _ORIGIN)

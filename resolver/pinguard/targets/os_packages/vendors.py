"""NVIDIA's and AMD's OS packages, recognised by their names."""

import re
from fnmatch import fnmatchcase

from packaging.version import Version

from pinguard.data import table
from pinguard.model.build import OsPackage
from pinguard.model.target import Target
from pinguard.targets.described.cuda import install_cudnn, install_toolkit, is_toolkit_package
from pinguard.targets.described.files import add_libraries, add_unsure
from pinguard.targets.described.notes import add_unknown_libraries, mark_incomplete
from pinguard.targets.described.releases import UncoveredError
from pinguard.targets.described.rocm import install_rocm, is_rocm_package

_TOOLKIT = re.compile(r"([a-z-]+?)-(\d\d)[-.](\d{1,2})", re.ASCII)
_CUDNN = re.compile(
    r"(lib)?cudnn(\d{1,2})?(-dev|-devel|-static|-headers|-jit)?(?:-cuda-\d\d(?:-\d{1,2})?)?",
    re.ASCII,
)
_ROCM = re.compile(r"([a-z-]+?)(?:-dev|-devel)??(\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)?", re.ASCII)


def install_vendor_package(target: Target, package: OsPackage, origin: str) -> Target | None:
    """None if it is not NVIDIA's or AMD's, or its name does not tell the release."""
    try:
        return (
            _from_toolkit(target, package.name, origin)
            or _from_cudnn(target, package.name, origin)
            or _from_rocm(target, package.name, origin)
            or _from_table(target, package.name)
        )
    except UncoveredError as error:
        return add_unknown_libraries(target, str(error), package.source, gpu=True)


def _from_toolkit(target: Target, name: str, origin: str) -> Target | None:
    match = _TOOLKIT.fullmatch(name.replace("-devel-", "-dev-"))
    if match is None or not is_toolkit_package(match[1]):
        return None
    target = install_toolkit(target, Version(f"{match[2]}.{match[3]}"), [match[1]], origin)
    # The profilers and debuggers in the big groups depend on much of a desktop.
    return mark_incomplete(target) if match[1] in table("cuda-libraries")["with-tools"] else target


def _from_cudnn(target: Target, name: str, origin: str) -> Target | None:
    match = _CUDNN.fullmatch(name)
    if match is None:
        return None
    development = not match[1] or match[3] in ("-dev", "-devel", "-static")
    major = match[2] or max(table("cuda-libraries")["cudnn"], key=int)
    return install_cudnn(target, Version(major), origin, development=development)


def _from_rocm(target: Target, name: str, origin: str) -> Target | None:
    match = _ROCM.fullmatch(name)
    if match is None:
        return None
    whole = name.removesuffix(match[2] or "")
    package = whole if is_rocm_package(whole) else match[1]
    # Without a number, it comes from the image's own ROCm repository.
    rocm = Version(match[2]) if match[2] else target.rocm
    if rocm is None or not is_rocm_package(package):
        return None
    return install_rocm(target, rocm, [package], origin)


def _from_table(target: Target, name: str) -> Target | None:
    entries = table("os-packages")["vendor"]
    names = next((text for key, text in entries.items() if fnmatchcase(name, key)), None)
    if names is None:
        return None
    number = next(iter(re.findall(r"\d+", name)), "?")
    sonames = names.replace("{number}", number).split()
    target = add_libraries(target, [n for n in sonames if "?" not in n])
    unsure = [soname.replace("?", "0") for soname in sonames if "?" in soname]
    return add_unsure(target, unsure, f"the name {name} does not say which release it is")

"""Add the packages of a build's apt, dnf and apk lines to a target, NVIDIA's and AMD's too."""

import re
from fnmatch import fnmatchcase

from packaging.version import Version

from pinguard.data import table
from pinguard.model.build import OsPackage
from pinguard.model.sonames import stem
from pinguard.model.target import Target
from pinguard.targets.described.cuda import install_cudnn, install_toolkit, is_toolkit_package
from pinguard.targets.described.distros import release_of
from pinguard.targets.described.files import (
    add_libraries,
    add_off_path,
    add_unsure,
    put_libraries,
)
from pinguard.targets.described.notes import add_unknown_libraries, mark_incomplete
from pinguard.targets.described.pythons import confirm_python, distribution_python
from pinguard.targets.described.releases import UncoveredError
from pinguard.targets.described.rocm import install_rocm, is_rocm_package
from pinguard.targets.described.system import compiler_runtime, glibc_parts
from pinguard.targets.os_packages import debian

_PYTHON = re.compile(r"(lib)?python(3(?:\.\d+)?)(?:t64)?(?:-([a-z0-9]+))?", re.ASCII)
_DISTRIBUTION_PYTHON = re.compile(r"python3(-.+)?|python-is-python3")
_COMPILER = re.compile(r"(?:gcc|g\+\+|gfortran|libstdc\+\+|libgcc)-(\d{1,2})(?:-dev)?", re.ASCII)
_TOOLKIT = re.compile(r"([a-z-]+?)-(\d\d)[-.](\d{1,2})", re.ASCII)
_CUDNN = re.compile(
    r"(lib)?cudnn(\d{1,2})?(-dev|-devel|-static|-headers|-jit)?(?:-cuda-\d\d(?:-\d{1,2})?)?",
    re.ASCII,
)
_ROCM = re.compile(r"([a-z-]+?)(?:-dev|-devel)??(\d{1,2}\.\d{1,2}(?:\.\d{1,2})?)?", re.ASCII)


def install_package(target: Target, package: OsPackage) -> Target:
    origin = str(package.source or "as asked")
    from_distro = _with_apt if package.installer == "apt" else _with_dnf_or_apk
    if installed := install_vendor_package(target, package, origin) or from_distro(target, package):
        return installed
    gpu = any(fnmatchcase(package.name, pattern) for pattern in table("os-packages")["gpu-names"])
    reason = f"what the {package.installer} package {package.name} brings is not known"
    return add_unknown_libraries(target, reason, package.source, gpu=gpu)


def _with_dnf_or_apk(target: Target, package: OsPackage) -> Target | None:
    facts = table("os-packages")
    listed = facts.get(package.installer, {})
    runtime = re.sub(r"-dev(el)?$", "", package.name)
    if package.name not in listed and runtime not in listed:
        return None
    names = listed.get(package.name, listed.get(runtime)).split()
    if runtime != package.name:
        names += [f"{stem(name)}.so" for name in names[:1]]
    folder = facts["dnf-folders"].get(runtime) if package.installer == "dnf" else None
    target = add_off_path(target, names, folder) if folder else add_libraries(target, names)
    if package.installer == "apk" and package.name in listed:
        return target
    reason = f"what the {package.installer} package {package.name} depends on is not known"
    return add_unknown_libraries(target, reason, package.source)


def _with_apt(target: Target, package: OsPackage) -> Target | None:
    names = table("os-packages")["apt"].get(package.name)
    if names is None and (match := _PYTHON.fullmatch(package.name)):
        target, names = _with_python(target, match)
    if _DISTRIBUTION_PYTHON.fullmatch(package.name):
        target = confirm_python(target, str(package.source or "as asked"))
    target = _with_upgrades(target, package.name)
    if names is None and _COMPILER.fullmatch(package.name):
        known = debian.brought_by(target, package.name, recommends=False)
        names = package.name if known else "build-essential"
    for name in [package.name] if names is None else names.split():
        lists = debian.brought_by(target, name, recommends=package.recommends)
        if not lists:
            return None
        target = debian.add_from_suites(target, lists, name)
    return target


def _with_python(target: Target, match: re.Match[str]) -> tuple[Target, str | None]:
    """The packages of any Python release, deadsnakes' too, are read as those of python3."""
    library, release, part = match.groups()
    parts = table("os-packages")["python-parts"]
    if (part or "") not in parts:
        return target, None
    if part in ("dev", "dbg") or (library and not part):
        release = release if "." in release else str(distribution_python(target))
        names = [f"libpython{release}.so{number}" for number in ("", ".1", ".1.0")]
        target = add_libraries(target, names)
    return target, parts[part or ""]


def _with_upgrades(target: Target, name: str) -> Target:
    """Installing libc6, libstdc++6 or a newer compiler means an upgrade from another archive."""
    facts = release_of(target).facts
    compiler = _COMPILER.fullmatch(name)
    if "gcc" not in facts:
        return target
    newer = {}
    if name in ("libstdc++6", "libc6") or (compiler and int(compiler[1]) > facts["gcc"]):
        newer = compiler_runtime(facts, or_newer=True)
    if name == "libc6":
        newer |= glibc_parts(target, facts, or_newer=True)
    return put_libraries(target, newer)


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

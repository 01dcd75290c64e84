"""Add the packages of a build's apt, dnf and apk lines to a target."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from pinguard.data import table
from pinguard.model.build import OsPackage
from pinguard.model.sonames import stem
from pinguard.model.target import Target
from pinguard.targets.described.distros import release_of
from pinguard.targets.described.files import (
    add_libraries,
    add_off_path,
    mark_removed,
    put_libraries,
)
from pinguard.targets.described.notes import add_unknown_libraries, record
from pinguard.targets.described.pythons import confirm_python, distribution_python
from pinguard.targets.described.system import compiler_runtime, glibc_parts
from pinguard.targets.os_packages import debian
from pinguard.targets.os_packages.vendors import install_vendor_package

_PYTHON = re.compile(r"(lib)?python(3(?:\.\d+)?)(?:t64)?(?:-([a-z0-9]+))?", re.ASCII)
_DISTRIBUTION_PYTHON = re.compile(r"python3(-.+)?|python-is-python3")
_COMPILER = re.compile(r"(?:gcc|g\+\+|gfortran|libstdc\+\+|libgcc)-(\d{1,2})(?:-dev)?", re.ASCII)


def install_packages(target: Target, packages: Sequence[OsPackage]) -> Target:
    removed = {package.name: package.removed for package in packages}
    installed = [package for package in packages if not package.removed]
    for package in installed:
        # apt also takes `name:amd64` and `name/suite`.
        plain = re.sub(r"(?<=[\w+])(:\w+|/[\w-]+)$", "", package.name)
        before, target = target, _install(target, replace(package, name=plain))
        if removed[package.name]:
            # Its dependencies stay unless autoremove is run, so they are unsure, not absent.
            target = mark_removed(target, before, f"it came with {plain}, which is removed again")
    if not installed:
        return target
    names = dict.fromkeys(package.name for package in installed if not removed[package.name])
    source = installed[0].source
    return record(target, "OS packages", " ".join(names), source.path if source else "as asked")


def _install(target: Target, package: OsPackage) -> Target:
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

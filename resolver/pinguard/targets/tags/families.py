"""Images that data/image-families.toml describes from their published recipes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from packaging.version import InvalidVersion, Version

from pinguard.data import table
from pinguard.model.build import OsPackage
from pinguard.model.distribution import UNKNOWN_RELEASE
from pinguard.model.target import Target
from pinguard.targets.described import cuda, pythons
from pinguard.targets.described.distros import parse_release, unknown_release
from pinguard.targets.described.notes import (
    add_note,
    add_unknown_libraries,
    mark_incomplete,
    outdated,
    set_env,
)
from pinguard.targets.described.packages import preinstall, preinstall_torch
from pinguard.targets.described.releases import as_of, is_after
from pinguard.targets.described.rocm import install_rocm
from pinguard.targets.described.system import NO_PYTHON, minimal_system
from pinguard.targets.described.unlisted import mark_rest_unsure
from pinguard.targets.os_packages.changes import install_packages

_ORIGIN = "the catalogue, from its recipe"
_WORDS = {"distro": "{}", "python": "Python {}", "cuda": "CUDA {}", "rocm": "ROCm {}"}
_ANY_RELEASE = Version(f"0+{UNKNOWN_RELEASE}")


@dataclass(frozen=True)
class FamilyTag:
    facts: Mapping[str, Any]
    groups: Mapping[str, str | None]

    @cached_property
    def release(self) -> Version | None:
        try:
            return Version(self.groups.get("release") or "")
        except InvalidVersion:
            return None

    @property
    def floats(self) -> bool:
        return "release" in self.groups and self.release is None

    @property
    def is_newer(self) -> bool:
        """Than the last release for which the recipe was read."""
        return bool(self.release and is_after(self.release, self.facts.get("through")))

    @property
    def needs_registry(self) -> bool:
        return self.floats or self.is_newer or "unsure" in self.facts

    def get(self, key: str) -> str:
        fact = self.facts.get(key, "")
        if isinstance(fact, dict):
            fact = as_of(fact, self.release or Version(f"{self.facts['through']}.999")) or ""
        known = {name: text for name, text in self.groups.items() if text}
        is_known = known.keys() >= set(re.findall(r"\{(\w+)\}", fact))
        return str(fact).format_map(known) if is_known else ""

    def is_unsure(self, key: str) -> bool:
        is_stale = self.is_newer and isinstance(self.facts.get(key), dict)
        return is_stale or "unsure" in self.facts


def examples() -> dict[str, str]:
    """A tag for each repository."""
    return dict(family["example"].split(":") for family in table("image-families")["family"])


def find_family(repository: str, tag: str) -> FamilyTag | None:
    for family in table("image-families")["family"]:
        for pattern, facts in family["tags"].items():
            if match := re.fullmatch(pattern, f"{repository}:{tag}", re.ASCII):
                return FamilyTag(family | facts, match.groupdict())
    return None


def describe_family(
    name: str, arch: str, tag: FamilyTag, from_name: Callable[[str, str], Target]
) -> Target:
    if like := tag.get("like"):
        target = replace(from_name(like, arch), name=name)
    elif distro := tag.get("distro"):
        target = minimal_system(name, parse_release(distro), arch, _ORIGIN)
    else:
        target = minimal_system(name, unknown_release(), arch)
        target = add_note(
            target, f"its system is not known; glibc {target.libc.version} is assumed"
        )
    target = _add_packages(_add_python(_add_libraries(target, tag), tag), tag)
    if tag.floats:
        parts = [f"release {tag.facts['through']}"] if "through" in tag.facts else []
        parts += (form.format(tag.get(key)) for key, form in _WORDS.items() if tag.get(key))
        meaning = like or ", ".join(parts)
        return add_note(target, f"the tag floats, and is taken to mean {meaning}")
    return add_note(target, outdated(tag.facts["through"])) if tag.is_newer else target


def _add_libraries(target: Target, tag: FamilyTag) -> Target:
    release = tag.get("cuda")
    if release and release != "?":
        target = cuda.install_flavour(target, Version(release), "base", _ORIGIN)
    if rocm := tag.get("rocm"):
        target = install_rocm(target, Version(rocm), ["rocm"], _ORIGIN)
    if target.distro:
        names = tag.get("os-packages").split()
        target = install_packages(target, [OsPackage(name, "apt") for name in names])
    if release:
        target = replace(target, nvcc_known=target.nvcc is not None)
    if release and target.cuda:
        reason = "the catalogue does not say whether this image has it"
        target = mark_rest_unsure(target, target.cuda, reason)
    if release == "?" or tag.is_unsure("cuda"):
        target = add_unknown_libraries(target, "this tag's GPU libraries are not known", gpu=True)
    if folder := tag.get("library-path"):
        target = set_env(target, {"LD_LIBRARY_PATH": folder})
    return target if "complete" in tag.facts else mark_incomplete(target)


def _add_python(target: Target, tag: FamilyTag) -> Target:
    stated, conda = tag.get("python"), tag.get("conda")
    if target.python is NO_PYTHON:
        version = Version(stated or tag.get("guess") or unknown_release().facts["python"])
        if not (stated or conda or "packages" in tag.facts):
            return target  # A bare distribution.
        provider, prefix = "conda" if conda else "image", conda or tag.get("prefix") or None
        target = pythons.install_python(target, version, provider, _ORIGIN, prefix=prefix)
    if stated and not tag.is_unsure("python"):
        return target
    return pythons.assume_python(target, target.python.version)


def _add_packages(target: Target, tag: FamilyTag) -> Target:
    main, torch = tag.get("main"), tag.get("torch")
    if "pins-from" in tag.facts:
        pinned = tag.release and as_of(table("image-pins")[main], tag.release)
        torch = pinned or f"2+{UNKNOWN_RELEASE}"
    if torch:
        own = tag.get("torch-cuda")
        brings = [each.soname for each in cuda.toolkit_libraries(Version(own))] if own else []
        backend = "rocm" if target.rocm else "cuda"
        target = preinstall_torch(target, Version(torch), backend, _ORIGIN, brings=brings)
    if main:
        target = preinstall(target, main, tag.release or _ANY_RELEASE)
    for name in tag.get("packages").split():
        target = preinstall(target, name, _ANY_RELEASE)
    return target

"""The releases of Linux distributions, as data/distros.toml gives them."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from packaging.version import Version

from pinguard.data import table
from pinguard.model.target import Distro, Target
from pinguard.targets.described.releases import UncoveredError, as_of

_NAME_AND_RELEASE = re.compile(r"([a-z-]*[a-z])[-: ]?(\d{1,4}(?:\.\d{1,8}){0,3})", re.ASCII)


class DistroRelease(NamedTuple):
    distro: Distro | None
    facts: Mapping[str, Any]

    def __str__(self) -> str:
        return f"{self.distro.name} {self.distro.release}" if self.distro else "this system"

    def sonames(self, key: str) -> list[str]:
        return str(self.facts.get(key, "")).split()


def find_release(name: str, number: str) -> DistroRelease | None:
    """`name` is an ID of os-release, or one of its aliases. `number` may name a point release."""
    distros = table("distros")
    canonical = distros["aliases"].get(name, name)
    releases = distros["release"].get(canonical, {})
    parts = number.split(".")
    key = next((k for k in (".".join(parts[:2]), parts[0]) if k in releases), None)
    facts = releases.get(key)
    if facts is None and canonical == "alpine" and re.fullmatch(r"3\.\d+(\.\d+)?", number):
        key, facts = ".".join(parts[:2]), as_of(releases, Version(number))
    if key is None or facts is None:
        return None
    return DistroRelease(Distro(name, key, distros["installer"].get(canonical)), facts)


def parse_release(text: str) -> DistroRelease:
    """From `ubuntu24.04`, `ubi9`, `alpine3.22` or `bookworm`."""
    for name, releases in table("distros")["release"].items():
        for number, facts in releases.items():
            if facts.get("codename") == text and (release := find_release(name, number)):
                return release
    match = _NAME_AND_RELEASE.fullmatch(text)
    if match and (release := find_release(match[1], match[2])):
        return release
    raise UncoveredError(f"{text} is no distribution that the catalogue knows{_choices(text)}")


def release_of(target: Target) -> DistroRelease:
    """`facts` is empty for a distribution that the tables do not know."""
    known = target.distro and find_release(target.distro.name, target.distro.release)
    return known or DistroRelease(target.distro, {})


def unknown_release() -> DistroRelease:
    return DistroRelease(None, table("distros")["unknown"])


def default_python(name: str, number: str) -> str | None:
    """The release of a distribution's python3."""
    release = find_release(name, number)
    return release.facts["python"] if release else None


def _choices(text: str) -> str:
    distros = table("distros")
    name = text.rstrip("0123456789.")
    releases = distros["release"].get(distros["aliases"].get(name, name))
    return f" (it has {name} {', '.join(releases)})" if releases else ""

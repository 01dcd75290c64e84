"""The libraries in Debian's packages. Ubuntu's are inferred from the nearest Debian suites."""

import fnmatch
import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from pinguard.data import shipped, table
from pinguard.model.sonames import gpu_vendor
from pinguard.model.target import Target
from pinguard.targets.described.distros import DistroRelease, release_of
from pinguard.targets.described.files import add_libraries, add_unsure, family, installer_of


def add_base(target: Target, base: str) -> Target:
    """Add a set of packages from data/debian-bases.toml, if the target uses apt."""
    if installer_of(target) != "apt":
        return target
    bases = table("debian-bases")
    suites = _suites(release_of(target))
    lists = [{*bases[suite]["minbase"].split(), *bases[suite][base].split()} for suite in suites]
    return add_from_suites(target, lists)


def brought_by(target: Target, name: str, *, recommends: bool) -> list[set[str]]:
    """For each suite, the sonames that a package and its dependencies add. Empty if unknown."""
    suites = [suite for suite in _suites(release_of(target)) if _row(suite, name)]
    if suites:
        return [_closure(suite, name, recommends=recommends) for suite in suites]
    # It must come from another archive. The empty set makes each of its libraries unsure.
    others = [suite for suite in table("debian-bases") if _row(suite, name)]
    lists = [_closure(suite, name, recommends=recommends) for suite in others]
    return [*lists, set()] if lists else []


def add_from_suites(target: Target, lists: Sequence[set[str]], package: str = "") -> Target:
    """Add the sonames that are in every list, and the others as unsure."""
    release = release_of(target)
    sure, named = set.intersection(*lists), set.union(*lists)
    # A soname's number is only certain if the suites before and after the release agree on it.
    bracketed = len(lists) == len(release.facts.get("suites", ())) and "older" not in release.facts
    unsure = named - sure if bracketed else named
    known = _known_sonames(release)
    usual = {name: number for name in named if (number := known.get(family(name)))}
    sure = sure.difference(usual) | {_numbered(*pair, lists, package) for pair in usual.items()}
    # An unsure GPU library matches any number, and would hide a wheel for the wrong toolkit.
    unsure = {name for name in unsure if name not in usual and not gpu_vendor(name)}
    target = add_libraries(target, sure)
    return add_unsure(target, unsure, f"whether {release} has it under this number is not known")


def package_with(target: Target, soname: str) -> str | None:
    """The package that has exactly this soname on the target's release."""
    release = release_of(target)
    suites = _suites(release)
    owners = [_owner(suite, soname) for suite in suites]
    known = _known_sonames(release).get(family(soname))
    if known == soname:
        return next(filter(None, owners), None)
    return owners[0] if all(owners) and known is None else None


def dependencies(target: Target, name: str) -> frozenset[str]:
    """The package itself, and those that it cannot be installed without."""
    lists = (_needed(suite, name, recommends=False) for suite in _suites(release_of(target)))
    return frozenset.intersection(*lists)


def own_sonames(target: Target, pattern: str) -> set[str]:
    """The sonames in the packages that a name or glob matches, without their dependencies'."""
    _, lines = _table()
    start = re.split(r"[*?[]", pattern)[0]
    near = lines[bisect_left(lines, start) : bisect_left(lines, f"{start}~")]
    names = fnmatch.filter((line.partition("\t")[0] for line in near), pattern)
    rows = (_row(suite, name) for suite in _suites(release_of(target)) for name in names)
    return {soname for row in rows if row for soname in row.sonames.split()}


def _numbered(soname: str, usual: str, lists: Sequence[set[str]], package: str) -> str:
    """Choose between Debian's soname and `usual`, which is the target's own for that library."""
    if soname == usual or any({soname, usual} <= names for names in lists):
        return soname
    if not package:
        return usual
    # It was asked for by name, or Debian packs it beside the usual one, as with libtinfo5.
    owners = ((_owner(suite, soname), _owner(suite, usual)) for suite in table("debian-bases"))
    return soname if any(own and (own == package or other) for own, other in owners) else usual


def _suites(release: DistroRelease) -> Sequence[str]:
    return list(release.facts.get("suites") or table("debian-bases"))


def _known_sonames(release: DistroRelease) -> dict[str, str]:
    """By family, the sonames whose number on this release is known."""
    shared = table("distros")["numbers"].get(release.distro.name if release.distro else "", "")
    names = release.sonames("libraries") + release.sonames("numbers") + shared.split()
    return {family(name): name for name in names}


class _PackageRow(NamedTuple):
    name: str
    suites: str
    """One digit a suite: its position in the table's first line."""
    sonames: str
    depends: str
    recommends: str


def _closure(suite: str, name: str, *, recommends: bool) -> set[str]:
    """The sonames of a package and of all that it brings along."""
    rows = (_row(suite, each) for each in _needed(suite, name, recommends=recommends))
    return {soname for row in rows if row for soname in row.sonames.split()}


@cache
def _needed(suite: str, name: str, *, recommends: bool) -> frozenset[str]:
    found, pending = {name}, [name]
    while pending:
        if row := _row(suite, pending.pop()):
            new = {*row.depends.split(), *(row.recommends.split() if recommends else ())} - found
            found |= new
            pending += new
    return frozenset(found)


@cache
def _owner(suite: str, soname: str) -> str | None:
    digits, lines = _table()
    rows = (_PackageRow(*line.split("\t")) for line in lines if soname in line)
    names = (r.name for r in rows if digits[suite] in r.suites and soname in r.sonames.split())
    return min(names, key=lambda name: (len(name), name), default=None)


@cache
def _row(suite: str, name: str) -> _PackageRow | None:
    # The lines are sorted, so only the few that are asked for need to be split.
    digits, lines = _table()
    named = lines[bisect_left(lines, f"{name}\t") : bisect_left(lines, f"{name}\n")]
    rows = (_PackageRow(*line.split("\t")) for line in named)
    return next((row for row in rows if digits[suite] in row.suites), None)


@cache
def _table() -> tuple[dict[str, str], list[str]]:
    """As scripts/generate-debian-tables writes it."""
    import gzip  # Here, because most runs never open this table.

    head, *lines = gzip.decompress(shipped("debian-packages.txt.gz")).decode().splitlines()
    return {suite: str(position) for position, suite in enumerate(head.split())}, lines

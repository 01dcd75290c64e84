"""The libraries that Debian's packages bring, which also stand for Ubuntu's."""

from collections.abc import Sequence

from pinguard.data import table
from pinguard.model.sonames import gpu_vendor
from pinguard.model.target import Target
from pinguard.targets.described.distros import Release, library_folder, release_of
from pinguard.targets.described.files import add_libraries, add_unsure, family
from pinguard.targets.os_packages.index import closure, is_known, owner


def add_base(target: Target, base: str) -> Target:
    """One of the sets of packages in data/debian-bases.toml."""
    bases = table("debian-bases")
    suites = _suites(release_of(target))
    lists = [{*bases[suite]["minbase"].split(), *bases[suite][base].split()} for suite in suites]
    return add_from_suites(target, lists)


def brought_by(target: Target, name: str, *, recommends: bool) -> list[set[str]]:
    """The sonames that a package and its dependencies add, by each suite that has a say.

    The list is empty for a package that is not known.
    """
    suites = [suite for suite in _suites(release_of(target)) if is_known(suite, name)]
    if suites:
        return [closure(suite, name, recommends=recommends) for suite in suites]
    # Its release has no such package, so it comes from elsewhere: nothing about it is sure.
    others = [suite for suite in table("debian-bases") if is_known(suite, name)]
    lists = [closure(suite, name, recommends=recommends) for suite in others]
    return [*lists, set()] if lists else []


def add_from_suites(target: Target, lists: Sequence[set[str]], package: str = "") -> Target:
    """What all the lists have is there. The rest may be, and under any number."""
    release = release_of(target)
    sure, named = set.intersection(*lists), set.union(*lists)
    # Only between two suites that agree is a number known not to have been another.
    bracketed = len(lists) == len(release.facts.get("suites", ())) and "older" not in release.facts
    unsure = named - sure if bracketed else named
    settled = _settled(release)
    usual = {name: number for name in named if (number := settled.get(family(name)))}
    sure = sure.difference(usual) | {_numbered(*pair, lists, package) for pair in usual.items()}
    # Debian's own copies of GPU libraries must not excuse a wheel for another toolkit.
    unsure = {name for name in unsure if name not in usual and not gpu_vendor(name)}
    target = add_libraries(target, library_folder(target), sure)
    return add_unsure(target, unsure, f"whether {release} has it under this number is not known")


def package_with(target: Target, soname: str) -> str | None:
    """The package that has this very soname on the target's release."""
    release = release_of(target)
    suites = _suites(release)
    owners = [owner(suite, soname) for suite in suites]
    settled = _settled(release).get(family(soname))
    if settled == soname:
        return next(filter(None, owners), None)
    return owners[0] if all(owners) and settled is None else None


def _numbered(soname: str, usual: str, lists: Sequence[set[str]], package: str) -> str:
    """A library of Debian's under the name that it has on a release whose number is `usual`."""
    if soname == usual or any({soname, usual} <= names for names in lists):
        return soname
    if not package:
        return usual
    # It was asked for by name, or Debian packs it beside the usual one, as with libtinfo5.
    owners = ((owner(suite, soname), owner(suite, usual)) for suite in table("debian-bases"))
    return soname if any(own and (own == package or other) for own, other in owners) else usual


def _suites(release: Release) -> Sequence[str]:
    suites: Sequence[str] = release.facts.get("suites") or list(table("debian-bases"))
    return suites


def _settled(release: Release) -> dict[str, str]:
    """By family, the sonames whose number on this release is known."""
    shared = table("distros")["numbers"].get(release.distro.name if release.distro else "", "")
    names = release.sonames("libraries") + release.sonames("numbers") + shared.split()
    return {family(name): name for name in names}

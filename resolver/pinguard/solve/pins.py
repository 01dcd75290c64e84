"""From failures to excluded releases, and from those to the `!=` and `<` lines of a file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import permutations, takewhile
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.finding import Finding, FixKind
from pinguard.model.report import Move, Pin
from pinguard.solve.install import DryRun, Installation
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.solve.solver import Solution

Versions = Mapping[NormalizedName, Version]


class Exclusion(NamedTuple):
    """A release, or a pair of releases, that was read and must not be installed."""

    release: Release
    reason: str
    finding: Finding | None = None
    beside: Release | None = None
    """It fails only together with this one."""
    same_step: bool = False
    """One step installs both, so the resolver may move either."""
    pinned_by: tuple[Release, ...] = ()
    """The user's own requirements that pin it with `==`."""
    and_newer: bool = False
    """Bisection found that the cause begins with this release."""


def release_of(solution: Solution, name: NormalizedName) -> Release:
    return Release(name, solution.installation.choices[name].version)


def exclude(
    solution: Solution, name: NormalizedName, reason: str, finding: Finding | None = None
) -> Exclusion:
    graph = solution.result.graph
    release = release_of(solution, name)
    # A parent's `==` may well allow another local build of the same release.
    parents = () if release.version.local else graph.pinned_by(name)
    parents_pinning = (release_of(solution, each) for each in parents if each in graph.lines)
    return Exclusion(release, reason, finding, pinned_by=tuple(parents_pinning))


def exclusion_for(finding: Finding, solution: Solution, *, move_partner: bool = False) -> Exclusion:
    assert finding.package
    choices = solution.installation.choices
    reason = finding.summary or finding.message
    other = finding.partner or finding.culprit
    if other is None or other not in choices:
        return exclude(solution, finding.package, reason, finding)
    if finding.mend is FixKind.PARTNER:
        return exclude(solution, other, reason, finding)
    moved, kept = (other, finding.package) if move_partner else (finding.package, other)
    return Exclusion(
        release_of(solution, moved),
        f"{release_of(solution, finding.package)} {reason}",
        finding,
        beside=release_of(solution, kept),
        same_step=choices[moved].step is choices[kept].step,
    )


def restrictions_for(
    exclusions: Sequence[Exclusion],
    start: Solution,
    *,
    allow_major: bool,
    given: Iterable[Pin] = (),
) -> Restrictions:
    """Ban the excluded releases and pairs, and limit how far each package moves from `start`."""
    pairs = [(each.beside, each.release) for each in exclusions if each.beside and each.same_step]
    banned = frozenset(each.release for each in exclusions if not (each.beside and each.same_step))
    caps = (_cap(each) for each in exclusions if each.and_newer)
    # An early step may install a far older release than the last, and must stay free to.
    releases = Counter(release.name for release in start.installation.history)
    limited = (name for name in limited_names(exclusions, start) if releases[name] == 1)
    start_versions = {name: start.installation.versions[name] for name in limited}
    specifiers = under([*given, *caps]).specifiers
    return Restrictions(specifiers, banned, tuple(pairs), start_versions, allow_major)


def limited_names(exclusions: Sequence[Exclusion], start: Solution) -> set[NormalizedName]:
    """What may not go far back: what the user asked for, what is excluded, and its free parents."""
    capped = {each.release.name for each in exclusions if each.and_newer}
    moved = {each.release.name for each in exclusions} - capped
    moved.update(each.beside.name for each in exclusions if each.beside and each.same_step)
    graph = start.result.graph
    parents = {name for name in graph.dependents(moved) if not graph.pinned_by(name)}
    return start.installation.versions.keys() & {*graph.lines, *moved, *parents} - capped


def pins_for(
    exclusions: Sequence[Exclusion], installation: Installation, dry_run: DryRun
) -> list[Pin]:
    chosen = installation.versions
    excluded: dict[NormalizedName, dict[Version, str]] = defaultdict(dict)
    failing = set()
    # Prefer the reason for which a release fails by itself to that of a pair.
    for exclusion in sorted(exclusions, key=lambda exclusion: exclusion.beside is not None):
        for release, reason in _excluded_releases(exclusion, chosen):
            excluded[release.name].setdefault(release.version, reason)
            if exclusion.finding:
                failing.add(release)
    pins = [_cap(each) for each in exclusions if each.and_newer]
    for name, reasons in excluded.items():
        pins += [Pin(name, f"!={version}", reason) for version, reason in reasons.items()]
        newest = takewhile(reasons.__contains__, dry_run.offered(name, installation))
        # If the newest two or more releases all fail, later ones will too: cap them.
        run = [version for version in newest if Release(name, version) in failing]
        # `<` takes no local part, and naming a pre-release in it would let all pre-releases in.
        if len(run) > 1 and not run[-1].is_prerelease:
            pins.append(Pin(name, f"<{run[-1].public}", f"from {run[-1]} on: {reasons[run[-1]]}"))
    installed = {name: Release(name, chosen[name]) for name in excluded if name in chosen}
    return tidy(p for p in pins if p.name not in installed or not excludes(p, installed[p.name]))


def _cap(exclusion: Exclusion) -> Pin:
    name, version = exclusion.release
    # `<3` keeps out 3.0.0rc1 too. Naming a pre-release would let all pre-releases in.
    bound = version.base_version if version.is_prerelease else version.public
    return Pin(name, "<" + re.sub(r"(\.0)+$", "", bound), exclusion.reason)


def _excluded_releases(exclusion: Exclusion, chosen: Versions) -> Iterator[tuple[Release, str]]:
    if exclusion.and_newer:
        return
    if exclusion.beside is None:
        yield exclusion.release, exclusion.reason
        for parent in exclusion.pinned_by:
            yield parent, f"pins {exclusion.release}, which {exclusion.reason}"
        return
    # A constraint cannot name a pair, so it names the side that was moved.
    for side, other in permutations((exclusion.release, exclusion.beside)):
        passed_over = side.name in chosen and side.version > chosen[side.name]
        if passed_over or chosen.get(other.name) == other.version:
            yield side, exclusion.reason


def excludes(pin: Pin, release: Release) -> bool:
    specifier = SpecifierSet(pin.specifier)
    return pin.name == release.name and not specifier.contains(release.version, prereleases=True)


def is_cap(pin: Pin) -> bool:
    return pin.specifier.startswith("<")


def covers(pin: Pin, other: Pin) -> bool:
    """It excludes all that the other does."""
    if pin.name != other.name or not is_cap(pin):
        return str(pin) == str(other)
    return _version(pin) <= _version(other)


def tidy(pins: Iterable[Pin], old: Iterable[Pin] = ()) -> list[Pin]:
    """Sorted, with none that another covers. An old line keeps its reason, and so its bytes."""
    kept = {str(pin): pin for pin in old}
    result: list[Pin] = []
    for pin in sorted(pins, key=lambda pin: (pin.name, _version(pin), not is_cap(pin))):
        if not (result and covers(result[-1], pin)):
            result.append(kept.get(str(pin), pin))
    return result


def _version(pin: Pin) -> Version:
    return Version(pin.specifier.lstrip("!=<").removesuffix(".*"))


def under(pins: Iterable[Pin]) -> Restrictions:
    specifiers: dict[NormalizedName, SpecifierSet] = defaultdict(SpecifierSet)
    for pin in pins:
        specifiers[pin.name] &= pin.specifier
    return Restrictions(dict(specifiers))


def moves_between(before: Versions, after: Versions) -> tuple[Move, ...]:
    moves = (Move(name, before.get(name), after.get(name)) for name in sorted({*before, *after}))
    return tuple(move for move in moves if move.before != move.after)

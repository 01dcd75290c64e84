"""From failures to excluded releases, and from those to the `!=` and `<` lines of a file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import permutations, takewhile
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.build import RequirementLine
from pinguard.model.finding import Finding, FixKind
from pinguard.model.remedy import Advice, ChangeLine, Remedy
from pinguard.model.report import Move, Pin
from pinguard.solve.install import DryRun, Installation
from pinguard.solve.restrictions import MAX_WALK, Release, Restrictions
from pinguard.solve.solver import Solution
from pinguard.verdict.dependencies import is_fixed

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
    exclusions: Iterable[Exclusion], start: Solution, *, allow_major: bool
) -> Restrictions:
    """Ban the excluded releases and pairs, and limit how far each package moves from `start`."""
    banned, pairs, moved = set(), [], set()
    for exclusion in exclusions:
        moved.add(exclusion.release.name)
        if exclusion.beside and exclusion.same_step:
            pairs.append((exclusion.beside, exclusion.release))
            moved.add(exclusion.beside.name)
        else:
            banned.add(exclusion.release)
    graph, versions = start.result.graph, start.installation.versions
    parents = {name for name in graph.dependents(moved) if not graph.pinned_by(name)}
    limited = versions.keys() & {*graph.lines, *moved, *parents}
    start_versions = {name: versions[name] for name in limited}
    return Restrictions({}, frozenset(banned), tuple(pairs), start_versions, allow_major)


def pins_for(
    exclusions: Iterable[Exclusion], installation: Installation, dry_run: DryRun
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
    pins = []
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


def _excluded_releases(exclusion: Exclusion, chosen: Versions) -> Iterator[tuple[Release, str]]:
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


def can_move(name: NormalizedName, failure: Finding, solution: Solution) -> bool:
    line = _pinning_line(name, solution)
    # `==2.8.0` leaves the choice between +cu126 and +cu130.
    free = line is None or (solution.installation.choices[name].version.local and not line.locked)
    return bool(free) and _is_replaceable(name, failure, solution)


def is_pinned_by_user(release: Release, solution: Solution) -> bool:
    """By an `==`, URL or lock of the user's, in any step."""
    if solution.installation.versions.get(release.name) == release.version:
        return _pinning_line(release.name, solution) is not None
    return any(_pins(line, release) for line in _lines(solution))


def manual_remedies(failure: Finding, solution: Solution, *, other_majors: bool) -> list[Remedy]:
    """For a failure that no pin fixes."""
    sides = [failure.partner]
    if failure.mend is not FixKind.PARTNER:
        sides.insert(0, failure.package)
    movable = (name for name in sides if name and _is_replaceable(name, failure, solution))
    lines = {name: _pinning_line(name, solution) for name in movable}
    remedies: list[Remedy] = [ChangeLine(line) for line in lines.values() if line]
    if free := " or ".join(name for name, line in lines.items() if not line):
        reach = " in this major version (see --allow-major)" if other_majors else ""
        advice = f"no allowed release of {free} passes, up to {MAX_WALK} back{reach}"
        remedies.insert(0, Advice(advice))
    return list(dict.fromkeys(remedies))


def _is_replaceable(name: NormalizedName, failure: Finding, solution: Solution) -> bool:
    """A package of the image is replaced only if it has no local version and fails by itself."""
    choice = solution.installation.choices.get(name)
    if choice is None or choice.artifact:
        return choice is not None
    return not (choice.version.local or failure.partner or failure.culprit)


def _pinning_line(name: NormalizedName, solution: Solution) -> RequirementLine | None:
    """The user's `==`, URL or lock that pins this release."""
    releases = [release_of(solution, n) for n in (name, *solution.result.graph.pinned_by(name))]
    return next((line for line in _lines(solution) if any(_pins(line, r) for r in releases)), None)


def _lines(solution: Solution) -> list[RequirementLine]:
    return [*reversed(solution.installation.lines), *solution.installation.constraints]


def _pins(line: RequirementLine, release: Release) -> bool:
    return is_fixed(line.requirement) and release.meets(line.requirement)

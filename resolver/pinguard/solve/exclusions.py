"""A release, or a pair of releases, that was read and must not be installed."""

from collections.abc import Iterable
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.finding import Finding, FixKind
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.solve.solver import Solution


class Exclusion(NamedTuple):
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
    start_versions = {
        name: versions[name] for name in versions.keys() & {*graph.lines, *moved, *parents}
    }
    return Restrictions({}, frozenset(banned), tuple(pairs), start_versions, allow_major)

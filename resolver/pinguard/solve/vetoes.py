"""A release, or a pair of releases, that was read and must not be installed."""

from collections.abc import Iterable
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.finding import Finding, FixKind
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.solve.solver import Solution


class Veto(NamedTuple):
    release: Release
    reason: str
    finding: Finding | None = None
    beside: Release | None = None
    """It fails only together with this one."""
    negotiable: bool = False
    """One step installs both, so the resolver may move either."""
    lockstep: tuple[Release, ...] = ()
    """The user's own requirements that pin it with `==`."""


def release_of(solution: Solution, name: NormalizedName) -> Release:
    return Release(name, solution.installation.choices[name].version)


def veto_of(
    solution: Solution, name: NormalizedName, reason: str, finding: Finding | None = None
) -> Veto:
    graph = solution.outcome.graph
    release = release_of(solution, name)
    # A parent's `==` may well allow another local build of the same release.
    parents = () if release.version.local else graph.lockstep(name)
    holders = (release_of(solution, each) for each in parents if each in graph.demands)
    return Veto(release, reason, finding, lockstep=tuple(holders))


def veto_for(finding: Finding, solution: Solution, *, move_partner: bool = False) -> Veto:
    assert finding.package
    choices = solution.installation.choices
    reason = finding.summary or finding.message
    other = finding.partner or finding.culprit
    if other is None or other not in choices:
        return veto_of(solution, finding.package, reason, finding)
    if finding.mend is FixKind.PARTNER:
        return veto_of(solution, other, reason, finding)
    moved, kept = (other, finding.package) if move_partner else (finding.package, other)
    return Veto(
        release_of(solution, moved),
        f"{release_of(solution, finding.package)} {reason}",
        finding,
        beside=release_of(solution, kept),
        negotiable=choices[moved].step is choices[kept].step,
    )


def restrictions_for(vetoes: Iterable[Veto], start: Solution, *, allow_major: bool) -> Restrictions:
    """No vetoed release or pair; and nothing that is moved by choice strays far from `start`."""
    banned, pairs, moved = set(), [], set()
    for veto in vetoes:
        moved.add(veto.release.name)
        if veto.beside and veto.negotiable:
            pairs.append((veto.beside, veto.release))
            moved.add(veto.beside.name)
        else:
            banned.add(veto.release)
    graph, versions = start.outcome.graph, start.installation.versions
    parents = {name for name in graph.dependents(moved) if not graph.lockstep(name)}
    anchors = {
        name: versions[name] for name in versions.keys() & {*graph.demands, *moved, *parents}
    }
    return Restrictions({}, frozenset(banned), tuple(pairs), anchors, allow_major)

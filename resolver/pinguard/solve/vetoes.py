"""A release, or a pair of releases, that was read and must not be installed."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.utils import NormalizedName

from pinguard.model.finding import Finding, Mend
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.solve.solver import Solution


@dataclass(frozen=True)
class Veto:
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
    holders = (release_of(solution, each) for each in graph.lockstep(name) if each in graph.demands)
    return Veto(release_of(solution, name), reason, finding, lockstep=tuple(holders))


def veto_for(finding: Finding, solution: Solution, *, move_partner: bool = False) -> Veto:
    assert finding.package
    choices = solution.installation.choices
    reason = finding.summary or finding.message
    other = finding.partner or finding.culprit
    if other is None or other not in choices:
        return veto_of(solution, finding.package, reason, finding)
    if finding.mend is Mend.PARTNER:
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
    """No vetoed release or pair; and neither those nor the user's own stray far from `start`."""
    banned, pairs = set(), []
    anchored = set(start.outcome.graph.demands)
    for veto in vetoes:
        anchored.add(veto.release.name)
        if veto.beside and veto.negotiable:
            pairs.append((veto.beside, veto.release))
            anchored.add(veto.beside.name)
        else:
            banned.add(veto.release)
    anchors = {n: d.metadata for n, d in start.outcome.distributions.items() if n in anchored}
    return Restrictions({}, frozenset(banned), tuple(pairs), anchors, allow_major)

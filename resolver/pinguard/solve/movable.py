"""Which packages a pin can move, and which of the user's lines holds the others."""

from collections.abc import Container

from packaging.utils import NormalizedName

from pinguard.model.build import RequirementLine
from pinguard.model.finding import Finding, FixKind
from pinguard.solve.failures import is_about_provider
from pinguard.solve.pins import release_of
from pinguard.solve.restrictions import Release
from pinguard.solve.solver import Solution
from pinguard.verdict.dependencies import is_fixed


def _is_free(name: NormalizedName, solution: Solution) -> bool:
    line = pinning_line(name, solution)
    # `==2.8.0` leaves the choice between +cu126 and +cu130.
    free = line is None or (solution.installation.choices[name].version.local and not line.locked)
    return bool(free)


def is_pinned_by_user(release: Release, solution: Solution) -> bool:
    """By an `==`, URL or lock of the user's, in any step."""
    if solution.installation.versions.get(release.name) == release.version:
        return pinning_line(release.name, solution) is not None
    return any(_pins(line, release) for line in _lines(solution))


def sides(
    failure: Finding, solution: Solution, own: Container[NormalizedName] = ()
) -> list[NormalizedName]:
    """The packages of which another release could fix it. The user installed those in `own`."""
    only_partner = failure.mend is FixKind.PARTNER and not is_about_provider(failure)
    names = [None if only_partner else failure.package, failure.partner or failure.culprit]
    is_pair = bool(failure.partner or failure.culprit)
    return [n for n in names if n and _is_replaceable(n, solution, is_pair and n not in own)]


def movable_sides(failure: Finding, solution: Solution) -> list[NormalizedName]:
    return [name for name in sides(failure, solution) if _is_free(name, solution)]


def _is_replaceable(name: NormalizedName, solution: Solution, is_pair: bool) -> bool:
    """A package of the image is replaced only if it has no local version and fails by itself."""
    choice = solution.installation.choices.get(name)
    if choice is None or choice.artifact:
        return choice is not None
    return not (choice.version.local or is_pair)


def pinning_line(name: NormalizedName, solution: Solution) -> RequirementLine | None:
    """The user's `==`, URL or lock that pins this release."""
    releases = [release_of(solution, n) for n in (name, *solution.result.graph.pinned_by(name))]
    return next((line for line in _lines(solution) if any(_pins(line, r) for r in releases)), None)


def _lines(solution: Solution) -> list[RequirementLine]:
    return [*reversed(solution.installation.lines), *solution.installation.constraints]


def _pins(line: RequirementLine, release: Release) -> bool:
    return release.meets(line.requirement) and is_fixed(line.requirement)

"""The user's own `==`, URLs and locks, which no constraint can move."""

from packaging.utils import NormalizedName

from pinguard.model.build import RequirementLine
from pinguard.model.finding import Finding, FixKind
from pinguard.model.remedy import Advice, ChangeLine, Remedy
from pinguard.solve.restrictions import MAX_WALK, Release
from pinguard.solve.solver import Solution
from pinguard.verdict.dependencies import is_fixed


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
    lines = {
        n: _pinning_line(n, solution) for n in sides if n and _is_replaceable(n, failure, solution)
    }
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
    """The user's `==`, URL or lock that fixes this release."""
    choices = solution.installation.choices
    releases = [
        Release(n, choices[n].version) for n in (name, *solution.result.graph.pinned_by(name))
    ]
    return next((line for line in _lines(solution) if any(_pins(line, r) for r in releases)), None)


def _lines(solution: Solution) -> list[RequirementLine]:
    return [*reversed(solution.installation.lines), *solution.installation.constraints]


def _pins(line: RequirementLine, release: Release) -> bool:
    return is_fixed(line.requirement) and release.meets(line.requirement)

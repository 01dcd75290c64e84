"""What keeps a failing release in place, and which line the user would have to change."""

from packaging.utils import NormalizedName

from pinguard.model.build import RequirementLine
from pinguard.model.finding import Finding, FixKind
from pinguard.solve.graph import is_fixed
from pinguard.solve.restrictions import MAX_WALK, Release
from pinguard.solve.solver import Solution


def is_free(name: NormalizedName, failure: Finding, solution: Solution) -> bool:
    hold = _hold(name, solution)
    # `==2.8.0` leaves the choice between +cu126 and +cu130.
    leeway = hold is None or (solution.installation.choices[name].version.local and not hold.locked)
    return bool(leeway) and _is_replaceable(name, failure, solution)


def is_insisted_on(release: Release, solution: Solution) -> bool:
    """By an `==`, URL or lock of the user's, in any step."""
    if solution.installation.versions.get(release.name) == release.version:
        return _hold(release.name, solution) is not None
    return any(_fixes(line, release) for line in _lines(solution))


def why_stuck(failure: Finding, solution: Solution, *, other_majors: bool) -> str | None:
    sides = [failure.partner]
    if failure.mend is not FixKind.PARTNER:
        sides.insert(0, failure.package)
    holds = {n: _hold(n, solution) for n in sides if n and _is_replaceable(n, failure, solution)}
    hints = [_change(hold) for hold in holds.values() if hold]
    if free := " or ".join(name for name, hold in holds.items() if not hold):
        reach = " in this major version (see --allow-major)" if other_majors else ""
        hints.insert(0, f"no allowed release of {free} passes, up to {MAX_WALK} back{reach}")
    return "; or ".join(dict.fromkeys(hints)) or None


def _is_replaceable(name: NormalizedName, failure: Finding, solution: Solution) -> bool:
    """What came with the target is replaced only if it is a stock release and fails by itself."""
    choice = solution.installation.choices.get(name)
    if choice is None or choice.artifact:
        return choice is not None
    return not (choice.version.local or failure.partner or failure.culprit)


def _hold(name: NormalizedName, solution: Solution) -> RequirementLine | None:
    """The user's `==`, URL or lock that fixes this release."""
    choices = solution.installation.choices
    held = [Release(n, choices[n].version) for n in (name, *solution.outcome.graph.lockstep(name))]
    return next((line for line in _lines(solution) if any(_fixes(line, r) for r in held)), None)


def _lines(solution: Solution) -> list[RequirementLine]:
    return [*reversed(solution.installation.demands), *solution.installation.constraints]


def _fixes(demand: RequirementLine, release: Release) -> bool:
    return is_fixed(demand.requirement) and release.meets(demand.requirement)


def _change(demand: RequirementLine) -> str:
    wanted = demand.requirement
    where = f" at {demand.source}" if demand.source else ""
    if demand.locked:
        return f"lock another release of {wanted.name}{where}"
    if wanted.url:
        return f"name another file for {wanted.name}{where}"
    return f"change {wanted.name}{wanted.specifier}{where}"

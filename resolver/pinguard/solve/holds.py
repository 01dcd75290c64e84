"""What keeps a failing release in place, and which line the user would have to change."""

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.build import Demand
from pinguard.model.finding import Finding, Mend
from pinguard.solve.graph import is_fixed
from pinguard.solve.restrictions import MAX_WALK
from pinguard.solve.solver import Solution


def is_free(name: NormalizedName, failure: Finding, solution: Solution) -> bool:
    hold = _hold(name, solution)
    # `==2.8.0` leaves the choice between +cu126 and +cu130.
    leeway = hold is None or (solution.installation.choices[name].version.local and not hold.locked)
    return bool(leeway) and _is_replaceable(name, failure, solution)


def why_stuck(failure: Finding, solution: Solution, *, other_majors: bool) -> str | None:
    sides = [failure.partner]
    if failure.mend is not Mend.PARTNER:
        sides.insert(0, failure.package)
    holds = {n: _hold(n, solution) for n in sides if n and _is_replaceable(n, failure, solution)}
    hints = [_change(hold) for hold in holds.values() if hold]
    if free := " or ".join(name for name, hold in holds.items() if not hold):
        reach = " of this major version (see --allow-major)" if other_majors else ""
        hints.insert(0, f"no allowed release of {free} passes among the last {MAX_WALK}{reach}")
    return "; or ".join(dict.fromkeys(hints)) or None


def _is_replaceable(name: NormalizedName, failure: Finding, solution: Solution) -> bool:
    """What came with the target is replaced only if it is a stock release and fails by itself."""
    choice = solution.installation.choices.get(name)
    if choice is None or choice.artifact:
        return choice is not None
    return not (choice.version.local or failure.partner or failure.culprit)


def _hold(name: NormalizedName, solution: Solution) -> Demand | None:
    """The user's `==`, URL or lock that fixes this release."""
    installation = solution.installation
    held = {name, *solution.outcome.graph.lockstep(name)}
    for demand in (*reversed(installation.demands), *installation.constraints):
        wanted = demand.requirement
        fixed = canonicalize_name(wanted.name)
        if fixed in held and is_fixed(wanted):
            version = installation.choices[fixed].version
            if wanted.specifier.contains(version, prereleases=True):
                return demand
    return None


def _change(demand: Demand) -> str:
    wanted = demand.requirement
    where = f" at {demand.source}" if demand.source else ""
    if demand.locked:
        return f"lock another release of {wanted.name}{where}"
    if wanted.url:
        return f"name another file for {wanted.name}{where}"
    return f"change {wanted.name}{wanted.specifier}{where}"

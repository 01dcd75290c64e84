"""From the pins that a file has to those that it should have."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.utils import NormalizedName

from pinguard.model.finding import Finding
from pinguard.model.remedy import Remedy
from pinguard.model.report import Pin
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.lifting import PinReview
from pinguard.solve.pin_search import PinSearch
from pinguard.solve.pins import excludes, pins_for, tidy, under
from pinguard.solve.probe import ReleaseProbe
from pinguard.solve.solver import Solution, Solver
from pinguard.solve.user_pins import is_pinned_by_user


@dataclass(frozen=True)
class Pinning:
    pins: tuple[Pin, ...]
    lifted: tuple[Pin, ...]
    solution: Solution
    """What an installer gets under `pins`; or, if they leave it nothing, the set that fails."""
    avoided: tuple[Finding, ...]
    remedies: Mapping[NormalizedName, Sequence[Remedy]]


def repin(solver: Solver, start: Solution, old: Sequence[Pin], *, allow_major: bool) -> Pinning:
    search = PinSearch(solver, start, allow_major=allow_major)
    pinned = search.run()
    probe = ReleaseProbe(solver, pinned)
    below = list(probe.exclude_older())
    new = [*pinned.pins, *pins_for(below, pinned.solution.installation, solver.dry_run)]
    revision = PinReview(probe, pinned.solution, old).revise(new)
    pins, solution = _installable(solver, revision.pins, old, pinned.solution)
    overruled = [
        replace(pin, reason="the requirements insist on a release that it bars")
        for pin in revision.pins
        if pin not in pins and pin in old
    ]
    exclusions, remedies = [*pinned.exclusions, *below], search.remedies
    if solution.installation.versions != pinned.solution.installation.versions:
        # An old pin that stays leads to other releases, which may need pins of their own.
        search = PinSearch(solver, solution, allow_major=allow_major, given=pins)
        pinned = search.run()
        pins, solution = tidy([*pins, *pinned.pins], old), pinned.solution
        exclusions, remedies = [*exclusions, *pinned.exclusions], {**remedies, **search.remedies}
    standing = set(map(str, pins))
    return Pinning(
        tuple(pins),
        tuple(pin for pin in (*revision.lifted, *overruled) if str(pin) not in standing),
        solution,
        tuple(dict.fromkeys(exclusion.finding for exclusion in exclusions if exclusion.finding)),
        remedies,
    )


def _installable(
    solver: Solver, pins: list[Pin], old: Sequence[Pin], fixed: Solution
) -> tuple[list[Pin], Solution]:
    """If nothing resolves, drop the new pins in the way, and old ones that the user overrules."""
    with suppress(UnresolvableError):
        return pins, solver.solve(under(pins))

    def is_dropped(pin: Pin) -> bool:
        barred = (release for release in fixed.installation.history if excludes(pin, release))
        return any(pin not in old or is_pinned_by_user(release, fixed) for release in barred)

    pins = [pin for pin in pins if not is_dropped(pin)]
    try:
        return pins, solver.solve(under(pins))
    except UnresolvableError:
        if not fixed.result.failures:
            raise
        return pins, fixed

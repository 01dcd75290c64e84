"""From the pins that a file has to those that it should have."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.utils import NormalizedName

from pinguard.model.finding import Finding
from pinguard.model.report import Pin
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.holds import is_insisted_on
from pinguard.solve.lifting import Reviser
from pinguard.solve.mend import Mender
from pinguard.solve.pins import excludes, pins_for, tidy, under
from pinguard.solve.probe import Prober
from pinguard.solve.solver import Solution, Solver


@dataclass(frozen=True)
class Pinning:
    pins: tuple[Pin, ...]
    lifted: tuple[Pin, ...]
    solution: Solution
    """What an installer gets under `pins`; or, if they leave it nothing, the set that fails."""
    avoided: tuple[Finding, ...]
    hints: Mapping[NormalizedName, str]


def repin(solver: Solver, start: Solution, old: Sequence[Pin], *, allow_major: bool) -> Pinning:
    mender = Mender(solver, start, allow_major=allow_major)
    mending = mender.mend()
    prober = Prober(solver, mending)
    below = list(prober.look_back())
    new = [*mending.pins, *pins_for(below, mending.solution.installation, solver.dry_run)]
    revision = Reviser(prober, mending.solution, old).revise(new)
    pins, solution = _installable(solver, revision.pins, old, mending.solution)
    fought = [
        replace(pin, reason="the requirements insist on a release that it bars")
        for pin in revision.pins
        if pin not in pins and pin in old
    ]
    vetoes, hints = [*mending.vetoes, *below], mender.hints
    if solution.installation.versions != mending.solution.installation.versions:
        # A pin that was kept has sent the installer to releases that nothing has vouched for.
        mender = Mender(solver, solution, allow_major=allow_major, given=pins)
        mending = mender.mend()
        pins, solution = tidy([*pins, *mending.pins], old), mending.solution
        vetoes, hints = [*vetoes, *mending.vetoes], {**hints, **mender.hints}
    standing = set(map(str, pins))
    return Pinning(
        tuple(pins),
        tuple(pin for pin in (*revision.lifted, *fought) if str(pin) not in standing),
        solution,
        tuple(dict.fromkeys(veto.finding for veto in vetoes if veto.finding)),
        hints,
    )


def _installable(
    solver: Solver, pins: list[Pin], old: Sequence[Pin], mended: Solution
) -> tuple[list[Pin], Solution]:
    """Where the pins leave nothing to install, a new one gives way; an old one only to the user."""
    with suppress(UnresolvableError):
        return pins, solver.solve(under(pins))

    def gives_way(pin: Pin) -> bool:
        barred = (release for release in mended.installation.history if excludes(pin, release))
        return any(pin not in old or is_insisted_on(release, mended) for release in barred)

    pins = [pin for pin in pins if not gives_way(pin)]
    try:
        return pins, solver.solve(under(pins))
    except UnresolvableError:
        if not mended.outcome.failures:
            raise
        return pins, mended

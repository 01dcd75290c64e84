"""One set of pins for several targets, such as two fleets that run one image."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from pinguard.model.errors import PinguardError
from pinguard.model.report import Pin
from pinguard.model.text import listed
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.failures import causes
from pinguard.solve.pin_search import PinnedSolution, find_pins
from pinguard.solve.pinning import Pinning
from pinguard.solve.pins import tidy, under
from pinguard.solve.solver import Solver


class PinnedTarget(NamedTuple):
    name: str
    solver: Solver
    alone: Pinning
    allow_major: bool

    def under(self, pins: Sequence[Pin]) -> PinnedSolution | None:
        """With the further pins that it then needs. None if it is worse off than alone."""
        try:
            found = PinnedSolution(self.solver.solve(under(pins)))
        except UnresolvableError:
            return None
        known = causes(self.alone.solution.result.failures)
        if causes(found.solution.result.failures) - known:
            found = find_pins(self.solver, found.solution, allow_major=self.allow_major, given=pins)
        return None if causes(found.solution.result.failures) - known else found


def shared(targets: Sequence[PinnedTarget], old: Sequence[Pin], file: str) -> list[Pinning]:
    """A pin is lifted only if no target needs it."""
    own = [list(target.alone.pins) for target in targets]
    while True:
        pins, results = tidy(chain(*own), old), []
        for target, mine in zip(targets, own, strict=True):
            if (found := target.under(pins)) is None:
                raise _conflict(
                    target, dict(zip((t.name for t in targets), own, strict=True)), file
                )
            mine += found.pins
            lifted = tuple(p for p in target.alone.lifted if str(p) not in map(str, pins))
            results.append(
                replace(target.alone, pins=tuple(pins), lifted=lifted, solution=found.solution)
            )
        if tidy(chain(*own), old) == pins:
            return results


def _conflict(target: PinnedTarget, pins: dict[str, list[Pin]], file: str) -> PinguardError:
    others = {name: each for name, each in pins.items() if name != target.name and each}
    own = pins[target.name]
    name = next((n for n in others if target.under([*own, *others[n]]) is None), None)
    names = [name] if name else list(others)
    barring = listed([str(pin) for name in names for pin in tidy(others[name])])
    return PinguardError(
        f"{listed(names)} and {target.name} cannot share {file}: "
        f"no release that {barring} leaves passes on {target.name}",
        hint="build an image for each, with an `output` of its own; `pinguard plan` finds them",
    )

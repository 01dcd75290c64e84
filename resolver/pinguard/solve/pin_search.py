"""Find pins: exclude what fails and resolve again, until a set of releases passes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.errors import LimitError
from pinguard.model.finding import Finding, FixKind
from pinguard.model.remedy import Advice, Remedy
from pinguard.model.report import Pin
from pinguard.solve.exclusions import Exclusion, exclusion_for, restrictions_for
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.pins import pins_for, under
from pinguard.solve.replacements import Replacements
from pinguard.solve.restrictions import MAX_WALK, Restrictions, major
from pinguard.solve.solver import Solution, Solver
from pinguard.solve.user_pins import can_move, manual_remedies

MAX_ROUNDS = 2 * MAX_WALK + 1


class PinnedSolution(NamedTuple):
    solution: Solution
    """What an installer gets under `pins`."""
    exclusions: tuple[Exclusion, ...] = ()
    pins: tuple[Pin, ...] = ()


class _NoPinError(Exception):
    """Going further back cannot help."""

    def __init__(self, advice: Advice | None) -> None:
        self.advice = advice


class PinSearch:
    def __init__(
        self, solver: Solver, start: Solution, *, allow_major: bool, given: Sequence[Pin] = ()
    ) -> None:
        """`start` was solved under the `given` pins, and they stay in force."""
        self._solver = solver
        self._start = start
        self._allow_major = allow_major
        self._given = given
        self._unfixed: dict[tuple[NormalizedName, bool], list[Remedy]] = {}
        self._obstacles: dict[tuple[NormalizedName, bool], Advice | None] = {}

    @property
    def remedies(self) -> Mapping[NormalizedName, Sequence[Remedy]]:
        """What is left to the user, for each package that no other release fixes."""
        return {name: left for (name, system), left in self._unfixed.items() if left and not system}

    def run(self) -> PinnedSolution:
        state = PinnedSolution(self._start)
        # Fixing one failure can cause another, so allow two attempts for each.
        for _ in range(2 * len(self._start.result.failures)):
            failures = self._next_failures(state.solution)
            if not failures:
                break
            if fixed := self._move_either_side(state, failures):
                state = fixed
            else:
                self._unfixed[_case(failures[0])] = self._remedies_for(failures[0], state.solution)
        return state

    def _remedies_for(self, failure: Finding, solution: Solution) -> list[Remedy]:
        if obstacle := self._obstacles.get(_case(failure)):
            return [obstacle]
        installation = solution.installation
        barred = not self._allow_major and any(
            major(version) < major(chosen)
            for name, chosen in installation.versions.items()
            if name in (failure.package, failure.partner) and can_move(name, failure, solution)
            for version in self._solver.dry_run.offered(name, installation)
        )
        return manual_remedies(failure, solution, other_majors=barred)

    def _next_failures(self, solution: Solution) -> list[Finding]:
        open_cases = [
            failure
            for failure in solution.result.failures
            if failure.package and failure.mend is not FixKind.OTHER
            if _case(failure) not in self._unfixed
        ]
        first = min(open_cases, key=lambda failure: failure.mend is FixKind.SYSTEM, default=None)
        return [failure for failure in open_cases if first and _case(failure) == _case(first)]

    def _move_either_side(
        self, state: PinnedSolution, failures: Sequence[Finding]
    ) -> PinnedSolution | None:
        """For a pair, move each side by one release in turn: the shorter move wins."""
        first, solution = failures[0], state.solution
        sides: dict[NormalizedName, bool] = {}
        for side in (False, True):
            sides.setdefault(exclusion_for(first, solution, move_partner=side).release.name, side)
        walks = [
            self._walk(state, failures, side)
            for name, side in sides.items()
            if can_move(name, first, solution)
        ]
        results = (result for results in zip_longest(*walks) for result in results)
        return next(filter(None, results), None)

    def _walk(
        self, state: PinnedSolution, failures: Sequence[Finding], move_partner: bool
    ) -> Iterator[PinnedSolution | None]:
        tolerated = [each for each in state.solution.result.failures if each not in failures]
        exclusions = list(state.exclusions)
        new = [exclusion_for(each, state.solution, move_partner=move_partner) for each in failures]
        # For a missing system library, try one release only: the usual fix is to install it.
        for _ in range(1 if failures[0].mend is FixKind.SYSTEM else MAX_ROUNDS):
            exclusions += new
            try:
                pinned, new = self._round(exclusions, tolerated, move_partner)
            except (UnresolvableError, LimitError):
                return
            except _NoPinError as end:
                self._obstacles[_case(failures[0])] = end.advice
                return
            yield None if new else pinned
            # The pins did not keep the installer from this pair, so exclude one side outright.
            new = [each._replace(beside=None) if each in exclusions else each for each in new]

    def _round(
        self, exclusions: Sequence[Exclusion], tolerated: Sequence[Finding], move_partner: bool
    ) -> tuple[PinnedSolution, list[Exclusion]]:
        """Solve with these exclusions, and give those that the result needs in addition."""
        solver = self._solver
        limits = restrictions_for(exclusions, self._start, allow_major=self._allow_major)
        limits = replace(limits, specifiers=under(self._given).specifiers)
        solution = solver.solve(limits)
        if new := self._further_exclusions(solution, limits, tolerated, move_partner):
            return PinnedSolution(solution), new
        # Solve again with the pins alone, as an installer would. It may choose otherwise.
        pins = pins_for(exclusions, solution.installation, solver.dry_run)
        solution = solver.solve(under([*self._given, *pins]))
        new = self._further_exclusions(solution, limits, tolerated, move_partner)
        return PinnedSolution(solution, tuple(exclusions), tuple(pins)), new

    def _further_exclusions(
        self,
        solution: Solution,
        limits: Restrictions,
        tolerated: Sequence[Finding],
        move_partner: bool,
    ) -> list[Exclusion]:
        blocking = [f for f in solution.result.failures if not _is_among(f, tolerated)]
        replacements = Replacements(self._solver, self._start, solution, limits)
        obstacle = replacements.obstacle()
        if obstacle or any(failure.package is None for failure in blocking):
            raise _NoPinError(Advice(obstacle) if obstacle else None)
        exclusions = [exclusion_for(each, solution, move_partner=move_partner) for each in blocking]
        return [*exclusions, *replacements.exclusions()]


def _case(failure: Finding) -> tuple[NormalizedName, bool]:
    assert failure.package
    return failure.package, failure.mend is FixKind.SYSTEM


def _is_among(failure: Finding, earlier: Sequence[Finding]) -> bool:
    return any(
        (failure.package, failure.kind, failure.mend) == (each.package, each.kind, each.mend)
        and (failure.mend is not FixKind.SYSTEM or set(failure.missing) <= set(each.missing))
        for each in earlier
    )

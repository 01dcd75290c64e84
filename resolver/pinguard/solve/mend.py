"""The veto loop: walk back from what fails to the nearest set that passes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.errors import LimitError
from pinguard.model.finding import Finding, FixKind
from pinguard.model.report import Pin
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.holds import is_free, why_stuck
from pinguard.solve.pins import pins_for, under
from pinguard.solve.replacements import Replacements
from pinguard.solve.restrictions import MAX_WALK, Restrictions, major
from pinguard.solve.solver import Solution, Solver
from pinguard.solve.vetoes import Veto, restrictions_for, veto_for

MAX_ROUNDS = 2 * MAX_WALK + 1


class Mending(NamedTuple):
    solution: Solution
    """What an installer gets under `pins`."""
    vetoes: tuple[Veto, ...] = ()
    pins: tuple[Pin, ...] = ()


class _DeadEndError(Exception):
    """Its text, if it has one, is for the user."""


class Mender:
    def __init__(
        self, solver: Solver, start: Solution, *, allow_major: bool, given: Sequence[Pin] = ()
    ) -> None:
        """`start` was solved under the `given` pins, and they stay in force."""
        self._solver = solver
        self._start = start
        self._allow_major = allow_major
        self._given = given
        self._stuck: dict[tuple[NormalizedName, bool], str | None] = {}
        self._obstacles: dict[tuple[NormalizedName, bool], str] = {}

    @property
    def hints(self) -> Mapping[NormalizedName, str]:
        """For each package that another release should have mended, why none does."""
        return {name: hint for (name, system), hint in self._stuck.items() if hint and not system}

    def mend(self) -> Mending:
        state = Mending(self._start)
        # A package whose failure is moved elsewhere is tried once more, but not for ever.
        for _ in range(2 * len(self._start.outcome.failures)):
            failures = self._next_failures(state.solution)
            if not failures:
                break
            if mended := self._race(state, failures):
                state = mended
            else:
                self._stuck[_case(failures[0])] = self._hint(failures[0], state.solution)
        return state

    def _hint(self, failure: Finding, solution: Solution) -> str | None:
        installation = solution.installation
        barred = not self._allow_major and any(
            major(version) < major(chosen)
            for name, chosen in installation.versions.items()
            if name in (failure.package, failure.partner) and is_free(name, failure, solution)
            for version in self._solver.dry_run.offered(name, installation)
        )
        return self._obstacles.get(_case(failure)) or why_stuck(
            failure, solution, other_majors=barred
        )

    def _next_failures(self, solution: Solution) -> list[Finding]:
        open_cases = [
            failure
            for failure in solution.outcome.failures
            if failure.package and failure.mend is not FixKind.OTHER
            if _case(failure) not in self._stuck
        ]
        first = min(open_cases, key=lambda failure: failure.mend is FixKind.SYSTEM, default=None)
        return [failure for failure in open_cases if first and _case(failure) == _case(first)]

    def _race(self, state: Mending, failures: Sequence[Finding]) -> Mending | None:
        """For a pair, move each side by one release in turn: the shorter move wins."""
        first, solution = failures[0], state.solution
        sides: dict[NormalizedName, bool] = {}
        for side in (False, True):
            sides.setdefault(veto_for(first, solution, move_partner=side).release.name, side)
        walks = [
            self._walk(state, failures, side)
            for name, side in sides.items()
            if is_free(name, first, solution)
        ]
        results = (result for results in zip_longest(*walks) for result in results)
        return next(filter(None, results), None)

    def _walk(
        self, state: Mending, failures: Sequence[Finding], move_partner: bool
    ) -> Iterator[Mending | None]:
        tolerated = [each for each in state.solution.outcome.failures if each not in failures]
        vetoes = list(state.vetoes)
        new = [veto_for(each, state.solution, move_partner=move_partner) for each in failures]
        # A missing system library is mended by installing it, unless it is a slip of one release.
        for _ in range(1 if failures[0].mend is FixKind.SYSTEM else MAX_ROUNDS):
            vetoes += new
            try:
                mending, new = self._round(vetoes, tolerated, move_partner)
            except (UnresolvableError, LimitError):
                return
            except _DeadEndError as end:
                self._obstacles[_case(failures[0])] = str(end)
                return
            yield None if new else mending
            # No pin has kept the installer from this pair, so one side has to go altogether.
            new = [each._replace(beside=None) if each in vetoes else each for each in new]

    def _round(
        self, vetoes: Sequence[Veto], tolerated: Sequence[Finding], move_partner: bool
    ) -> tuple[Mending, list[Veto]]:
        """Where the vetoes lead, and the further ones that this calls for."""
        solver = self._solver
        limits = restrictions_for(vetoes, self._start, allow_major=self._allow_major)
        limits = replace(limits, specifiers=under(self._given).specifiers)
        solution = solver.solve(limits)
        if new := self._objections(solution, limits, tolerated, move_partner):
            return Mending(solution), new
        # An installer knows only the pins, and neither pairs nor anchors: it may end elsewhere.
        pins = pins_for(vetoes, solution.installation, solver.dry_run)
        solution = solver.solve(under([*self._given, *pins]))
        new = self._objections(solution, limits, tolerated, move_partner)
        return Mending(solution, tuple(vetoes), tuple(pins)), new

    def _objections(
        self,
        solution: Solution,
        limits: Restrictions,
        tolerated: Sequence[Finding],
        move_partner: bool,
    ) -> list[Veto]:
        blocking = [f for f in solution.outcome.failures if not _is_among(f, tolerated)]
        replacements = Replacements(self._solver, self._start, solution, limits)
        obstacle = replacements.obstacle()
        if obstacle or any(failure.package is None for failure in blocking):
            raise _DeadEndError(obstacle or "")
        vetoes = [veto_for(each, solution, move_partner=move_partner) for each in blocking]
        return [*vetoes, *replacements.vetoes()]


def _case(failure: Finding) -> tuple[NormalizedName, bool]:
    assert failure.package
    return failure.package, failure.mend is FixKind.SYSTEM


def _is_among(failure: Finding, earlier: Sequence[Finding]) -> bool:
    return any(
        (failure.package, failure.kind, failure.mend) == (each.package, each.kind, each.mend)
        and (failure.mend is not FixKind.SYSTEM or set(failure.missing) <= set(each.missing))
        for each in earlier
    )

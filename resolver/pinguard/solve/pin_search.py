"""Find pins: exclude what fails and resolve again, until a set of releases passes."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.errors import LimitError, UnreachableError
from pinguard.model.finding import Finding, FixKind, Verdict
from pinguard.model.remedy import MoveRelease, Remedy
from pinguard.model.report import Pin
from pinguard.solve.caps import find_cap
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.failures import (
    FailureKey,
    fails_alone,
    is_about_provider,
    is_among,
    is_pair,
    is_picked_by_partner,
    key_of,
    to_fix_first,
)
from pinguard.solve.movable import movable_sides
from pinguard.solve.pins import (
    Exclusion,
    exclusion_for,
    pins_for,
    restrictions_for,
    under,
)
from pinguard.solve.replacements import Replacements, newly_unchecked
from pinguard.solve.restrictions import MAX_WALK, Restrictions
from pinguard.solve.solver import Solution, Solver
from pinguard.solve.unfixed import TriedReleases
from pinguard.verdict.checks import Check

MAX_ROUNDS = 2 * MAX_WALK + 1


@dataclass(frozen=True)
class PinnedSolution:
    solution: Solution
    """What an installer gets under `pins`."""
    exclusions: tuple[Exclusion, ...] = ()
    pins: tuple[Pin, ...] = ()
    moves: Mapping[FailureKey, Sequence[MoveRelease]] = field(default_factory=dict)
    unfixed: Mapping[NormalizedName, Sequence[Remedy]] = field(default_factory=dict)
    """What is left to the user, for each package that no other release fixes."""

    def moves_for(self, finding: Finding) -> Sequence[MoveRelease]:
        """The pins that together fix a failure of the start."""
        if finding.severity is not Verdict.FAIL or is_among(finding, self.solution.result.failures):
            return ()
        return self.moves.get(key_of(finding), ())


def find_pins(
    solver: Solver, start: Solution, *, allow_major: bool, given: Sequence[Pin] = ()
) -> PinnedSolution:
    """`start` was solved under the `given` pins, and they stay in force."""
    return _PinSearch(solver, start, allow_major, given).run()


class _Attempt(NamedTuple):
    state: PinnedSolution
    blocking: Sequence[Finding]
    """The failures that this attempt has yet to fix."""
    passed_over: Sequence[Exclusion] = ()
    """Replacements that cannot be checked."""
    move_partner: bool | None = None
    """Which side of a pair moves. None until a pair is met."""
    rounds: int = 0


class _NoPinError(Exception):
    """Going further back cannot help."""


class _PinSearch:
    def __init__(
        self, solver: Solver, start: Solution, allow_major: bool, given: Sequence[Pin]
    ) -> None:
        self._solver = solver
        self._start = start
        self._allow_major = allow_major
        self._given = given
        self._state = PinnedSolution(start)
        self._moved: dict[FailureKey, set[NormalizedName]] = defaultdict(set)
        self._unfixed: dict[FailureKey, list[Remedy]] = {}
        self._tried = TriedReleases(solver, allow_major=allow_major)

    def run(self) -> PinnedSolution:
        self._tried.add(self._start)
        # Fixing one failure can cause another, so allow two attempts for each.
        for _ in range(2 * len(self._start.result.failures)):
            if keys := self._next_batch():
                self._fix(keys)
        unfixed: dict[NormalizedName, list[Remedy]] = {}
        for (name, by_os_package, _), remedies in self._unfixed.items():
            if name and remedies and not by_os_package:
                unfixed[name] = list(dict.fromkeys([*unfixed.get(name, ()), *remedies]))
        return replace(self._state, moves=self._moves(), unfixed=unfixed)

    def _next_batch(self) -> list[FailureKey]:
        """Releases that fail by themselves all go back at once. Pairs may share a side."""
        failures = [
            failure
            for failure in self._state.solution.result.failures
            if failure.package and failure.mend is not FixKind.OTHER
            if key_of(failure) not in self._unfixed
        ]
        return list(dict.fromkeys(map(key_of, to_fix_first(failures))))

    def _fix(self, keys: Sequence[FailureKey]) -> None:
        """If they cannot all be fixed, fix those that can."""
        solution = self._state.solution
        failures = [f for f in solution.result.failures if f.mend is not FixKind.OTHER]
        failures = [each for each in failures if key_of(each) in keys]
        stuck = {key_of(each) for each in failures if not movable_sides(each, solution)}
        self._give_up([each for each in failures if key_of(each) in stuck], None)
        if not (failures := [each for each in failures if key_of(each) not in stuck]):
            return
        last, obstacle = self._walk(failures)
        keys = list(dict.fromkeys(map(key_of, failures)))
        if not (last.blocking or last.passed_over):
            self._accept(last.state, failures)
        elif len(keys) == 1:
            self._give_up(failures, obstacle)
        else:
            failing = set(map(key_of, last.blocking))
            fixed = [key for key in keys if key not in failing]
            if len(fixed) in (0, len(keys)):
                fixed = keys[: len(keys) // 2]
            self._fix(fixed)
            self._fix([key for key in keys if key not in fixed])

    def _walk(self, failures: Sequence[Finding]) -> tuple[_Attempt, str | None]:
        """The first attempt that passes; or the last, and what stopped it.

        At a pair it splits in two. Each side moves by one release in turn: the shorter move wins.
        """
        others = (each for each in self._state.solution.result.failures if each not in failures)
        tolerated, causes = list(others), set(map(_cause, failures))
        # For a missing system library, try one release only: the usual fix is to install it.
        rounds = 1 if failures[0].mend is FixKind.SYSTEM else MAX_ROUNDS
        last, obstacle = _Attempt(self._state, failures), None
        attempts = deque([last])
        while attempts:
            attempt = attempts.popleft()
            # A new cause waits, since it may go when the others have moved.
            persisting = [f for f in attempt.blocking if _cause(f) in causes and fails_alone(f)]
            next_failures = persisting or to_fix_first(attempt.blocking)
            if attempt.move_partner is None and any(map(is_pair, next_failures)):
                attempts.extendleft(attempt._replace(move_partner=side) for side in (True, False))
                continue
            try:
                exclusions = self._exclusions(attempt, next_failures)
                state, blocking, passed_over = self._round(exclusions, tolerated, attempt)
            except (UnresolvableError, LimitError):
                continue
            except _NoPinError as end:
                obstacle = str(end) or obstacle
                continue
            last = _Attempt(state, blocking, passed_over, attempt.move_partner, attempt.rounds + 1)
            if not (blocking or passed_over):
                break
            if last.rounds < rounds:
                attempts.append(last)
        return last, obstacle

    def _exclusions(self, attempt: _Attempt, failures: Sequence[Finding]) -> list[Exclusion]:
        """Those of the attempt, and those that keep these failures out."""
        solution, exclusions = attempt.state.solution, attempt.state.exclusions
        new = list(attempt.passed_over)
        for failure in failures:
            movable = movable_sides(failure, solution)
            if is_about_provider(failure):
                new += [] if new else [self._cap(failure, attempt)]
                continue
            partner = movable and movable[-1 if attempt.move_partner else 0] != failure.package
            new.append(exclusion_for(failure, solution, move_partner=bool(partner)))
            if is_picked_by_partner(failure):
                new += self._with_same_wheel(failure, solution, [*exclusions, *new])
        # If the pins did not keep the installer from a pair, exclude one side outright.
        return [*exclusions, *(e._replace(beside=None) if e in exclusions else e for e in new)]

    def _with_same_wheel(
        self, failure: Finding, solution: Solution, known: Sequence[Exclusion]
    ) -> list[Exclusion]:
        """The partner's next releases that bring this very wheel. Their metadata shows that."""
        assert failure.package
        wheel = solution.installation.choices[failure.package]
        found: list[Exclusion] = []
        for _ in range(MAX_WALK):
            try:
                other = self._solver.resolve(self._limits([*known, *found]), solution)
            except (UnresolvableError, LimitError, UnreachableError):
                return found[:-1]  # The last is read after all, to say how far the search went.
            choices = other.installation.choices
            if choices.get(failure.package) != wheel or failure.partner not in choices:
                break
            if (exclusion := exclusion_for(failure, other)) in (*known, *found):
                break
            found.append(exclusion)
        return found

    def _limits(self, exclusions: Sequence[Exclusion]) -> Restrictions:
        return restrictions_for(
            exclusions, self._start, allow_major=self._allow_major, given=self._given
        )

    def _cap(self, failure: Finding, attempt: _Attempt) -> Exclusion:
        solution, exclusions = attempt.state.solution, attempt.state.exclusions
        checks = solution.result.failed_checks

        def probe(pin: Pin) -> Solution | None:
            given = [*self._given, pin]
            limits = restrictions_for(exclusions, self._start, allow_major=True, given=given)
            try:
                found = self._solver.solve(replace(limits, start_versions={}), checks=checks)
            except (UnresolvableError, LimitError):
                return None
            return self._tried.add(found)

        cap = find_cap(failure, solution, self._solver, probe, allow_major=self._allow_major)
        if cap is None:
            raise _NoPinError
        return cap

    def _round(
        self, exclusions: Sequence[Exclusion], tolerated: Sequence[Finding], before: _Attempt
    ) -> tuple[PinnedSolution, list[Finding], list[Exclusion]]:
        """Solve with these exclusions. Give what still fails, and what could not be checked."""
        solver, start, allow_major = self._solver, self._start, self._allow_major

        def solve(
            limits: Restrictions, checks: tuple[Check, ...] | None = None
        ) -> tuple[Solution, list[Finding], list[Exclusion]]:
            solution = self._tried.add(solver.solve(limits, checks=checks))
            blocking = [f for f in solution.result.failures if not is_among(f, tolerated)]
            replacements = Replacements(solver, start, solution, exclusions, allow_major)
            obstacle = replacements.obstacle()
            if obstacle or any(failure.package is None for failure in blocking):
                raise _NoPinError(obstacle or "")
            return solution, blocking, list(replacements.exclusions())

        limits = self._limits(exclusions)
        # Most releases on the way fail as the last did. The other checks need not read those.
        solution, blocking, passed_over = solve(limits, before.state.solution.result.failed_checks)
        if set(map(_cause, blocking)).isdisjoint(map(_cause, before.blocking)):
            solution, blocking, passed_over = solve(limits)
        pins: Sequence[Pin] = ()
        if not (blocking or passed_over):
            # Solve again with the pins alone, as an installer would. It may choose otherwise.
            pins = pins_for(exclusions, solution.installation, solver.dry_run)
            solution, blocking, passed_over = solve(under([*self._given, *pins]))
        return PinnedSolution(solution, tuple(exclusions), tuple(pins)), blocking, passed_over

    def _accept(self, state: PinnedSolution, failures: Sequence[Finding]) -> None:
        new = state.exclusions[len(self._state.exclusions) :]
        names = {release.name for each in new for release in (each.release, each.beside) if release}
        # What had to move along belongs to the fix of each.
        along = names - {failure.package for failure in failures}
        for failure in failures:
            self._moved[key_of(failure)] |= along
        self._state = state

    def _moves(self) -> dict[FailureKey, list[MoveRelease]]:
        solution, specifiers = self._state.solution, defaultdict(list)
        for pin in self._state.pins:
            specifiers[pin.name].append(pin.specifier)
        before, after = self._start.installation.versions, solution.installation.versions
        unchecked = newly_unchecked(self._start, solution)
        moves = {
            name: MoveRelease(name, ",".join(parts), after[name], unchecked)
            for name, parts in specifiers.items()
            if after.get(name) not in (None, before.get(name))
        }
        found = {}
        for failure in self._start.result.failures:
            names = [failure.package, failure.partner, *sorted(self._moved[key_of(failure)])]
            found[key_of(failure)] = [moves[n] for n in dict.fromkeys(names) if n and n in moves]
        return found

    def _give_up(self, failures: Iterable[Finding], obstacle: str | None) -> None:
        for failure in failures:
            remedies = self._tried.remedies(failure, self._state.solution, obstacle)
            self._unfixed.setdefault(key_of(failure), []).extend(remedies)


def _cause(failure: Finding) -> object:
    return failure.package, failure.kind, failure.missing

"""Find pins: exclude what fails and resolve again, until a set of releases passes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile, zip_longest
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.facts.table import LISTING
from pinguard.model.distribution import Distribution
from pinguard.model.errors import LimitError
from pinguard.model.finding import Finding, FixKind, Kind
from pinguard.model.remedy import Advice, Remedy
from pinguard.model.report import Pin
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.pins import (
    Exclusion,
    can_move,
    exclude,
    exclusion_for,
    manual_remedies,
    pins_for,
    release_of,
    restrictions_for,
    under,
)
from pinguard.solve.restrictions import MAX_WALK, Restrictions, major
from pinguard.solve.solver import Solution, Solver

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
                self._unfixed[_key(failures[0])] = self._remedies_for(failures[0], state.solution)
        return state

    def _remedies_for(self, failure: Finding, solution: Solution) -> list[Remedy]:
        if obstacle := self._obstacles.get(_key(failure)):
            return [obstacle]
        installation = solution.installation
        other_majors = not self._allow_major and any(
            major(version) < major(chosen)
            for name, chosen in installation.versions.items()
            if name in (failure.package, failure.partner) and can_move(name, failure, solution)
            for version in self._solver.dry_run.offered(name, installation)
        )
        return manual_remedies(failure, solution, other_majors=other_majors)

    def _next_failures(self, solution: Solution) -> list[Finding]:
        unsolved = [
            failure
            for failure in solution.result.failures
            if failure.package and failure.mend is not FixKind.OTHER
            if _key(failure) not in self._unfixed
        ]
        first = min(unsolved, key=lambda failure: failure.mend is FixKind.SYSTEM, default=None)
        return [each for each in unsolved if first and _key(each) == _key(first)]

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
                result, new = self._round(exclusions, tolerated, move_partner)
            except (UnresolvableError, LimitError):
                return
            except _NoPinError as end:
                self._obstacles[_key(failures[0])] = end.advice
                return
            yield None if new else result
            # The pins did not keep the installer from this pair, so exclude one side outright.
            new = [each._replace(beside=None) if each in exclusions else each for each in new]

    def _round(
        self, exclusions: Sequence[Exclusion], tolerated: Sequence[Finding], move_partner: bool
    ) -> tuple[PinnedSolution, list[Exclusion]]:
        """Solve with these exclusions, and give those that the result needs in addition."""
        solver, start = self._solver, self._start
        limits = restrictions_for(exclusions, start, allow_major=self._allow_major)
        limits = replace(limits, specifiers=under(self._given).specifiers)

        def further_exclusions(solution: Solution) -> list[Exclusion]:
            blocking = [f for f in solution.result.failures if not _is_among(f, tolerated)]
            replacements = _Replacements(solver, start, solution, limits)
            obstacle = replacements.obstacle()
            if obstacle or any(failure.package is None for failure in blocking):
                raise _NoPinError(Advice(obstacle) if obstacle else None)
            failing = [exclusion_for(f, solution, move_partner=move_partner) for f in blocking]
            return [*failing, *replacements.exclusions()]

        solution = solver.solve(limits)
        if new := further_exclusions(solution):
            return PinnedSolution(solution), new
        # Solve again with the pins alone, as an installer would. It may choose otherwise.
        pins = tuple(pins_for(exclusions, solution.installation, solver.dry_run))
        solution = solver.solve(under([*self._given, *pins]))
        return PinnedSolution(solution, tuple(exclusions), pins), further_exclusions(solution)


def _key(failure: Finding) -> tuple[NormalizedName, bool]:
    assert failure.package
    return failure.package, failure.mend is FixKind.SYSTEM


def _is_among(failure: Finding, earlier: Sequence[Finding]) -> bool:
    return any(
        (failure.package, failure.kind, failure.mend) == (each.package, each.kind, each.mend)
        and (failure.mend is not FixKind.SYSTEM or set(failure.missing) <= set(each.missing))
        for each in earlier
    )


@dataclass
class _Replacements:
    """Whether the releases to which the search has moved can be trusted."""

    solver: Solver
    start: Solution
    solution: Solution
    limits: Restrictions

    @property
    def _names(self) -> list[NormalizedName]:
        before, after = self.limits.start_versions, self.solution.installation.versions
        return sorted(name for name, old in before.items() if after.get(name, old) != old)

    def obstacle(self) -> str | None:
        """Why the search must stop, if it must."""
        if not self.solution.unreachable <= self.start.unreachable:
            return "the releases that might replace it could not be fetched"
        for name in self._names:
            release = release_of(self.solution, name)
            if self._has_unread_library(name):
                return f"a pin would give {release}, which has a library that cannot be read"
            if self._is_too_far(name):
                return f"a pin would give {release}, which is too far back (see --allow-major)"
        return None

    def exclusions(self) -> Iterator[Exclusion]:
        """Exclude those that pass only because there is less in them to check."""
        for name in self._names:
            if reason := self._what_it_lacks(name):
                yield exclude(self.solution, name, reason)

    def _has_unread_library(self, name: NormalizedName) -> bool:
        return not self.solution.result.distributions[name].unread and any(
            finding.package == name and finding.kind is Kind.NOT_CHECKED and not finding.missing
            for finding in self.solution.result.findings
        )

    def _is_too_far(self, name: NormalizedName) -> bool:
        version = self.solution.installation.choices[name].version
        offered = self.solver.dry_run.offered(name, self.solution.installation)
        start = self.limits.start_versions[name]
        walked = sum(each < start for each in takewhile(lambda each: each >= version, offered))
        return self.limits.is_too_far(name, version, walked)

    def _what_it_lacks(self, name: NormalizedName) -> str | None:
        old = self.start.result.distributions[name]
        new = self.solution.result.distributions[name]
        asked: Iterable[str] = self.solution.result.graph.extras.get(name, ())
        if lost := old.metadata.extras.intersection(asked) - new.metadata.extras:
            return f"has no extra {min(lost)}"
        if new.unread and not old.unread:
            return "has no wheel for this target, so it cannot be checked"
        if self._is_placeholder(new) and not self._is_placeholder(old):
            return "is an empty placeholder"
        return None

    def _is_placeholder(self, distribution: Distribution) -> bool:
        metadata = distribution.metadata
        if distribution.libraries or distribution.unread or metadata.requires or metadata.optional:
            return False
        # A name is reserved with a 0.0.x, often around one file that raises an error.
        if (metadata.version.major, metadata.version.minor) == (0, 0):
            return True
        facts = self.solution.result.facts
        listing = facts.complete(lambda: facts.get(LISTING, distribution))
        return isinstance(listing, tuple) and all(".dist-info/" in path for path in listing)

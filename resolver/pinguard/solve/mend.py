"""The veto loop: walk back from what fails to the nearest set that passes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.build import Demand
from pinguard.model.distribution import Distribution
from pinguard.model.errors import LimitError
from pinguard.model.finding import Finding, Kind, Mend
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.graph import is_fixed
from pinguard.solve.restrictions import MAX_WALK
from pinguard.solve.solver import Solution, Solver
from pinguard.solve.vetoes import Veto, restrictions_for, veto_for, veto_of

MAX_ROUNDS = 2 * MAX_WALK + 1


@dataclass(frozen=True)
class Mending:
    solution: Solution
    vetoes: tuple[Veto, ...] = ()


class Mender:
    def __init__(self, solver: Solver, start: Solution, *, allow_major: bool) -> None:
        self._solver = solver
        self._start = start
        self._allow_major = allow_major
        self._stuck: dict[tuple[NormalizedName, bool], str | None] = {}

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

    def _next_failures(self, solution: Solution) -> list[Finding]:
        open_cases = [
            failure
            for failure in solution.outcome.failures
            if failure.package and failure.mend is not Mend.OTHER
            if _case(failure) not in self._stuck
        ]
        first = min(open_cases, key=lambda failure: failure.mend is Mend.SYSTEM, default=None)
        return [failure for failure in open_cases if first and _case(failure) == _case(first)]

    def _race(self, state: Mending, failures: Sequence[Finding]) -> Mending | None:
        """For a pair, move each side by one release in turn: the shorter move wins."""
        sides = dict.fromkeys(
            (veto_for(failures[0], state.solution, move_partner=side).release.name, side)
            for side in (True, False)
        )
        movable = {name: side for name, side in sides if self._is_free(name, state.solution)}
        walks = [self._walk(state, failures, side) for side in sorted(movable.values())]
        results = (result for results in zip_longest(*walks) for result in results)
        return next(filter(None, results), None)

    def _walk(
        self, state: Mending, failures: Sequence[Finding], move_partner: bool
    ) -> Iterator[Mending | None]:
        tolerated = [each for each in state.solution.outcome.failures if each not in failures]
        vetoes = list(state.vetoes)
        new = [veto_for(each, state.solution, move_partner=move_partner) for each in failures]
        # A missing system library is mended by installing it, unless it is a slip of one release.
        for _ in range(1 if failures[0].mend is Mend.SYSTEM else MAX_ROUNDS):
            vetoes += new
            restrictions = restrictions_for(vetoes, self._start, allow_major=self._allow_major)
            try:
                solution = self._solver.solve(restrictions)
            except (UnresolvableError, LimitError):
                return
            blocking = [f for f in solution.outcome.failures if not _is_among(f, tolerated)]
            if any(failure.package is None for failure in blocking):
                return
            new = [veto_for(each, solution, move_partner=move_partner) for each in blocking]
            replacements = self._replacements(vetoes, solution)
            if any(_went_unread(name, solution) for name in replacements):
                return
            new += self._unproven(replacements, solution)
            if not new:
                yield Mending(solution, tuple(vetoes))
                return
            yield None

    def _replacements(self, vetoes: Sequence[Veto], solution: Solution) -> list[NormalizedName]:
        """The packages that a veto has moved."""
        named = {r.name for v in vetoes for r in (v.release, v.beside, *v.lockstep) if r}
        before, after = self._start.installation.versions, solution.installation.versions
        return sorted(n for n in named & before.keys() & after.keys() if before[n] != after[n])

    def _unproven(self, names: Sequence[NormalizedName], solution: Solution) -> Iterator[Veto]:
        """Replacements that pass only because there is nothing in them to judge."""
        for name in names:
            old = self._start.outcome.distributions[name]
            new = solution.outcome.distributions[name]
            if new.unread and not old.unread:
                yield veto_of(
                    solution, name, "has no wheel for this target, so it cannot be checked"
                )
            elif _is_empty(new) and not _is_empty(old):
                yield veto_of(solution, name, "is an empty placeholder")

    def _is_free(self, name: NormalizedName, solution: Solution) -> bool:
        return bool(solution.installation.choices[name].artifact) and not self._hold(name, solution)

    def _hold(self, name: NormalizedName, solution: Solution) -> Demand | None:
        """The user's `==`, URL or lock that fixes this release."""
        held = {name, *solution.outcome.graph.lockstep(name)}
        step = solution.installation.choices[name].step
        markers = self._solver.judge.dependencies.markers
        for demand in (*step.demands, *step.constraints, *step.overrides) if step else ():
            wanted = demand.requirement
            if (
                canonicalize_name(wanted.name) in held
                and is_fixed(wanted)
                and markers.applies(wanted)
            ):
                return demand
        return None

    def _hint(self, failure: Finding, solution: Solution) -> str | None:
        choices = solution.installation.choices
        sides = (
            [failure.partner]
            if failure.mend is Mend.PARTNER
            else [failure.package, failure.partner]
        )
        names = [name for name in sides if name and name in choices and choices[name].artifact]
        holds = [self._hold(name, solution) for name in names]
        if free := [name for name, hold in zip(names, holds, strict=True) if not hold]:
            reach = "" if self._allow_major else " of this major version (see --allow-major)"
            return (
                f"no allowed release of {' or '.join(free)} passes among the last {MAX_WALK}{reach}"
            )
        return " or ".join(_change(hold) for hold in holds if hold) or None


def _change(demand: Demand) -> str:
    wanted = demand.requirement
    where = f" at {demand.source}" if demand.source else ""
    if demand.locked:
        return f"lock another release of {wanted.name}{where}"
    if wanted.url:
        return f"name another file for {wanted.name}{where}"
    return f"change {wanted.name}{wanted.specifier}{where}"


def _case(failure: Finding) -> tuple[NormalizedName, bool]:
    assert failure.package
    return failure.package, failure.mend is Mend.SYSTEM


def _is_among(failure: Finding, earlier: Sequence[Finding]) -> bool:
    return any(
        (failure.package, failure.kind, failure.mend) == (each.package, each.kind, each.mend)
        and (failure.mend is not Mend.SYSTEM or set(failure.missing) <= set(each.missing))
        for each in earlier
    )


def _is_empty(distribution: Distribution) -> bool:
    metadata = distribution.metadata
    return not (
        distribution.libraries or distribution.unread or metadata.requires or metadata.optional
    )


def _went_unread(name: NormalizedName, solution: Solution) -> bool:
    """Its wheel is out of reach, or has a library that cannot be read."""
    distribution = solution.outcome.distributions[name]
    if distribution.unread:
        return bool(distribution.artifact and distribution.artifact.is_wheel)
    return any(
        finding.package == name and finding.kind is Kind.NOT_CHECKED and not finding.missing
        for finding in solution.outcome.findings
    )

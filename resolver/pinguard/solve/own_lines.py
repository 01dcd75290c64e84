"""Find the nearest release that passes, where the user's own lines or a lock hold the failing one.

The resolver does the work: those lines lose their versions, and it prefers the releases of today.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.artifact import Artifact
from pinguard.model.build import RequirementLine, Step
from pinguard.model.errors import LimitError
from pinguard.model.finding import Finding, FixKind, Kind
from pinguard.solve.candidates import CandidateFinder
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.failures import causes, fails_alone, is_about_provider
from pinguard.solve.movable import sides
from pinguard.solve.pins import exclude, release_of
from pinguard.solve.replacements import Replacements
from pinguard.solve.restrictions import MAX_WALK, Release, Restrictions, major
from pinguard.solve.solver import Solution, Solver
from pinguard.verdict.dependencies import reachable

_IMPORTS = (Kind.MISSING_MODULE, Kind.MISSING_NAME)


class ReleaseMove(NamedTuple):
    before: Release
    after: Release
    solver: Solver
    solution: Solution
    lines: tuple[RequirementLine, ...]
    """The user's lines that do not admit the releases of `solution`."""
    distance: int
    """In releases."""

    @property
    def cost(self) -> tuple[int, bool, int]:
        names = {line.name for line in self.lines}
        return len(names), major(self.before.version) != major(self.after.version), self.distance


def lines_of(steps: Iterable[Step]) -> list[RequirementLine]:
    return [line for s in steps for line in (*s.demands, *s.constraints, *s.overrides)]


def any_release(line: RequirementLine) -> RequirementLine:
    wanted = copy(line.requirement)
    wanted.specifier, wanted.url = SpecifierSet(), None
    return replace(line, requirement=wanted, hashes=frozenset(), locked=False)


def finder_for(name: NormalizedName, solver: Solver) -> CandidateFinder | None:
    finders = reversed(solver.dry_run.finders)
    return next((f for f in finders if f.applying(lines_of([f.step]), [name])), None)


def wheels_of(name: NormalizedName, solver: Solver) -> list[Artifact]:
    """One of each release, oldest first. An sdist is not read, so it would seem to pass."""
    finder = finder_for(name, solver)
    files = (each.artifact for each in finder.choices(name, SpecifierSet())) if finder else ()
    return sorted((file for file in files if file and file.is_wheel), key=lambda f: f.version)


@dataclass
class OwnLineSearch:
    solver_for: Callable[[Sequence[Step]], Solver]
    steps: Sequence[Step]
    """With what a lock is made from in the lock's place."""
    start: Solution
    locked: Collection[NormalizedName]
    allow_major: bool
    _failing: set[Release] = field(default_factory=set)

    def moves(self, failure: Finding) -> list[ReleaseMove]:
        """At most one for each side of the failure, the smallest first."""
        graph = self.start.result.graph
        held = (
            next(filter(self._is_held, (side, *graph.ancestors(side))), None)
            for side in sides(failure, self.start, self.locked)
        )
        found = (self._move(name, failure) for name in dict.fromkeys(held) if name)
        return sorted(filter(None, found), key=lambda move: move.cost)

    def _is_held(self, name: NormalizedName) -> bool:
        return name in self.locked or bool(self._holding([name]))

    @cached_property
    def _finders(self) -> Sequence[CandidateFinder]:
        return self.solver_for(self.steps).dry_run.finders

    def _holding(self, names: Collection[NormalizedName]) -> list[RequirementLine]:
        versions = self.start.installation.versions
        return [
            line
            for finder in self._finders
            for line in finder.applying(lines_of([finder.step]), names)
            if line.name in versions and not line.fallback
            if line.requirement.specifier or line.requirement.url
            if release_of(self.start, line.name).meets(line.requirement)
        ]

    def _move(self, name: NormalizedName, failure: Finding) -> ReleaseMove | None:
        """Free ever more lines: none in a lock, then its own, then those of its relatives."""
        graph = self.start.result.graph
        above = graph.dependents([name])
        below = reachable([name, *above], lambda n: (e.name for e in graph.edges.get(n, ())))
        own = self._holding([name])
        relatives = (line for line in self._holding(below) if not line.requirement.url)
        attempts = [frozenset(own), frozenset((*own, *relatives))]
        for freed in dict.fromkeys([frozenset(), *attempts] if name in self.locked else attempts):
            if move := self._nearest(name, failure, freed):
                return move
        return None

    def _nearest(
        self, name: NormalizedName, failure: Finding, freed: frozenset[RequirementLine]
    ) -> ReleaseMove | None:
        def loosened(lines: Sequence[RequirementLine]) -> tuple[RequirementLine, ...]:
            return tuple(any_release(line) if line in freed else line for line in lines)

        solver = self.solver_for(
            [
                replace(
                    step,
                    demands=loosened(step.demands),
                    constraints=loosened(step.constraints),
                    overrides=loosened(step.overrides),
                )
                for step in self.steps
            ]
        )
        for versions in self._directions(name, failure, solver):
            probe = cache(partial(self._probe, name, versions, failure, solver, freed))
            if move := _first_passing(probe, len(versions)):
                return move
        return None

    def _directions(
        self, name: NormalizedName, failure: Finding, solver: Solver
    ) -> Iterator[list[Version]]:
        """Up and then down within the major version, and only then beyond it."""
        now, finder = self.start.installation.choices[name], finder_for(name, solver)
        files = wheels_of(name, solver)
        lines = self._holding([name])
        # An index may hold another project under the name of a file that a URL gives.
        if any(line.requirement.url for line in lines) and not any(
            now.artifact and file.filename == now.artifact.filename for file in files
        ):
            return
        kept = finder.applying(lines_of([finder.step]), [name]) if finder else []
        versions = [file.version for file in files]
        versions = [v for v in versions if all(Release(name, v).meets(k.requirement) for k in kept)]
        up = [version for version in versions if version > now.version]
        down = [version for version in reversed(versions) if version < now.version][:MAX_WALK]
        if failure.mend is FixKind.SYSTEM:  # The usual fix is to install the library.
            up, down = up[:1], down[:1]
        elif failure.mend is FixKind.OTHER:  # Only a newer release knows a newer Python or GPU.
            up, down = up if failure.kind in (*_IMPORTS, Kind.NO_GPU_CODE) else [], []
        elif failure.kind in _IMPORTS and not failure.partner and up:
            down = []  # One so old that it does not yet use the name is no fix.
        far_down = self.allow_major or (is_about_provider(failure) and name == failure.partner)
        for way, same in ((up, True), (down, True), (up, False), (down if far_down else [], False)):
            yield [version for version in way if (major(version) == major(now.version)) is same]

    def _probe(
        self,
        name: NormalizedName,
        versions: Sequence[Version],
        failure: Finding,
        solver: Solver,
        freed: frozenset[RequirementLine],
        index: int,
    ) -> ReleaseMove | None:
        start, release = self.start, Release(name, versions[index])
        soft = {*self.locked, *(line.name for line in freed)}
        preferred = {n: version for n, version in start.installation.versions.items() if n in soft}
        limits = Restrictions({name: release.exactly}, preferred=preferred)
        solution = self._solved(release, failure, solver, limits)
        if solution is None:
            return None
        replaced = Replacements(solver, start, solution, [exclude(start, name, "")], True)
        if replaced.obstacle() or any(replaced.exclusions()):
            return None
        chosen = solution.installation.versions
        lines = tuple(
            line
            for line in dict.fromkeys(lines_of(self.steps))
            if line in freed and line.name in chosen
            if line.requirement.url
            or not Release(line.name, chosen[line.name]).meets(line.requirement)
        )
        return ReleaseMove(release_of(start, name), release, solver, solution, lines, index + 1)

    def _solved(
        self, release: Release, failure: Finding, solver: Solver, limits: Restrictions
    ) -> Solution | None:
        """A set with this release in which the failure is gone, and none is new."""
        tolerated = causes(self.start.result.failures) - causes([failure])
        for _ in range(0 if release in self._failing else MAX_WALK):
            try:
                # Most releases fail as before, and one package is far less to read than all.
                quick = solver.solve(limits, only=filter(None, [failure.package]))
                if causes(quick.result.failures) & causes([failure]):
                    self._failing.update([release] if fails_alone(failure) else ())
                    return None
                solution = solver.solve(limits)
            except (UnresolvableError, LimitError):
                return None
            new = [each for each in solution.result.failures if causes([each]) - tolerated]
            if not new:
                return solution if release.name in solution.installation.versions else None
            # A partner whose metadata does not say that it must move along.
            pairs = [{each.package, each.partner} for each in new if each.partner]
            partners = {n for pair in pairs if release.name in pair for n in pair - {release.name}}
            movable = [name for name in limits.preferred if name in partners]
            if not movable or len(pairs) < len(new):
                return None
            banned = limits.banned.union(release_of(solution, name) for name in movable)
            limits = replace(limits, banned=banned)
        return None


def _first_passing(probe: Callable[[int], ReleaseMove | None], count: int) -> ReleaseMove | None:
    """Take ever longer strides to a release that passes, then bisect back to the nearest."""
    bad = -1
    for good in sorted({min(2**power - 1, count - 1) for power in range(count.bit_length() + 1)}):
        if count and probe(good):
            while good - bad > 1:
                middle = (good + bad) // 2
                bad, good = (bad, middle) if probe(middle) else (middle, good)
            return probe(good)
        bad = good
    return None

"""Check releases that the installer does not pick today, but could after a conflict."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.errors import LimitError
from pinguard.model.finding import FixKind
from pinguard.solve.exclusions import Exclusion, exclusion_for, restrictions_for
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.pin_search import PinnedSolution
from pinguard.solve.restrictions import Release
from pinguard.solve.solver import Solution, Solver
from pinguard.verdict.dependencies import is_fixed
from pinguard.verdict.loading.package import uses_image_gpu
from pinguard.wheels.zip.directory import InvalidArchiveError

LOOK_BACK = 5


class ReleaseProbe:
    def __init__(self, solver: Solver, pinned: PinnedSolution) -> None:
        self._solver = solver
        self._pinned = pinned
        self._solution = pinned.solution

    def versions(self, name: NormalizedName, *, allowed: bool = False) -> Iterator[Version]:
        return self._solver.dry_run.offered(name, self._solution.installation, allowed=allowed)

    def probe(self, release: Release, *, alone: bool) -> Solution | None:
        """The pinned set, with this release in it and whatever must move along.

        `alone` checks only its own libraries, without the GPU code that is most of a wheel.
        """
        graph = self._solution.result.graph
        children = (e.name for e in graph.edges.get(release.name, ()) if is_fixed(e.requirement))
        tied = {release.name, *graph.pinned_by(release.name), *children}
        only = [release.name] if alone else None
        others = [
            exclusion for exclusion in self._pinned.exclusions if exclusion.release.name not in tied
        ]
        restrictions = restrictions_for(others, self._solution, allow_major=True)
        exactly = {release.name: SpecifierSet(f"==={release.version}")}
        restrictions = replace(restrictions, specifiers=exactly)
        try:
            solution = self._solver.solve(restrictions, only=only, gpu_code=not alone)
        except (UnresolvableError, LimitError, InvalidArchiveError):
            return None
        return solution if release.name in solution.installation.touched else None

    def exclude_older(self) -> Iterator[Exclusion]:
        """A later conflict can send pip below the chosen release, so those must load too."""
        choices, result = self._solution.installation.choices, self._solution.result
        for subject in result.environment.checked:
            name, chosen = subject.name, choices[subject.name]
            if chosen.artifact is None or subject.unread or name in result.graph.guessed:
                continue
            if not uses_image_gpu(result.environment, result.facts, subject):
                continue
            older = (v for v in self.versions(name, allowed=True) if v < chosen.version)
            for version in islice(older, LOOK_BACK):
                solution = self.probe(Release(name, version), alone=True)
                for failure in solution.result.failures if solution else ():
                    if solution and failure.package == name and failure.mend is FixKind.RELEASE:
                        yield exclusion_for(failure, solution)

"""Judge releases that the installer would not pick today, but could be sent to."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.errors import LimitError
from pinguard.model.finding import FixKind
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.graph import is_fixed
from pinguard.solve.mend import Mending
from pinguard.solve.restrictions import Release
from pinguard.solve.solver import Solution, Solver
from pinguard.solve.vetoes import Veto, restrictions_for, veto_for
from pinguard.wheels.zip.directory import InvalidArchiveError

LOOK_BACK = 5


class Prober:
    def __init__(self, solver: Solver, mending: Mending) -> None:
        self._solver = solver
        self._mending = mending
        self._solution = mending.solution

    def versions(self, name: NormalizedName, *, allowed: bool = False) -> Iterator[Version]:
        return self._solver.dry_run.offered(name, self._solution.installation, allowed=allowed)

    def probe(self, release: Release, *, alone: bool) -> Solution | None:
        """The mended set, with this release in it and whatever must move along.

        `alone` judges only its own libraries, without the GPU code that is most of a wheel.
        """
        graph = self._solution.outcome.graph
        children = (e.name for e in graph.edges.get(release.name, ()) if is_fixed(e.requirement))
        held = {release.name, *graph.lockstep(release.name), *children}
        only = [release.name] if alone else None
        others = [veto for veto in self._mending.vetoes if veto.release.name not in held]
        restrictions = restrictions_for(others, self._solution, allow_major=True)
        exactly = {release.name: SpecifierSet(f"==={release.version}")}
        restrictions = replace(restrictions, specifiers=exactly)
        try:
            solution = self._solver.solve(restrictions, only=only, gpu_code=not alone)
        except (UnresolvableError, LimitError, InvalidArchiveError):
            return None
        return solution if release.name in solution.installation.touched else None

    def look_back(self) -> Iterator[Veto]:
        """A later conflict can send pip below the chosen release, so those must load too."""
        choices, outcome = self._solution.installation.choices, self._solution.outcome
        for name in sorted(outcome.uses_image_gpu - outcome.graph.guessed):
            chosen = choices[name]
            if chosen.artifact is None:
                continue
            older = (v for v in self.versions(name, allowed=True) if v < chosen.version)
            for version in islice(older, LOOK_BACK):
                solution = self.probe(Release(name, version), alone=True)
                for failure in solution.outcome.failures if solution else ():
                    if solution and failure.package == name and failure.mend is FixKind.RELEASE:
                        yield veto_for(failure, solution)

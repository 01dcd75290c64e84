"""One build on one target: resolve it under given restrictions, read it, and check it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.artifact import Artifact, Metadata
from pinguard.model.build import Step, UncheckedStep
from pinguard.model.distribution import Distribution
from pinguard.solve.candidates import Choice
from pinguard.solve.install import DryRun, Installation
from pinguard.solve.restrictions import Restrictions
from pinguard.verdict.checker import Checker, CheckResult
from pinguard.verdict.checks import Check
from pinguard.verdict.dependencies import build_graph
from pinguard.verdict.environment import StepChange
from pinguard.wheels.once import Once
from pinguard.wheels.repository import Repository

_RESULTS_KEPT = 4
"""Each holds a model of the whole environment, and a search returns only to its last few."""


class Solution(NamedTuple):
    installation: Installation
    result: CheckResult

    @property
    def unreachable(self) -> set[object]:
        """What could not be looked up or fetched, so that what it needs is unknown."""
        files = (each.artifact for each in self.result.distributions.values() if each.unread)
        unread = (file for file in files if file and file.is_wheel)
        unfetched = (choice.artifact for choice in self.installation.unfetched)
        return {*unread, *unfetched, *(step.package for step in self.installation.unchecked)}


class Solver:
    def __init__(
        self,
        repository: Repository,
        checker: Checker,
        steps: Sequence[Step],
        unchecked_steps: tuple[UncheckedStep, ...] = (),
        *,
        offline_ok: bool = False,
        partial: bool = False,
        fresh: NormalizedName | None = None,
    ) -> None:
        self.checker = checker
        target, dependencies = checker.target, checker.dependencies
        self.dry_run = DryRun(repository, target, steps, dependencies, offline_ok, fresh)
        self._repository = repository
        self._unchecked_steps = unchecked_steps
        self._partial = partial
        self._switches = frozenset(name for s in steps if s.run for name in s.run.variables)
        self._results: Once[object, CheckResult] = Once(keep=_RESULTS_KEPT)

    def solve(
        self,
        restrictions: Restrictions | None = None,
        *,
        only: Iterable[NormalizedName] | None = None,
        gpu_code: bool = True,
        checks: tuple[Check, ...] | None = None,
    ) -> Solution:
        """With `only`, the other packages only provide libraries. `checks` defaults to all."""
        installation = self.dry_run.install(restrictions or Restrictions())
        subjects = installation.touched if only is None else installation.touched & set(only)
        key = (frozenset(installation.choices.values()), subjects, installation.unchecked, gpu_code)
        result = self._results.get(
            (key, checks), lambda: self._check(installation, subjects, gpu_code, checks)
        )
        return Solution(installation, result)

    def resolve(self, restrictions: Restrictions, earlier: Solution) -> Solution:
        """Reads only metadata. All but the installation and its graph are those of `earlier`."""
        installation = self.dry_run.install(restrictions)
        metadata = {name: c.metadata(self._repository) for name, c in installation.choices.items()}
        graph = build_graph(metadata, installation.lines, self.checker.dependencies)
        return Solution(installation, earlier.result._replace(graph=graph))

    def _check(
        self,
        installation: Installation,
        subjects: frozenset[NormalizedName],
        gpu_code: bool,
        checks: tuple[Check, ...] | None,
    ) -> CheckResult:
        choices, actions = installation.choices.values(), installation.actions
        files = [c.artifact for c in choices if c.artifact]
        read = dict(zip(files, self._repository.distributions(files), strict=True))

        def distribution(choice: Choice) -> Distribution:
            if choice.preinstalled:
                return choice.preinstalled
            assert choice.artifact
            # Of a release that is gone again, only the names of its files matter.
            return read.get(choice.artifact) or _unopened(choice.artifact)

        fits = self.dry_run.fits
        return self.checker.check(
            list(map(distribution, choices)),
            subjects,
            installation.lines,
            replaced=installation.replaced,
            unchecked_steps=self._unchecked_steps + installation.unchecked,
            partial=self._partial,
            switches=self._switches,
            changes=tuple(StepChange(distribution(c), s, gone, fits(c)) for c, s, gone in actions),
            gpu_code=gpu_code,
            checks=checks,
        )


def _unopened(file: Artifact) -> Distribution:
    unread = None if file.is_wheel else "built from source"
    key = f"{file.sha256 or ''}/{file.filename}"
    return Distribution(key, Metadata(file.name, file.version), artifact=file, unread=unread)

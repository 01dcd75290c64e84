"""One build on one target: resolve it under given restrictions, read it, and check it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.build import Step, UncheckedStep
from pinguard.solve.install import DryRun, Installation
from pinguard.solve.restrictions import Restrictions
from pinguard.verdict.checker import Checker, CheckResult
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
    ) -> Solution:
        """With `only`, the other packages only provide libraries."""
        installation = self.dry_run.install(restrictions or Restrictions())
        subjects = installation.touched if only is None else installation.touched & set(only)
        key = (frozenset(installation.choices.values()), subjects, installation.unchecked, gpu_code)
        result = self._results.get(key, lambda: self._check(installation, subjects, gpu_code))
        return Solution(installation, result)

    def _check(
        self, installation: Installation, subjects: frozenset[NormalizedName], gpu_code: bool
    ) -> CheckResult:
        choices = installation.choices.values()
        read = iter(self._repository.distributions(c.artifact for c in choices if c.artifact))
        return self.checker.check(
            [choice.preinstalled or next(read) for choice in choices],
            subjects,
            installation.lines,
            replaced=installation.replaced,
            unchecked_steps=self._unchecked_steps + installation.unchecked,
            partial=self._partial,
            switches=self._switches,
            gpu_code=gpu_code,
        )

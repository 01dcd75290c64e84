"""One build on one target: resolve it under given restrictions, read it, and judge it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.build import Step, UncheckedStep
from pinguard.solve.install import DryRun, Installation
from pinguard.solve.outcome import Judge, Outcome
from pinguard.solve.restrictions import Restrictions
from pinguard.wheels.once import Once
from pinguard.wheels.repository import BUILT_FROM_SOURCE, Repository

_OUTCOMES_KEPT = 4
"""Each holds a model of the whole environment, and a search returns only to its last few."""


class Solution(NamedTuple):
    installation: Installation
    outcome: Outcome

    @property
    def out_of_reach(self) -> set[object]:
        """What could not be looked up or fetched, so that what it needs is unknown."""
        files = (d for d in self.outcome.distributions.values() if d.artifact)
        unread = (each.artifact for each in files if each.unread not in (None, BUILT_FROM_SOURCE))
        return {*unread, *(gap.package for gap in self.installation.gaps)}


class Solver:
    def __init__(
        self,
        repository: Repository,
        judge: Judge,
        steps: Sequence[Step],
        gaps: tuple[UncheckedStep, ...] = (),
        *,
        offline_ok: bool = False,
        partial: bool = False,
        fresh: NormalizedName | None = None,
    ) -> None:
        self.judge = judge
        self.dry_run = DryRun(
            repository, judge.target, steps, judge.dependencies, offline_ok=offline_ok, fresh=fresh
        )
        self._repository = repository
        self._gaps = gaps
        self._partial = partial
        self._switches = frozenset(name for s in steps if s.run for name in s.run.variables)
        self._outcomes: Once[object, Outcome] = Once(keep=_OUTCOMES_KEPT)

    def solve(
        self,
        restrictions: Restrictions | None = None,
        *,
        only: Iterable[NormalizedName] | None = None,
        gpu_code: bool = True,
    ) -> Solution:
        """With `only`, the other packages are no more than neighbours."""
        installation = self.dry_run.install(restrictions or Restrictions())
        subjects = installation.touched if only is None else installation.touched & set(only)
        key = (frozenset(installation.choices.values()), subjects, installation.gaps, gpu_code)
        outcome = self._outcomes.get(key, lambda: self._judge(installation, subjects, gpu_code))
        return Solution(installation, outcome)

    def _judge(
        self, installation: Installation, subjects: frozenset[NormalizedName], gpu_code: bool
    ) -> Outcome:
        choices = installation.choices.values()
        read = iter(self._repository.distributions(c.artifact for c in choices if c.artifact))
        return self.judge.judge(
            [choice.preinstalled or next(read) for choice in choices],
            subjects,
            installation.demands,
            replaced=installation.replaced,
            gaps=self._gaps + installation.gaps,
            partial=self._partial,
            switches=self._switches,
            gpu_code=gpu_code,
        )

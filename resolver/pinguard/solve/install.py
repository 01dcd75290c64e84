"""What a build's steps leave installed, worked out without installing anything."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version
from resolvelib import BaseReporter, ResolutionImpossible, ResolutionTooDeep, Resolver

from pinguard.model.build import Demand, Gap, Step
from pinguard.model.distribution import Distribution
from pinguard.model.errors import LimitError
from pinguard.model.target import Target
from pinguard.solve.candidates import Choice, Shelf
from pinguard.solve.explain import explain
from pinguard.solve.graph import Dependencies
from pinguard.solve.lookahead import Lookahead
from pinguard.solve.provider import Candidate, Key, Need, Provider
from pinguard.solve.restrictions import Restrictions
from pinguard.solve.straight import first_choices
from pinguard.solve.tags import tag_ranks
from pinguard.wheels.repository import Repository

MAX_BACKTRACKING_ROUNDS = 20_000


@dataclass(frozen=True)
class Installation:
    choices: Mapping[NormalizedName, Choice]
    """Everything that is there in the end, in the order of installation."""
    touched: frozenset[NormalizedName]
    """What the steps installed, or found already there."""
    demands: tuple[Demand, ...]
    replaced: tuple[Distribution, ...]
    gaps: tuple[Gap, ...]

    @property
    def versions(self) -> dict[NormalizedName, Version]:
        return {name: self.choices[name].version for name in sorted(self.touched)}


class DryRun:
    def __init__(
        self,
        repository: Repository,
        target: Target,
        steps: Sequence[Step],
        dependencies: Dependencies,
        *,
        offline_ok: bool = False,
        fresh: NormalizedName | None = None,
    ) -> None:
        """`fresh` is taken from the index even if the target has it."""
        self._fresh = fresh
        self.repository = repository
        self._target = target
        self._dependencies = dependencies
        self._offline_ok = offline_ok
        ranks = tag_ranks(target)
        self.shelves = [Shelf(repository, step, dependencies.markers, ranks) for step in steps]
        self._preinstalled = {each.name: each for each in target.files.installed(target.python)}

    def install(self, restrictions: Restrictions) -> Installation:
        present = {n: Choice(n, d.version, None, d) for n, d in self._preinstalled.items()}
        present = {name: choice for name, choice in present.items() if name != self._fresh}
        touched: set[NormalizedName] = set()
        demands: list[Demand] = []
        gaps: dict[NormalizedName, Gap] = {}
        projects: frozenset[NormalizedName] = frozenset()
        for shelf in self.shelves:
            step = shelf.step
            projects = projects.difference(step.removes).union(step.projects)
            present = {name: c for name, c in present.items() if name not in step.removes}
            asked = [each for each in step.demands if shelf.markers.applies(each.requirement)]
            chosen, skipped = self._resolve(shelf, asked, present, restrictions, projects)
            stays = (
                () if step.sync else [n for n in present if n not in chosen and n not in skipped]
            )
            present = {**{name: present[name] for name in stays}, **chosen}
            touched |= chosen.keys()
            demands += (d for d in asked if canonicalize_name(d.requirement.name) in chosen)
            gaps.update(skipped)
        kept = {choice.preinstalled for choice in present.values()}
        replaced = tuple(each for each in self._preinstalled.values() if each not in kept)
        return Installation(
            present,
            frozenset(touched & present.keys()),
            tuple(demands),
            replaced,
            (*gaps.values(),),
        )

    def _resolve(
        self,
        shelf: Shelf,
        demands: Sequence[Demand],
        present: Mapping[NormalizedName, Choice],
        restrictions: Restrictions,
        met: frozenset[NormalizedName],
    ) -> tuple[dict[NormalizedName, Choice], dict[NormalizedName, Gap]]:
        with closing(Lookahead(shelf, self._dependencies)) as lookahead:
            provider = Provider(
                shelf,
                self._dependencies,
                present,
                restrictions,
                lookahead,
                met,
                offline_ok=self._offline_ok,
            )
            needs = [need for each in demands for need in provider.needs(each.requirement, each)]
            found = first_choices(needs, provider) or self._search(needs, provider)
        chosen = {key.name: each.choice for key, each in found.items() if each.choice}
        return chosen, {name: gap for name, gap in provider.gaps.items() if name not in chosen}

    def _search(self, needs: Sequence[Need], provider: Provider) -> Mapping[Key, Candidate]:
        rounds = MAX_BACKTRACKING_ROUNDS + len(needs)
        try:
            return Resolver(provider, BaseReporter()).resolve(needs, max_rounds=rounds).mapping
        except ResolutionImpossible as error:
            raise explain(list(error.causes), provider, self._target) from None
        except ResolutionTooDeep:
            raise LimitError(
                f"no solution was found in {rounds} rounds of the resolver",
                hint="give lower bounds to the requirements that have none",
                source=provider.shelf.step.source,
            ) from None

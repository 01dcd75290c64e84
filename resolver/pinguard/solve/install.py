"""What a build's steps leave installed, worked out without installing anything."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version
from resolvelib import BaseReporter, ResolutionImpossible, ResolutionTooDeep
from resolvelib.resolvers import Resolution

from pinguard.model.build import RequirementLine, Step, UncheckedStep
from pinguard.model.distribution import Distribution
from pinguard.model.errors import LimitError, UnreachableError
from pinguard.model.target import Target
from pinguard.solve.candidates import Choice, Shelf
from pinguard.solve.explain import explain
from pinguard.solve.graph import Dependencies
from pinguard.solve.lookahead import Lookahead
from pinguard.solve.provider import Candidate, Key, Need, Provider
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.solve.straight import first_choices, reached
from pinguard.solve.tags import tag_ranks
from pinguard.wheels.repository import Repository

MAX_BACKTRACKING_ROUNDS = 20_000


@dataclass(frozen=True)
class Installation:
    choices: Mapping[NormalizedName, Choice]
    """Everything that is there in the end, in the order of installation."""
    touched: frozenset[NormalizedName]
    """What the steps installed, or found already there."""
    history: frozenset[Release]
    """Every release that a step settled on, also those that a later one replaced."""
    demands: tuple[RequirementLine, ...]
    constraints: tuple[RequirementLine, ...]
    """The user's constraints and overrides that bear on a package."""
    replaced: tuple[Distribution, ...]
    gaps: tuple[UncheckedStep, ...]

    @cached_property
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
        self._target = target
        self._dependencies = dependencies
        self._offline_ok = offline_ok
        ranks = tag_ranks(target)
        self.shelves = [Shelf(repository, step, dependencies.markers, ranks) for step in steps]
        self._preinstalled = {each.name: each for each in target.files.installed(target.python)}

    def install(self, restrictions: Restrictions) -> Installation:
        present = {n: Choice(n, d.version, None, d) for n, d in self._preinstalled.items()}
        present = {name: choice for name, choice in present.items() if name != self._fresh}
        history: set[Release] = set()
        demands: list[RequirementLine] = []
        constraints: list[RequirementLine] = []
        gaps: dict[NormalizedName, UncheckedStep] = {}
        projects: frozenset[NormalizedName] = frozenset()
        for shelf in self.shelves:
            step = shelf.step
            projects = projects.difference(step.removes).union(step.projects)
            present = {name: c for name, c in present.items() if name not in step.removes}
            chosen, skipped = self._resolve(shelf, present, restrictions, projects)
            stays = {n: c for n, c in present.items() if n not in chosen and n not in skipped}
            present = chosen if step.sync else {**stays, **chosen}
            history.update(Release(name, choice.version) for name, choice in chosen.items())
            demands += shelf.applying(step.demands, chosen)
            constraints += shelf.applying((*step.constraints, *step.overrides), chosen)
            gaps.update(skipped)
        kept = {choice.preinstalled for choice in present.values()}
        return Installation(
            choices=present,
            touched=frozenset(release.name for release in history if release.name in present),
            history=frozenset(history),
            demands=tuple(demands),
            constraints=tuple(constraints),
            replaced=tuple(each for each in self._preinstalled.values() if each not in kept),
            gaps=tuple(gaps.values()),
        )

    def offered(
        self, name: NormalizedName, installation: Installation, *, allowed: bool = False
    ) -> Iterator[Version]:
        """What the target can install, newest first; with `allowed`, only what the user allows."""
        choice = installation.choices.get(name)
        shelf = next((s for s in self.shelves if choice and s.step is choice.step), None)
        shelf = shelf or next(s for s in reversed(self.shelves) if s.step.demands)
        own = shelf.applying((*shelf.step.demands, *shelf.step.constraints), [name])
        own = own if allowed else []
        if any(demand.requirement.url for demand in own):
            return
        specifier = SpecifierSet(",".join(str(demand.requirement.specifier) for demand in own))
        try:
            yield from (each.version for each in shelf.choices(name, specifier))
        except UnreachableError:
            if not self._offline_ok:
                raise

    def _resolve(
        self,
        shelf: Shelf,
        present: Mapping[NormalizedName, Choice],
        restrictions: Restrictions,
        met: frozenset[NormalizedName],
    ) -> tuple[dict[NormalizedName, Choice], dict[NormalizedName, UncheckedStep]]:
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
            needs = provider.roots()
            found = first_choices(needs, provider) or search(needs, provider, self._target)
        chosen = {key.name: each.choice for key, each in found.items() if each.choice}
        return chosen, {name: gap for name, gap in provider.gaps.items() if name not in chosen}


def search(needs: Sequence[Need], provider: Provider, target: Target) -> Mapping[Key, Candidate]:
    rounds = MAX_BACKTRACKING_ROUNDS + len(needs)
    try:
        # `Resolver` recurses for ever on a dependency cycle that a withdrawn release left behind.
        pinned = Resolution(provider, BaseReporter()).resolve(needs, max_rounds=rounds).mapping
        return reached(needs, pinned, lambda key: provider.get_dependencies(pinned[key]))
    except ResolutionImpossible as error:
        raise explain(list(error.causes), provider, target) from None
    except ResolutionTooDeep:
        raise LimitError(
            f"no solution was found in {rounds} rounds of the resolver",
            hint="give lower bounds to the requirements that have none",
            source=provider.shelf.step.source,
        ) from None

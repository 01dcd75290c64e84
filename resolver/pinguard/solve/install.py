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
from pinguard.solve.candidates import CandidateFinder, Choice, tag_ranks
from pinguard.solve.explain import explain
from pinguard.solve.greedy import reached, resolve_greedily
from pinguard.solve.provider import Candidate, Identifier, Provider, ResolverRequirement
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.verdict.dependencies import Dependencies
from pinguard.wheels.repository import Repository

MAX_BACKTRACKING_ROUNDS = 20_000


@dataclass(frozen=True)
class Installation:
    choices: Mapping[NormalizedName, Choice]
    """Everything that is there in the end, in the order of installation."""
    touched: frozenset[NormalizedName]
    """What the steps installed, or found already there."""
    history: frozenset[Release]
    """Every release that a step chose, also those that a later one replaced."""
    lines: tuple[RequirementLine, ...]
    constraints: tuple[RequirementLine, ...]
    """The user's constraints and overrides that apply to a package."""
    replaced: tuple[Distribution, ...]
    unchecked: tuple[UncheckedStep, ...]
    unfetched: frozenset[Choice]
    """Those of `choices` whose metadata could not be fetched."""

    @cached_property
    def versions(self) -> dict[NormalizedName, Version]:
        return {name: self.choices[name].version for name in sorted(self.touched)}


@dataclass(eq=False)
class DryRun:
    repository: Repository
    target: Target
    steps: Sequence[Step]
    dependencies: Dependencies
    offline_ok: bool = False
    fresh: NormalizedName | None = None
    """It is taken from the index even if the target has it."""

    def __post_init__(self) -> None:
        markers, ranks = self.dependencies.markers, tag_ranks(self.target)
        self.finders = [CandidateFinder(self.repository, s, markers, ranks) for s in self.steps]
        self._preinstalled = {d.name: d for d in self.target.files.installed(self.target.python)}

    def install(self, restrictions: Restrictions) -> Installation:
        present = {n: Choice(n, d.version, None, d) for n, d in self._preinstalled.items()}
        present = {name: choice for name, choice in present.items() if name != self.fresh}
        history: set[Release] = set()
        lines: list[RequirementLine] = []
        constraints: list[RequirementLine] = []
        unchecked: dict[NormalizedName, UncheckedStep] = {}
        unfetched: set[Choice] = set()
        projects: frozenset[NormalizedName] = frozenset()
        for finder in self.finders:
            step = finder.step
            projects = projects.difference(step.removes).union(step.projects)
            present = {name: c for name, c in present.items() if name not in step.removes}
            provider = Provider(
                finder, self.dependencies, present, restrictions, projects, self.offline_ok
            )
            chosen = _resolve(provider, self.target)
            skipped = {name: why for name, why in provider.unchecked.items() if name not in chosen}
            stays = {n: c for n, c in present.items() if n not in chosen and n not in skipped}
            present = chosen if step.sync else {**stays, **chosen}
            history.update(Release(name, choice.version) for name, choice in chosen.items())
            lines += finder.applying(step.demands, chosen)
            constraints += finder.applying((*step.constraints, *step.overrides), chosen)
            unchecked.update(skipped)
            unfetched |= provider.unfetched
        kept = {choice.preinstalled for choice in present.values()}
        return Installation(
            choices=present,
            touched=frozenset(release.name for release in history if release.name in present),
            history=frozenset(history),
            lines=tuple(lines),
            constraints=tuple(constraints),
            replaced=tuple(each for each in self._preinstalled.values() if each not in kept),
            unchecked=tuple(unchecked.values()),
            unfetched=frozenset(unfetched.intersection(present.values())),
        )

    def offered(
        self, name: NormalizedName, installation: Installation, *, allowed: bool = False
    ) -> Iterator[Version]:
        """What the target can install, newest first; with `allowed`, only what the user allows."""
        choice = installation.choices.get(name)
        finder = next((f for f in self.finders if choice and f.step is choice.step), None)
        finder = finder or next(f for f in reversed(self.finders) if f.step.demands)
        own = finder.applying((*finder.step.demands, *finder.step.constraints), [name])
        own = own if allowed else []
        if any(line.requirement.url for line in own):
            return
        specifier = SpecifierSet(",".join(str(line.requirement.specifier) for line in own))
        try:
            yield from (each.version for each in finder.choices(name, specifier))
        except UnreachableError:
            if not self.offline_ok:
                raise


def _resolve(provider: Provider, target: Target) -> dict[NormalizedName, Choice]:
    with closing(provider.prefetcher):
        roots = provider.roots()
        found = resolve_greedily(roots, provider) or search(roots, provider, target)
    return {key.name: each.choice for key, each in found.items() if each.choice}


def search(
    roots: Sequence[ResolverRequirement], provider: Provider, target: Target
) -> Mapping[Identifier, Candidate]:
    rounds = MAX_BACKTRACKING_ROUNDS + len(roots)
    try:
        # `Resolver` recurses for ever on a dependency cycle that a withdrawn release left behind.
        chosen = Resolution(provider, BaseReporter()).resolve(roots, max_rounds=rounds).mapping
        return reached(roots, chosen, lambda key: provider.get_dependencies(chosen[key]))
    except ResolutionImpossible as error:
        raise explain(list(error.causes), provider, target) from None
    except ResolutionTooDeep:
        raise LimitError(
            f"no solution was found in {rounds} rounds of the resolver",
            hint="give lower bounds to the requirements that have none",
            source=provider.finder.step.source,
        ) from None

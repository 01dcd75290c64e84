"""What a build's steps leave installed, worked out without installing anything."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import NormalizedName
from packaging.version import Version
from resolvelib import BaseReporter, ResolutionImpossible, ResolutionTooDeep
from resolvelib.resolvers import Resolution

from pinguard.model.build import Builder, Installer, RequirementLine, Step, UncheckedStep
from pinguard.model.distribution import Distribution
from pinguard.model.errors import LimitError, UnreachableError
from pinguard.model.target import Target
from pinguard.solve.candidates import CandidateFinder, Choice, tag_ranks
from pinguard.solve.explain import UnresolvableError, explain
from pinguard.solve.greedy import reached, resolve_greedily
from pinguard.solve.provider import Provider
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.solve.structs import Candidate, Identifier, ResolverRequirement
from pinguard.solve.unreachable import unanswered_places
from pinguard.verdict.dependencies import Dependencies
from pinguard.wheels.repository import Repository

MAX_BACKTRACKING_ROUNDS = 20_000


class Action(NamedTuple):
    """A step installs or uninstalls a release."""

    choice: Choice
    step: Step
    removes: bool = False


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
    actions: tuple[Action, ...] = ()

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
        self._systems = {
            each: self._system(each) for each in {None, *(s.builder for s in self.steps)}
        }
        self.finders = []
        for step in self.steps:
            _, dependencies, ranks = self._systems[step.builder]
            self.finders.append(CandidateFinder(self.repository, step, dependencies.markers, ranks))
        self._preinstalled = {d.name: d for d in self.target.files.installed(self.target.python)}

    def _system(self, builder: Builder | None) -> tuple[Target, Dependencies, dict[Tag, int]]:
        """Tags and markers are those of the stage in which the installer runs."""
        if builder is None or builder.target is None:
            return self.target, self.dependencies, tag_ranks(self.target)
        target = builder.target
        if builder.python is None:
            target = replace(target, python=self.target.python)
        return target, Dependencies(target, self.dependencies.rules), tag_ranks(target)

    def fits(self, choice: Choice) -> bool:
        """Whether an installer on the target itself would accept its file."""
        tags = choice.artifact.tags if choice.artifact else ()
        return not tags or any(tag in self._systems[None][2] for tag in tags)

    def install(self, restrictions: Restrictions) -> Installation:
        present = {n: Choice(n, d.version, None, d) for n, d in self._preinstalled.items()}
        present = {name: choice for name, choice in present.items() if name != self.fresh}
        history: set[Release] = set()
        lines: list[RequirementLine] = []
        constraints: list[RequirementLine] = []
        unchecked: dict[NormalizedName, UncheckedStep] = {}
        unfetched: set[Choice] = set()
        unknown: dict[NormalizedName, bool] = {}
        places: list[UncheckedStep] = []
        actions: list[Action] = []
        projects: frozenset[NormalizedName] = frozenset()
        settled: set[NormalizedName] = set()
        before = Step()
        for finder in self.finders:
            step = finder.step
            plain = step.installer is Installer.PIP and not (step.sync or restrictions.pairs)
            same = (step.constraints, step.builder) == (before.constraints, before.builder)
            if step.removes or not (plain and same):
                settled = set()
            before = step
            projects = projects.difference(step.removes).union(step.projects)
            actions += (Action(present.pop(n), step, True) for n in step.removes if n in present)
            target, dependencies, _ = self._systems[step.builder]
            unknown = {name: copy for name, copy in unknown.items() if name not in step.removes}
            provider = Provider(
                finder, dependencies, present, restrictions, projects, self.offline_ok, unknown
            )
            found = _only_adding(replace(provider, settled=settled)) if settled else None
            found = found or _resolve(provider, target)
            picking = self._beside(provider, {**present, **found})
            if picking is not dependencies:
                provider = replace(provider, dependencies=picking)
                found = _resolve(provider, target)
            chosen = {name: c for name, c in found.items() if c and not c.assumed}
            skipped = {name: why for name, why in provider.unchecked.items() if name not in chosen}
            left, unanswered = self._left_unknown(finder, found)
            unknown = {n: copy for n, copy in (left | unknown).items() if n not in chosen}
            places += unanswered
            for name in (*skipped, *left):
                present.pop(name, None)
            done = list(_apply(step, chosen, present))
            actions += done
            if skipped or left or any(action.removes for action in done):
                settled = set()
            if plain and not (skipped or step.no_deps):
                settled.update(chosen)
            history.update(Release(name, choice.version) for name, choice in chosen.items())
            lines += finder.applying(step.demands, chosen)
            constraints += finder.applying((*step.constraints, *step.overrides), chosen)
            unchecked.update(skipped)
            unfetched |= provider.unfetched
            unfetched.update(c for c in chosen.values() if c.artifact and c.preinstalled)
        kept = {choice.preinstalled for choice in present.values()}
        return Installation(
            choices=present,
            touched=frozenset(release.name for release in history if release.name in present),
            history=frozenset(history),
            lines=tuple(lines),
            constraints=tuple(constraints),
            replaced=tuple(each for each in self._preinstalled.values() if each not in kept),
            unchecked=(
                *unchecked.values(),
                *(each for each in places if each.package is None or each.package in unknown),
            ),
            unfetched=frozenset(unfetched.intersection(present.values())),
            actions=tuple(actions),
        )

    def _left_unknown(
        self, finder: CandidateFinder, found: Mapping[NormalizedName, Choice | None]
    ) -> tuple[dict[NormalizedName, bool], list[UncheckedStep]]:
        """What the step takes from a place that did not answer, as in `Provider.unknown`."""
        step = finder.step
        lookups = {
            name: finder.partial[name]
            for name, choice in sorted(found.items())
            if name in finder.partial and (choice is None or choice.step is step)
        }
        self.repository.outages += (each.error for each in lookups.values())
        left = {n: each for n, each in lookups.items() if (c := found[n]) is None or c.assumed}
        copies = {name for name, each in left.items() if each.is_copy}
        steps = list(unanswered_places(lookups, copies, step.source))
        for name in sorted(left.keys() - copies):
            source = next((line.source for line in finder.applying(step.demands, [name])), None)
            steps.append(left[name].unchecked(source or step.source))
        return {name: name in copies for name in left}, steps

    def _beside(
        self, provider: Provider, choices: Mapping[NormalizedName, Choice | None]
    ) -> Dependencies:
        """What an sdist's build depends on may follow from the framework that was just chosen."""
        known = {name: c for name, c in choices.items() if c and c not in provider.unfetched}
        return provider.dependencies.beside(known, lambda n: known[n].metadata(self.repository))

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


def _apply(
    step: Step, chosen: Mapping[NormalizedName, Choice], present: dict[NormalizedName, Choice]
) -> Iterator[Action]:
    """Update `present`. What is there already is not written again, and keeps its place."""
    new = {name: choice for name, choice in chosen.items() if present.get(name) is not choice}
    unwanted = [name for name in present if name not in chosen] if step.sync else []
    for name in (*unwanted, *new):
        if name in present:
            yield Action(present.pop(name), step, removes=True)
    present.update(new)
    yield from (Action(choice, step) for choice in new.values())


def _only_adding(provider: Provider) -> dict[NormalizedName, Choice | None] | None:
    """The step's result, if it replaces nothing. Only then can what is settled be passed over.

    Going through it again in each step would make a long build quadratic.
    """
    with closing(provider.prefetcher):
        found = resolve_greedily(provider.roots(), provider) or {}
    chosen = {key.name: each.choice for key, each in found.items()}
    keeps = all(provider.installed.get(name, each) is each for name, each in chosen.items())
    return chosen if keeps and not (provider.unchecked or provider.unfetched) else None


def _resolve(provider: Provider, target: Target) -> dict[NormalizedName, Choice | None]:
    with closing(provider.prefetcher):
        roots = provider.roots()
        while True:
            try:
                found = resolve_greedily(roots, provider) or search(roots, provider, target)
            except UnresolvableError as error:
                # A release that pinguard itself has ruled out is not one that may be elsewhere.
                is_own = provider.restrictions != Restrictions()
                if is_own or not provider.finder.give_up(error.names):
                    raise
            else:
                return {key.name: each.choice for key, each in found.items()}


def search(
    roots: Sequence[ResolverRequirement], provider: Provider, target: Target
) -> Mapping[Identifier, Candidate]:
    provider.matches.clear()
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

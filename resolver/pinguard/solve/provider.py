"""The resolvelib provider for one install step."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, filterfalse, takewhile, tee

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from resolvelib import AbstractProvider

from pinguard.model.artifact import Artifact
from pinguard.model.build import Installer, RequirementLine, UncheckedStep
from pinguard.model.distribution import may_satisfy
from pinguard.model.errors import UnreachableError
from pinguard.model.text import one_line
from pinguard.solve.candidates import CandidateFinder, Choice
from pinguard.solve.prefetch import Prefetcher
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.solve.structs import UNUSABLE, Candidate, Identifier, Information, ResolverRequirement
from pinguard.verdict.dependencies import Dependencies, Edge, is_exact
from pinguard.verdict.gpu.builds import is_vendor_wheel
from pinguard.wheels.metadata import InvalidMetadataError

_ANY = SpecifierSet()
_PAIR = "<pair>"  # No package can have such a name.


Rank = tuple[bool, bool, int, bool]


@dataclass(eq=False)
class Provider(AbstractProvider[ResolverRequirement, Candidate, Identifier]):
    finder: CandidateFinder
    dependencies: Dependencies
    installed: Mapping[NormalizedName, Choice]
    restrictions: Restrictions
    projects: frozenset[NormalizedName]
    """The local projects that are installed. A requirement on one of them is met."""
    offline_ok: bool
    unknown: Mapping[NormalizedName, bool]
    """What earlier steps took from a place that did not answer, and whether it copies PyPI's."""
    settled: Container[NormalizedName] = ()
    """Installed packages whose dependencies, at any depth, are known to be met."""

    def __post_init__(self) -> None:
        self.prefetcher = Prefetcher(self.finder, self.dependencies)
        self.unchecked: dict[NormalizedName, UncheckedStep] = {}
        self.unfetched: set[Choice] = set()
        self.matches: dict[object, Iterator[Candidate]] = {}
        self._step = step = self.finder.step
        self._order: dict[NormalizedName, int] = {}
        self._requirements: dict[Candidate, Sequence[ResolverRequirement]] = {}
        self._first = {first.name for first, _ in self.restrictions.pairs}
        self._requested = {each.name for each in step.demands}
        self.constraints = self._by_name(step.constraints)
        self._overridden = {each.name for each in step.overrides}
        self._overrides = self._by_name(step.overrides)

    def _by_name(
        self, lines: Iterable[RequirementLine]
    ) -> dict[NormalizedName, list[RequirementLine]]:
        found = defaultdict(list)
        for line in lines:
            if self.finder.markers.applies(line.requirement):
                found[line.name].append(line)
        return found

    def roots(self) -> list[ResolverRequirement]:
        asked = (
            each for each in self._step.demands if self.finder.markers.applies(each.requirement)
        )
        return [each for line in asked for each in self._expand(line.requirement, line)]

    def _expand(
        self, requirement: Requirement, line: RequirementLine | None = None
    ) -> Iterator[ResolverRequirement]:
        name = canonicalize_name(requirement.name)
        if name in self.projects:
            return
        self._order.setdefault(name, len(self._order))
        replacements = (each.requirement for each in self._overrides.get(name, ()))
        for each in replacements if name in self._overridden else (requirement,):
            named = (each, *(c.requirement for c in self.constraints.get(name, ())))
            url = next((one.url for one in named if one.url), None)
            try:
                direct = self.finder.repository.direct(url) if url else None
            except InvalidMetadataError:
                reason = f"{name} is built from {one_line(url or '')}"
                self.unchecked[name] = UncheckedStep(reason, line.source if line else None, name)
                continue
            extras = frozenset(map(canonicalize_name, requirement.extras | each.extras))
            if direct is None and name not in self.installed:
                self.prefetcher.expect(name, _both(each.specifier, self._limit(name)), extras)
            yield ResolverRequirement(Identifier(name), each.specifier, direct, line)
            if extras and not self._step.no_deps:
                yield ResolverRequirement(Identifier(name, extras), each.specifier, direct, line)

    def _limit(self, name: NormalizedName) -> SpecifierSet:
        limit = self.restrictions.specifiers.get(name, _ANY)
        for constraint in self.constraints.get(name, ()):
            limit &= constraint.requirement.specifier
        return limit

    def identify(self, requirement_or_candidate: ResolverRequirement | Candidate) -> Identifier:
        return requirement_or_candidate.key

    def narrow_requirement_selection(
        self,
        identifiers: Iterable[Identifier],
        resolutions: Mapping[Identifier, Candidate],
        candidates: Mapping[Identifier, Iterator[Candidate]],
        information: Mapping[Identifier, Iterator[Information]],
        backtrack_causes: Sequence[Information],
    ) -> Iterable[Identifier]:
        keys = list(identifiers)
        causes = {cause.requirement.key for cause in backtrack_causes}
        causes |= {cause.parent.key for cause in backtrack_causes if cause.parent}
        return [key for key in keys if key in causes] or keys

    def get_preference(
        self,
        identifier: Identifier,
        resolutions: Mapping[Identifier, Candidate],
        candidates: Mapping[Identifier, Iterator[Candidate]],
        information: Mapping[Identifier, Iterator[Information]],
        backtrack_causes: Sequence[Information],
    ) -> Rank:
        return self.rank(identifier, (each.requirement for each in information[identifier]))

    def rank(self, key: Identifier, requirements: Iterable[ResolverRequirement]) -> Rank:
        """The lowest is decided first."""
        exact = any(each.is_exact for each in requirements)
        return not exact, key.name not in self._first, self._order.get(key.name, -1), not key.extras

    def find_matches(
        self,
        identifier: Identifier,
        requirements: Mapping[Identifier, Iterator[ResolverRequirement]],
        incompatibilities: Mapping[Identifier, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        asked = list(requirements[identifier])
        if identifier.extras:
            asked += requirements.get(Identifier(identifier.name), ())
        # Backtracking meets the same requirements again and again. They live as long as the search.
        key = (identifier, *map(id, asked))
        if (matches := self.matches.get(key)) is None:
            (matches,) = tee(self.candidates(identifier, asked), 1)
            self.matches[key] = matches
        refused = set(incompatibilities[identifier])
        return lambda: filterfalse(refused.__contains__, copy(matches))

    def candidates(
        self, key: Identifier, requirements: Sequence[ResolverRequirement]
    ) -> Iterator[Candidate]:
        self.prefetcher.start()
        if key.name.startswith(_PAIR):
            sides = {Candidate(key, None, each.specifier) for each in requirements}
            yield from sides if len(sides) == 1 else ()
        elif key.name != UNUSABLE:
            yield from (Candidate(key, choice) for choice in self._choices(key.name, requirements))

    def _choices(
        self, name: NormalizedName, requirements: Sequence[ResolverRequirement]
    ) -> Iterator[Choice | None]:
        specifier = self._limit(name)
        for each in requirements:
            specifier = _both(specifier, each.specifier)
        direct = {each.direct for each in requirements if each.direct}
        if not direct and self._stays_unknown(name, specifier):
            yield None
            return
        try:
            yield from self._restricted(name, self._unrestricted(name, specifier, direct))
        except UnreachableError:
            if not self.offline_ok:
                raise
            yield None

    def _stays_unknown(self, name: NormalizedName, specifier: SpecifierSet) -> bool:
        """The installer keeps what is there if it fits, and nothing shows that it does not."""
        if name not in self.unknown or self._step.reinstall:
            return False
        is_certain = name in self._requested and (self._step.upgrade or is_exact(specifier))
        return not (self.unknown[name] and is_certain)

    def _unrestricted(
        self, name: NormalizedName, specifier: SpecifierSet, direct: set[Artifact]
    ) -> Iterator[Choice]:
        if direct:
            file = direct.pop()
            fits = self.finder.fits(file) and specifier.contains(file.version, prereleases=True)
            if fits and not direct:
                yield self.finder.named(file)
            return
        offered = self.finder.choices(name, specifier)
        if name in self.restrictions.preferred:
            offered = self._nearest(name, specifier, offered)
        present = self.installed.get(name)
        if present is None or not may_satisfy(present.version, specifier):
            yield from offered
        elif self._step.reinstall:
            yield from chain(offered, [present])
        else:
            # pip upgrades only what is named, uv all that it resolves.
            is_named = name in self._requested
            if self._step.upgrade and (is_named or self._step.installer is not Installer.PIP):
                newer = self.finder.choices(name, specifier)
                yield from takewhile(lambda choice: choice.version > present.version, newer)
            yield present
            yield from (choice for choice in offered if choice.version != present.version)

    def _nearest(
        self, name: NormalizedName, specifier: SpecifierSet, offered: Iterable[Choice]
    ) -> Iterator[Choice]:
        """The preferred release, then upward, then downward; and what has no wheel last."""
        now = self.restrictions.preferred[name]
        yield from self.finder.choices(name, specifier & Release(name, now).exactly)
        others = [choice for choice in offered if choice.version != now]
        up = [choice for choice in reversed(others) if choice.version > now]
        down = [choice for choice in others if choice.version < now]
        yield from sorted(up + down, key=lambda c: not (c.artifact and c.artifact.is_wheel))

    def _restricted(self, name: NormalizedName, choices: Iterable[Choice]) -> Iterator[Choice]:
        restrictions, walked = self.restrictions, 0
        for choice in choices:
            if name in restrictions.start_versions:
                walked += choice.version < restrictions.start_versions[name]
                if restrictions.is_too_far(name, choice.version, walked):
                    return
            if Release(name, choice.version) not in restrictions.banned:
                yield choice

    def is_satisfied_by(self, requirement: ResolverRequirement, candidate: Candidate) -> bool:
        if requirement.met_by[0] is not candidate and candidate.meets(requirement):
            requirement.met_by[0] = candidate
        return requirement.met_by[0] is candidate

    def get_dependencies(self, candidate: Candidate) -> Sequence[ResolverRequirement]:
        if (found := self._requirements.get(candidate)) is None:
            found = self._requirements[candidate] = self._requirements_of(candidate)
        return found

    def _requirements_of(self, candidate: Candidate) -> Sequence[ResolverRequirement]:
        choice, extras = candidate.choice, candidate.key.extras
        if choice is None:
            return []
        if not extras and choice.name in self.settled and choice is self.installed[choice.name]:
            return []
        self.prefetcher.start()
        self.prefetcher.tried(choice)
        try:
            metadata = choice.metadata(self.finder.repository)
        except InvalidMetadataError as error:
            return [ResolverRequirement(Identifier(UNUSABLE), _ANY, reason=error.message)]
        except UnreachableError:
            if not self.offline_ok:
                raise
            self.unfetched.add(choice)
            return []
        release = Release(choice.name, choice.version)
        if choice.artifact and not self.finder.supports(metadata.requires_python):
            reason = f"{release} requires Python {metadata.requires_python}"
            return [ResolverRequirement(Identifier(UNUSABLE), _ANY, reason=reason)]
        found = list(self._pair_sides(release))
        if extras:
            found.append(ResolverRequirement(Identifier(choice.name), release.exactly))
        for edge in () if self._step.no_deps else self.dependencies.of(metadata, extras):
            if choice.assumed and is_vendor_wheel(edge.name):
                continue
            if edge.guessed and self._is_unobtainable(edge):
                reason = f"{release} lists {edge.name}, which has no file for this target"
                self.unchecked[edge.name] = UncheckedStep(reason, self._step.source, edge.name)
                continue
            others = (each for each in self._expand(edge.requirement) if each.key != candidate.key)
            # A package may ask for its own extras, but not for another release of itself.
            if edge.name == choice.name:
                others = (replace(each, specifier=release.exactly) for each in others)
            found += others
        return found

    def _is_unobtainable(self, edge: Edge) -> bool:
        """An sdist's PKG-INFO may list what only the machine that packed it needed."""
        if edge.requirement.url or edge.name in self.installed or edge.name in self.projects:
            return False
        with suppress(UnreachableError):  # It comes up again when the requirement is resolved.
            return next(self.finder.choices(edge.name, _ANY), None) is None
        return False

    def _pair_sides(self, release: Release) -> Iterator[ResolverRequirement]:
        """A virtual package for each pair, of which the two sides need different versions."""
        for number, pair in enumerate(self.restrictions.pairs):
            if release in pair:
                key = Identifier(NormalizedName(f"{_PAIR}{number}"))
                yield ResolverRequirement(key, SpecifierSet(f"=={pair.index(release)}"))


def _both(one: SpecifierSet, other: SpecifierSet) -> SpecifierSet:
    """`&` builds a new set even where one is empty, as it mostly is."""
    if not len(one):
        return other
    return one & other if len(other) else one

"""The resolvelib provider for one install step."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from resolvelib import AbstractProvider
from resolvelib.structs import RequirementInformation

from pinguard.model.artifact import Artifact
from pinguard.model.build import Installer, RequirementLine, UncheckedStep
from pinguard.model.errors import UnreachableError
from pinguard.model.text import one_line
from pinguard.solve.candidates import Choice, Shelf
from pinguard.solve.graph import Dependencies, Edge, is_exact
from pinguard.solve.lookahead import Lookahead
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.wheels.metadata import InvalidMetadataError

_ANY = SpecifierSet()
# No package can have these names.
UNUSABLE = NormalizedName("<unusable>")
_PAIR = "<pair>"


class Key(NamedTuple):
    name: NormalizedName
    extras: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Need:
    key: Key
    specifier: SpecifierSet = _ANY
    direct: Artifact | None = None
    demand: RequirementLine | None = field(default=None, compare=False)
    reason: str = ""
    """For `UNUSABLE`: why the release that has this need cannot be installed."""
    met_by: list["Candidate | None"] = field(default_factory=lambda: [None], compare=False)
    """The last candidate that met it. resolvelib asks about every need in every round."""

    @cached_property
    def is_exact(self) -> bool:
        return bool(self.direct) or is_exact(self.specifier)


class Candidate(NamedTuple):
    key: Key
    choice: Choice | None
    """None where nothing is to be installed for it."""
    side: SpecifierSet | None = None


Information = RequirementInformation[Need, Candidate]
Rank = tuple[bool, bool, int, bool]


class Provider(AbstractProvider[Need, Candidate, Key]):
    def __init__(
        self,
        shelf: Shelf,
        dependencies: Dependencies,
        installed: Mapping[NormalizedName, Choice],
        restrictions: Restrictions,
        lookahead: Lookahead,
        met: frozenset[NormalizedName],
        *,
        offline_ok: bool,
    ) -> None:
        self.shelf = shelf
        self.gaps: dict[NormalizedName, UncheckedStep] = {}
        self._step = step = shelf.step
        self._dependencies = dependencies
        self._installed = installed
        self._restrictions = restrictions
        self._lookahead = lookahead
        self._met = met
        self._offline_ok = offline_ok
        self._order: dict[NormalizedName, int] = {}
        self._first = {first.name for first, _ in restrictions.pairs}
        self._demanded = {canonicalize_name(each.requirement.name) for each in step.demands}
        self.constraints = self._by_name(step.constraints)
        self._overridden = {canonicalize_name(each.requirement.name) for each in step.overrides}
        self._overrides = self._by_name(step.overrides)

    def _by_name(
        self, demands: Iterable[RequirementLine]
    ) -> dict[NormalizedName, list[RequirementLine]]:
        found = defaultdict(list)
        for demand in demands:
            if self.shelf.markers.applies(demand.requirement):
                found[canonicalize_name(demand.requirement.name)].append(demand)
        return found

    def roots(self) -> list[Need]:
        asked = (d for d in self._step.demands if self.shelf.markers.applies(d.requirement))
        return [need for demand in asked for need in self._needs(demand.requirement, demand)]

    def _needs(
        self, requirement: Requirement, demand: RequirementLine | None = None
    ) -> Iterator[Need]:
        name = canonicalize_name(requirement.name)
        if name in self._met:
            return
        self._order.setdefault(name, len(self._order))
        replacements = (each.requirement for each in self._overrides.get(name, ()))
        for each in replacements if name in self._overridden else (requirement,):
            named = (each, *(c.requirement for c in self.constraints.get(name, ())))
            url = next((one.url for one in named if one.url), None)
            try:
                direct = self.shelf.repository.direct(url) if url else None
            except InvalidMetadataError:
                reason = f"{name} is built from {one_line(url or '')}"
                self.gaps[name] = UncheckedStep(reason, demand.source if demand else None, name)
                continue
            extras = frozenset(map(canonicalize_name, requirement.extras | each.extras))
            if direct is None and name not in self._installed:
                self._lookahead.expect(name, _both(each.specifier, self._limit(name)), extras)
            yield Need(Key(name), each.specifier, direct, demand)
            if extras and not self._step.no_deps:
                yield Need(Key(name, extras), each.specifier, direct, demand)

    def _limit(self, name: NormalizedName) -> SpecifierSet:
        limit = self._restrictions.specifiers.get(name, _ANY)
        for constraint in self.constraints.get(name, ()):
            limit &= constraint.requirement.specifier
        return limit

    def identify(self, requirement_or_candidate: Need | Candidate) -> Key:
        return requirement_or_candidate.key

    def narrow_requirement_selection(
        self,
        identifiers: Iterable[Key],
        resolutions: Mapping[Key, Candidate],
        candidates: Mapping[Key, Iterator[Candidate]],
        information: Mapping[Key, Iterator[Information]],
        backtrack_causes: Sequence[Information],
    ) -> Iterable[Key]:
        keys = list(identifiers)
        causes = {cause.requirement.key for cause in backtrack_causes}
        causes |= {cause.parent.key for cause in backtrack_causes if cause.parent}
        return [key for key in keys if key in causes] or keys

    def get_preference(
        self,
        identifier: Key,
        resolutions: Mapping[Key, Candidate],
        candidates: Mapping[Key, Iterator[Candidate]],
        information: Mapping[Key, Iterator[Information]],
        backtrack_causes: Sequence[Information],
    ) -> Rank:
        return self.rank(identifier, (each.requirement for each in information[identifier]))

    def rank(self, key: Key, needs: Iterable[Need]) -> Rank:
        """The lowest is decided first."""
        exact = any(need.is_exact for need in needs)
        return not exact, key.name not in self._first, self._order.get(key.name, -1), not key.extras

    def find_matches(
        self,
        identifier: Key,
        requirements: Mapping[Key, Iterator[Need]],
        incompatibilities: Mapping[Key, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        needs = list(requirements[identifier])
        if identifier.extras:
            needs += requirements.get(Key(identifier.name), ())
        refused = set(incompatibilities[identifier])
        return lambda: (c for c in self.candidates(identifier, needs) if c not in refused)

    def candidates(self, key: Key, needs: Sequence[Need]) -> Iterator[Candidate]:
        self._lookahead.start()
        if key.name.startswith(_PAIR):
            sides = {Candidate(key, None, need.specifier) for need in needs}
            yield from sides if len(sides) == 1 else ()
        elif key.name != UNUSABLE:
            yield from (Candidate(key, choice) for choice in self._choices(key.name, needs))

    def _choices(self, name: NormalizedName, needs: Sequence[Need]) -> Iterator[Choice | None]:
        specifier = self._limit(name)
        for need in needs:
            specifier = _both(specifier, need.specifier)
        try:
            choices = self._unrestricted(name, specifier, {n.direct for n in needs if n.direct})
            yield from self._restricted(name, choices)
        except UnreachableError as error:
            if not self._offline_ok:
                raise
            source = next((need.demand.source for need in needs if need.demand), None)
            self.gaps[name] = UncheckedStep(
                f"{name} could not be looked up: {error.message}", source, name
            )
            yield None

    def _unrestricted(
        self, name: NormalizedName, specifier: SpecifierSet, direct: set[Artifact]
    ) -> Iterator[Choice]:
        if direct:
            file = direct.pop()
            fits = self.shelf.fits(file) and specifier.contains(file.version, prereleases=True)
            if fits and not direct:
                yield Choice(name, file.version, file, step=self._step)
            return
        offered = self.shelf.choices(name, specifier)
        present = self._installed.get(name)
        if present is None or not specifier.contains(present.version, prereleases=True):
            yield from offered
        elif self._step.reinstall:
            yield from chain(offered, [present])
        else:
            if self._upgrades(name):
                newer = self.shelf.choices(name, specifier)
                yield from (choice for choice in newer if choice.version > present.version)
            yield present
            yield from (choice for choice in offered if choice.version != present.version)

    def _upgrades(self, name: NormalizedName) -> bool:
        # pip upgrades only what is named, uv all that it resolves.
        step = self._step
        return step.upgrade and (name in self._demanded or step.installer is not Installer.PIP)

    def _restricted(self, name: NormalizedName, choices: Iterable[Choice]) -> Iterator[Choice]:
        restrictions = self._restrictions
        walked = 0
        for choice in choices:
            if name in restrictions.anchors:
                walked += choice.version < restrictions.anchors[name]
                if restrictions.is_too_far(name, choice.version, walked):
                    return
            if Release(name, choice.version) not in restrictions.banned:
                yield choice

    def is_satisfied_by(self, requirement: Need, candidate: Candidate) -> bool:
        if requirement.met_by[0] is not candidate and _meets(candidate, requirement):
            requirement.met_by[0] = candidate
        return requirement.met_by[0] is candidate

    def get_dependencies(self, candidate: Candidate) -> Sequence[Need]:
        choice, extras = candidate.choice, candidate.key.extras
        if choice is None:
            return []
        self._lookahead.start()
        try:
            metadata = choice.metadata(self.shelf.repository)
        except InvalidMetadataError as error:
            return [Need(Key(UNUSABLE), reason=error.message)]
        except UnreachableError:
            if not self._offline_ok:
                raise
            return []
        release = Release(choice.name, choice.version)
        if choice.artifact and not self.shelf.supports(metadata.requires_python):
            reason = f"{release} requires Python {metadata.requires_python}"
            return [Need(Key(UNUSABLE), reason=reason)]
        needs = list(self._pair_sides(release))
        if extras:
            needs.append(Need(Key(choice.name), SpecifierSet(f"==={choice.version}")))
        for edge in () if self._step.no_deps else self._dependencies.of(metadata, extras):
            if edge.guessed and self._is_unobtainable(edge):
                reason = f"{release} lists {edge.name}, which has no file for this target"
                self.gaps[edge.name] = UncheckedStep(reason, self._step.source, edge.name)
                continue
            # A package may ask for its own extras, but not for another release of itself.
            needs += (
                replace(need, specifier=SpecifierSet(f"==={choice.version}"))
                if edge.name == choice.name
                else need
                for need in self._needs(edge.requirement)
                if need.key != candidate.key
            )
        return needs

    def _is_unobtainable(self, edge: Edge) -> bool:
        """An sdist's PKG-INFO may list what only the machine that packed it needed."""
        if edge.requirement.url or edge.name in self._installed or edge.name in self._met:
            return False
        with suppress(UnreachableError):  # It comes up again when the need is resolved.
            return next(self.shelf.choices(edge.name, _ANY), None) is None
        return False

    def _pair_sides(self, release: Release) -> Iterator[Need]:
        """A virtual package for each pair, of which the two sides need different versions."""
        for number, pair in enumerate(self._restrictions.pairs):
            if release in pair:
                key = Key(NormalizedName(f"{_PAIR}{number}"))
                yield Need(key, SpecifierSet(f"=={pair.index(release)}"))


def _both(one: SpecifierSet, other: SpecifierSet) -> SpecifierSet:
    """`&` builds a new set even where one is empty, as it mostly is."""
    if not len(one):
        return other
    return one & other if len(other) else one


def _meets(candidate: Candidate, need: Need) -> bool:
    choice = candidate.choice
    if choice is None:
        return candidate.side is None or candidate.side == need.specifier
    if need.direct and need.direct != choice.artifact:
        return False
    return need.specifier.contains(choice.version, prereleases=True)

"""What is known of a package although a place that may have it does not answer."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from datetime import datetime

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.build import UncheckedStep
from pinguard.model.distribution import Distribution
from pinguard.model.errors import UnreachableError
from pinguard.model.source import Source
from pinguard.model.torch_builds import (
    TorchBuild,
    is_torch_family,
    lacks_release,
    may_hold_torch,
    torch_builds,
    torch_index,
)
from pinguard.verdict.gpu.builds import is_vendor_wheel
from pinguard.wheels.index.finder import Lookup
from pinguard.wheels.index.places import Place

_NAMES_SHOWN = 12


@dataclass(frozen=True)
class PartialLookup:
    """A look-up for which at least one place gave no answer."""

    name: NormalizedName
    lookup: Lookup
    tags: Set[Tag]
    before: datetime | None

    @property
    def error(self) -> UnreachableError:
        return next(iter(self.lookup.unanswered.values()))

    def unchecked(self, source: Source | None) -> UncheckedStep:
        places = ", ".join(map(str, self.lookup.unanswered))
        reason = f"{self.name} could not be looked up: {places} did not answer"
        return UncheckedStep(reason, source, self.name, unreachable=True)

    def described(self, specifier: SpecifierSet) -> list[Distribution]:
        """The builds that the table knows to be there, newest first."""
        found = {
            build.version: described(build, place)
            for place in self.lookup.unanswered
            for build in torch_builds(self.name)
            if specifier.contains(build.version) and _holds(place, build, specifier)
            if not self.tags.isdisjoint(build.tags)
            and (self.before is None or build.released < self.before)
        }
        return [found[version] for version in sorted(found, reverse=True)]

    def knows_nothing(self, specifier: SpecifierSet) -> bool:
        return not (
            self.others_count or self.described(SpecifierSet()) or self.described(specifier)
        )

    @property
    def others_count(self) -> bool:
        """Whether the installer would look at what the other places offer."""
        places = self.lookup.unanswered
        is_settled = any(place.exclusive and torch_index(place.url) for place in places)
        if is_settled and torch_builds(self.name):
            return False
        return self.lookup.indexed and not any(place.default for place in places)

    def may_be_another_build(self, version: Version) -> bool:
        """Of one release an installer prefers a local version, which PyTorch's builds have."""
        if version.local or not is_torch_family(self.name):
            return False
        has_table = any(not self.tags.isdisjoint(each.tags) for each in torch_builds(self.name))
        for place in self.lookup.unanswered:
            label = _stable_label(place) if has_table else None
            if may_hold_torch(place.url) and not (
                label and lacks_release(label, self.name, version)
            ):
                return True
        return False

    @property
    def is_copy(self) -> bool:
        """It is one of the common packages that PyTorch's indexes copy from PyPI."""
        is_special = is_torch_family(self.name) or is_vendor_wheel(self.name)
        return not is_special and all(torch_index(place.url) for place in self.lookup.unanswered)


def described(build: TorchBuild, place: Place | str) -> Distribution:
    return build.distribution(f"it is known only from a table, as {place} did not answer")


def _stable_label(place: Place) -> str | None:
    index = torch_index(place.url)
    return index.label if index and index.stable else None


def _holds(place: Place, build: TorchBuild, specifier: SpecifierSet) -> bool:
    if label := _stable_label(place):
        return build.version.local == label
    return any("+" in each.version for each in specifier)


def unanswered_places(
    lookups: Mapping[NormalizedName, PartialLookup], copies: Set[str], source: Source | None
) -> Iterator[UncheckedStep]:
    """One for each place, with the `copies` that would come from it."""
    errors = {
        p: e for _, each in sorted(lookups.items()) for p, e in each.lookup.unanswered.items()
    }
    for place, error in errors.items():
        asked = {name: each for name, each in lookups.items() if place in each.lookup.unanswered}
        reason = f"{place} did not answer ({error.cause})"
        if names := sorted(copies & asked.keys()):
            reason += f", so what comes from it was not read: {', '.join(names[:_NAMES_SHOWN])}"
            reason += f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
        if any(each.others_count for each in asked.values()):
            reason += "; it may have other releases than those judged from the other indexes"
        yield UncheckedStep(reason, source, unreachable=True, hint=error.hint)

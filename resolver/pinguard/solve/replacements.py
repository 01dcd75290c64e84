"""A release that passes only because it was not read, or holds nothing, is no fix."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from packaging.utils import NormalizedName

from pinguard.facts.table import LISTING
from pinguard.model.distribution import Distribution
from pinguard.model.finding import Kind
from pinguard.solve.pins import Exclusion, exclude, limited_names, moves_between, release_of
from pinguard.solve.restrictions import is_too_far
from pinguard.solve.solver import Solution, Solver


@dataclass
class Replacements:
    """Whether the releases to which the search has moved can be trusted."""

    solver: Solver
    start: Solution
    solution: Solution
    excluded: Sequence[Exclusion]
    allow_major: bool

    @cached_property
    def _names(self) -> list[NormalizedName]:
        moves = moves_between(self.start.installation.versions, self.solution.installation.versions)
        return [m.name for m in moves if m.before and m.after and m.name in self._watched]

    @cached_property
    def _watched(self) -> set[NormalizedName]:
        capped = (each.release.name for each in self.excluded if each.and_newer)
        return self._limited.union(capped)

    @cached_property
    def _limited(self) -> set[NormalizedName]:
        return limited_names(self.excluded, self.start)

    def obstacle(self) -> str | None:
        """Why the search must stop, if it must."""
        if not self.solution.unreachable <= self.start.unreachable:
            return "the releases that might replace it could not be fetched"
        for name in self._names:
            release = release_of(self.solution, name)
            if self._has_unread_library(name):
                return f"a pin would give {release}, which has a library that cannot be read"
            if name in self._limited and self._is_too_far(name):
                return f"a pin would give {release}, which is too far back (see --allow-major)"
        return None

    def exclusions(self) -> Iterator[Exclusion]:
        """Exclude those that pass only because there is less in them to check."""
        for name in self._names:
            if reason := self._what_it_lacks(name):
                yield exclude(self.solution, name, reason)

    def _has_unread_library(self, name: NormalizedName) -> bool:
        return not self.solution.result.distributions[name].unread and any(
            finding.package == name and finding.kind is Kind.NOT_CHECKED and not finding.missing
            for finding in self.solution.result.findings
        )

    def _is_too_far(self, name: NormalizedName) -> bool:
        version = self.solution.installation.choices[name].version
        offered = self.solver.dry_run.offered(name, self.solution.installation)
        start = self.start.installation.versions[name]
        walked = sum(each < start for each in takewhile(lambda each: each >= version, offered))
        return is_too_far(start, version, walked, allow_major=self.allow_major)

    def _what_it_lacks(self, name: NormalizedName) -> str | None:
        old = self.start.result.distributions[name]
        new = self.solution.result.distributions[name]
        asked: Iterable[str] = self.solution.result.graph.extras.get(name, ())
        if lost := old.metadata.extras.intersection(asked) - new.metadata.extras:
            return f"has no extra {min(lost)}"
        if new.unread and not old.unread:
            return "has no wheel for this target, so it cannot be checked"
        if self._is_placeholder(new) and not self._is_placeholder(old):
            return "is an empty placeholder"
        return None

    def _is_placeholder(self, distribution: Distribution) -> bool:
        metadata = distribution.metadata
        if distribution.libraries or distribution.unread or metadata.requires or metadata.optional:
            return False
        # A name is reserved with a 0.0.x, often around one file that raises an error.
        if (metadata.version.major, metadata.version.minor) == (0, 0):
            return True
        facts = self.solution.result.facts
        listing = facts.complete(lambda: facts.get(LISTING, distribution))
        return isinstance(listing, tuple) and all(".dist-info/" in path for path in listing)


def newly_unchecked(start: Solution, solution: Solution) -> tuple[NormalizedName, ...]:
    """The packages that are not checked now, and were checked or absent at the start."""
    before, after = (
        {f.package for f in each.result.findings if f.package and f.kind is Kind.NOT_CHECKED}
        for each in (start, solution)
    )
    return tuple(sorted(after - before))

"""Whether the releases that replace failing ones can be trusted."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from packaging.utils import NormalizedName

from pinguard.facts.table import LISTING
from pinguard.model.distribution import Distribution
from pinguard.model.finding import Kind
from pinguard.solve.exclusions import Exclusion, exclude, release_of
from pinguard.solve.restrictions import Restrictions
from pinguard.solve.solver import Solution, Solver


class Replacements:
    """The packages that the search has moved from their start versions."""

    def __init__(self, solver: Solver, start: Solution, solution: Solution, limits: Restrictions):
        self._solver = solver
        self._start = start
        self._solution = solution
        self._limits = limits
        after = solution.installation.versions
        self._names = [
            name
            for name, old in sorted(limits.start_versions.items())
            if after.get(name, old) != old
        ]

    def obstacle(self) -> str | None:
        """Why the search must stop, if it must."""
        if not self._solution.unreachable <= self._start.unreachable:
            return "the releases that might replace it could not be fetched"
        for name in self._names:
            release = release_of(self._solution, name)
            if self._has_unread_library(name):
                return f"a pin would give {release}, which has a library that cannot be read"
            if self._is_too_far(name):
                return f"a pin would give {release}, which is too far back (see --allow-major)"
        return None

    def exclusions(self) -> Iterator[Exclusion]:
        """Exclude those that pass only because there is less in them to check."""
        for name in self._names:
            if reason := self._what_it_lacks(name):
                yield exclude(self._solution, name, reason)

    def _has_unread_library(self, name: NormalizedName) -> bool:
        return not self._solution.result.distributions[name].unread and any(
            finding.package == name and finding.kind is Kind.NOT_CHECKED and not finding.missing
            for finding in self._solution.result.findings
        )

    def _is_too_far(self, name: NormalizedName) -> bool:
        version = self._solution.installation.choices[name].version
        offered = self._solver.dry_run.offered(name, self._solution.installation)
        start = self._limits.start_versions[name]
        walked = sum(each < start for each in takewhile(lambda each: each >= version, offered))
        return self._limits.is_too_far(name, version, walked)

    def _what_it_lacks(self, name: NormalizedName) -> str | None:
        old = self._start.result.distributions[name]
        new = self._solution.result.distributions[name]
        asked: Iterable[str] = self._solution.result.graph.extras.get(name, ())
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
        facts = self._solution.result.facts
        listing = facts.complete(lambda: facts.get(LISTING, distribution))
        return isinstance(listing, tuple) and all(".dist-info/" in path for path in listing)

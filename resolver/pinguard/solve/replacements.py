"""Whether the releases that stand in for failing ones can be trusted."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from packaging.utils import NormalizedName

from pinguard.model.distribution import Distribution, FactRequest, Topic
from pinguard.model.finding import Kind
from pinguard.solve.restrictions import Restrictions
from pinguard.solve.solver import Solution, Solver
from pinguard.solve.vetoes import Veto, release_of, veto_of


class Replacements:
    """The anchored packages of a solution that are no longer at their anchor."""

    def __init__(self, solver: Solver, start: Solution, solution: Solution, limits: Restrictions):
        self._solver = solver
        self._start = start
        self._solution = solution
        self._limits = limits
        after = solution.installation.versions
        self._names = [
            name for name, old in sorted(limits.anchors.items()) if after.get(name, old) != old
        ]

    def obstacle(self) -> str | None:
        """What no further veto can make up for."""
        if not self._solution.out_of_reach <= self._start.out_of_reach:
            return "the releases that might replace it could not be fetched"
        for name in self._names:
            release = release_of(self._solution, name)
            if self._has_unread_library(name):
                return f"a pin would give {release}, which has a library that cannot be read"
            if self._strays(name):
                return f"a pin would give {release}, which is too far back (see --allow-major)"
        return None

    def vetoes(self) -> Iterator[Veto]:
        """Against those that pass only because there is less in them to judge."""
        for name in self._names:
            if reason := self._lack(name):
                yield veto_of(self._solution, name, reason)

    def _has_unread_library(self, name: NormalizedName) -> bool:
        return not self._solution.outcome.distributions[name].unread and any(
            finding.package == name and finding.kind is Kind.NOT_CHECKED and not finding.missing
            for finding in self._solution.outcome.findings
        )

    def _strays(self, name: NormalizedName) -> bool:
        version = self._solution.installation.choices[name].version
        offered = self._solver.dry_run.offered(name, self._solution.installation)
        anchor = self._limits.anchors[name]
        walked = sum(each < anchor for each in takewhile(lambda each: each >= version, offered))
        return self._limits.is_too_far(name, version, walked)

    def _lack(self, name: NormalizedName) -> str | None:
        old = self._start.outcome.distributions[name]
        new = self._solution.outcome.distributions[name]
        asked: Iterable[str] = self._solution.outcome.graph.extras.get(name, ())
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
        judge, want = self._solver.judge, FactRequest(distribution, "", Topic.LISTING)
        judge.learn([want])
        listing = judge.answers[want]
        return isinstance(listing, tuple) and all(".dist-info/" in path for path in listing)

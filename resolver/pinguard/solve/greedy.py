"""resolvelib's rounds, for as long as none of them has to backtrack.

resolvelib goes over all requirements, and copies them, in every round, which is quadratic. This
takes the same steps in linear time, and resolvelib is called only when it gives up.

Where a release conflicts with an earlier choice, pip revises that choice, as resolvelib does.
uv keeps it and tries older releases of the later package, which this does for uv's steps.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from heapq import heappop, heappush
from itertools import islice

from pinguard.solve.provider import Provider, Rank
from pinguard.solve.structs import Candidate, Identifier, ResolverRequirement
from pinguard.verdict.dependencies import reachable

# After so many conflicts uv decides the later package first, and then it agrees with pip.
_UV_CONFLICT_LIMIT = 5


def resolve_greedily(
    roots: Sequence[ResolverRequirement], provider: Provider
) -> dict[Identifier, Candidate] | None:
    as_uv = _GreedyResolver(provider, revises=False).run(roots) if provider.finder.is_uv else None
    return as_uv or _GreedyResolver(provider, revises=True).run(roots)


def reached(
    roots: Sequence[ResolverRequirement],
    chosen: Mapping[Identifier, Candidate],
    dependencies: Callable[[Identifier], Sequence[ResolverRequirement]],
) -> dict[Identifier, Candidate]:
    """Without what only a withdrawn release asked for."""
    found = reachable((r.key for r in roots), lambda key: (r.key for r in dependencies(key)))
    return {key: candidate for key, candidate in chosen.items() if key in found}


class _GreedyResolver:
    def __init__(self, provider: Provider, *, revises: bool) -> None:
        self._provider = provider
        self._revises = revises
        self._chosen: dict[Identifier, Candidate] = {}
        self._dependencies: dict[Identifier, Sequence[ResolverRequirement]] = {}
        self._asked: dict[Identifier, list[ResolverRequirement]] = defaultdict(list)
        self._limits: dict[Identifier, list[ResolverRequirement]] = {}
        """The requirements when the last was added: resolvelib does not widen them on removal."""
        self._open: list[tuple[Rank, int, Identifier]] = []
        self._arrivals: dict[Identifier, int] = {}
        self._withdrawn: dict[Identifier, list[Candidate]] = defaultdict(list)

    def run(self, roots: Sequence[ResolverRequirement]) -> dict[Identifier, Candidate] | None:
        self._add(roots)
        while self._open:
            rank, _, key = heappop(self._open)
            if key in self._chosen:
                continue
            if rank != self._rank(key):
                self._reopen(key)
            elif self._may_loop(key) or not self._choose(key):
                return None
        return reached(roots, self._chosen, self._dependencies.__getitem__)

    def _may_loop(self, key: Identifier) -> bool:
        """An earlier choice was withdrawn for a requirement that is now withdrawn itself."""
        meets, asked = self._provider.is_satisfied_by, self._asked[key]
        return any(all(meets(each, old) for each in asked) for old in self._withdrawn[key])

    def _choose(self, key: Identifier) -> bool:
        provider, chosen = self._provider, self._chosen
        candidates = provider.candidates(key, self._limits[key])
        for candidate in islice(candidates, None if self._revises else _UV_CONFLICT_LIMIT):
            new = provider.get_dependencies(candidate)
            unmet = [each for each in new if not self._is_met(each)]
            conflicts = dict.fromkeys(each.key for each in unmet if each.key in chosen)
            if (self._revises or not conflicts) and all(self._can_meet(r.key, new) for r in unmet):
                chosen[key], self._dependencies[key] = candidate, new
                self._add(new)
                for each in conflicts:
                    self._withdraw(each)
                return True
        return False

    def _is_met(self, requirement: ResolverRequirement) -> bool:
        chosen = self._chosen.get(requirement.key)
        return chosen is not None and self._provider.is_satisfied_by(requirement, chosen)

    def _can_meet(self, key: Identifier, new: Sequence[ResolverRequirement]) -> bool:
        related = (key, Identifier(key.name))
        added = (each for each in new if each.key in related)
        return any(self._provider.candidates(key, [*self._all_on(key), *added]))

    def _all_on(self, key: Identifier) -> list[ResolverRequirement]:
        return [*self._asked[key], *(self._asked[Identifier(key.name)] if key.extras else ())]

    def _add(self, requirements: Sequence[ResolverRequirement]) -> None:
        for each in requirements:
            self._asked[each.key].append(each)
            self._limits[each.key] = self._all_on(each.key)
            if each.key not in self._chosen:
                self._reopen(each.key)

    def _withdraw(self, key: Identifier) -> None:
        self._withdrawn[key].append(self._chosen.pop(key))
        for gone in self._dependencies.pop(key):
            self._asked[gone.key] = [each for each in self._asked[gone.key] if each is not gone]
        self._reopen(key)

    def _rank(self, key: Identifier) -> Rank:
        return self._provider.rank(key, self._asked[key])

    def _reopen(self, key: Identifier) -> None:
        arrival = self._arrivals.setdefault(key, len(self._arrivals))
        heappush(self._open, (self._rank(key), arrival, key))

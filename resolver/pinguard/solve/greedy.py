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

from pinguard.solve.provider import Candidate, Identifier, Provider, Rank, ResolverRequirement

# After so many conflicts uv decides the later package first, and then it agrees with pip.
_UV_CONFLICT_LIMIT = 5


def resolve_greedily(
    reqs: Sequence[ResolverRequirement], provider: Provider
) -> dict[Identifier, Candidate] | None:
    as_uv = _GreedyResolver(provider, revises=False).run(reqs) if provider.finder.is_uv else None
    return as_uv or _GreedyResolver(provider, revises=True).run(reqs)


def reached(
    roots: Sequence[ResolverRequirement],
    chosen: Mapping[Identifier, Candidate],
    reqs: Callable[[Identifier], Sequence[ResolverRequirement]],
) -> dict[Identifier, Candidate]:
    """Without what only a withdrawn release asked for."""
    pending = list(roots)
    found = set()
    while pending:
        if (key := pending.pop().key) not in found:
            found.add(key)
            pending += reqs(key)
    return {key: candidate for key, candidate in chosen.items() if key in found}


class _GreedyResolver:
    def __init__(self, provider: Provider, *, revises: bool) -> None:
        self._provider = provider
        self._revises = revises
        self._chosen: dict[Identifier, Candidate] = {}
        self._required_by: dict[Identifier, Sequence[ResolverRequirement]] = {}
        self._reqs: dict[Identifier, list[ResolverRequirement]] = defaultdict(list)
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
        return reached(roots, self._chosen, self._required_by.__getitem__)

    def _may_loop(self, key: Identifier) -> bool:
        """An earlier choice was withdrawn for a requirement that is now withdrawn itself."""
        meets, reqs = self._provider.is_satisfied_by, self._reqs[key]
        return any(all(meets(req, old) for req in reqs) for old in self._withdrawn[key])

    def _choose(self, key: Identifier) -> bool:
        provider, chosen = self._provider, self._chosen
        candidates = provider.candidates(key, self._limits[key])
        for candidate in islice(candidates, None if self._revises else _UV_CONFLICT_LIMIT):
            new = provider.get_dependencies(candidate)
            unmet = [req for req in new if not self._is_met(req)]
            conflicts = dict.fromkeys(req.key for req in unmet if req.key in chosen)
            if (self._revises or not conflicts) and all(self._can_meet(n.key, new) for n in unmet):
                chosen[key], self._required_by[key] = candidate, new
                self._add(new)
                for each in conflicts:
                    self._withdraw(each)
                return True
        return False

    def _is_met(self, req: ResolverRequirement) -> bool:
        chosen = self._chosen.get(req.key)
        return chosen is not None and self._provider.is_satisfied_by(req, chosen)

    def _can_meet(self, key: Identifier, new: Sequence[ResolverRequirement]) -> bool:
        related = (key, Identifier(key.name))
        added = (req for req in new if req.key in related)
        return any(self._provider.candidates(key, [*self._all_on(key), *added]))

    def _all_on(self, key: Identifier) -> list[ResolverRequirement]:
        return [*self._reqs[key], *(self._reqs[Identifier(key.name)] if key.extras else ())]

    def _add(self, reqs: Sequence[ResolverRequirement]) -> None:
        for req in reqs:
            self._reqs[req.key].append(req)
            self._limits[req.key] = self._all_on(req.key)
            if req.key not in self._chosen:
                self._reopen(req.key)

    def _withdraw(self, key: Identifier) -> None:
        self._withdrawn[key].append(self._chosen.pop(key))
        for req in self._required_by.pop(key):
            self._reqs[req.key] = [each for each in self._reqs[req.key] if each is not req]
        self._reopen(key)

    def _rank(self, key: Identifier) -> Rank:
        return self._provider.rank(key, self._reqs[key])

    def _reopen(self, key: Identifier) -> None:
        arrival = self._arrivals.setdefault(key, len(self._arrivals))
        heappush(self._open, (self._rank(key), arrival, key))

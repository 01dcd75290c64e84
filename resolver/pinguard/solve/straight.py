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

from pinguard.solve.provider import Candidate, Key, Need, Provider, Rank

# After so many conflicts uv decides the later package first, and then it agrees with pip.
_UV_PATIENCE = 5


def first_choices(needs: Sequence[Need], provider: Provider) -> dict[Key, Candidate] | None:
    as_uv = _Rounds(provider, revises=False).run(needs) if provider.shelf.is_uv else None
    return as_uv or _Rounds(provider, revises=True).run(needs)


def reached(
    roots: Sequence[Need], chosen: Mapping[Key, Candidate], needs: Callable[[Key], Sequence[Need]]
) -> dict[Key, Candidate]:
    """Without what only a withdrawn release asked for."""
    pending = list(roots)
    found = set()
    while pending:
        if (key := pending.pop().key) not in found:
            found.add(key)
            pending += needs(key)
    return {key: candidate for key, candidate in chosen.items() if key in found}


class _Rounds:
    def __init__(self, provider: Provider, *, revises: bool) -> None:
        self._provider = provider
        self._revises = revises
        self._chosen: dict[Key, Candidate] = {}
        self._brought: dict[Key, Sequence[Need]] = {}
        self._needs: dict[Key, list[Need]] = defaultdict(list)
        self._limits: dict[Key, list[Need]] = {}
        """The needs as they stood when the last one came. To withdraw one does not widen them."""
        self._open: list[tuple[Rank, int, Key]] = []
        self._arrivals: dict[Key, int] = {}
        self._withdrawn: dict[Key, list[Candidate]] = defaultdict(list)

    def run(self, roots: Sequence[Need]) -> dict[Key, Candidate] | None:
        self._add(roots)
        while self._open:
            rank, _, key = heappop(self._open)
            if key in self._chosen:
                continue
            if rank != self._rank(key):
                self._reopen(key)
            elif self._goes_round(key) or not self._choose(key):
                return None
        return reached(roots, self._chosen, self._brought.__getitem__)

    def _goes_round(self, key: Key) -> bool:
        """What ousted an earlier choice has itself been withdrawn, which may never end."""
        meets, needs = self._provider.is_satisfied_by, self._needs[key]
        return any(all(meets(need, old) for need in needs) for old in self._withdrawn[key])

    def _choose(self, key: Key) -> bool:
        provider, chosen = self._provider, self._chosen
        candidates = provider.candidates(key, self._limits[key])
        for candidate in islice(candidates, None if self._revises else _UV_PATIENCE):
            new = provider.get_dependencies(candidate)
            unmet = [need for need in new if not self._is_met(need)]
            clashes = dict.fromkeys(need.key for need in unmet if need.key in chosen)
            if (self._revises or not clashes) and all(self._can_meet(n.key, new) for n in unmet):
                chosen[key], self._brought[key] = candidate, new
                self._add(new)
                for each in clashes:
                    self._withdraw(each)
                return True
        return False

    def _is_met(self, need: Need) -> bool:
        chosen = self._chosen.get(need.key)
        return chosen is not None and self._provider.is_satisfied_by(need, chosen)

    def _can_meet(self, key: Key, new: Sequence[Need]) -> bool:
        bearing = (key, Key(key.name))
        added = (need for need in new if need.key in bearing)
        return any(self._provider.candidates(key, [*self._all_on(key), *added]))

    def _all_on(self, key: Key) -> list[Need]:
        return [*self._needs[key], *(self._needs[Key(key.name)] if key.extras else ())]

    def _add(self, needs: Sequence[Need]) -> None:
        for need in needs:
            self._needs[need.key].append(need)
            self._limits[need.key] = self._all_on(need.key)
            if need.key not in self._chosen:
                self._reopen(need.key)

    def _withdraw(self, key: Key) -> None:
        self._withdrawn[key].append(self._chosen.pop(key))
        for need in self._brought.pop(key):
            self._needs[need.key] = [each for each in self._needs[need.key] if each is not need]
        self._reopen(key)

    def _rank(self, key: Key) -> Rank:
        return self._provider.rank(key, self._needs[key])

    def _reopen(self, key: Key) -> None:
        arrival = self._arrivals.setdefault(key, len(self._arrivals))
        heappush(self._open, (self._rank(key), arrival, key))

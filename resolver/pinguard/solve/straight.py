"""The common case, in which the first choice for every package stands.

resolvelib goes over all requirements in every round, which is quadratic. Where nothing conflicts
it arrives at these same releases, so it is called only when this gives up.
"""

from collections import defaultdict, deque
from collections.abc import Iterable

from pinguard.solve.provider import Candidate, Key, Need, Provider


def first_choices(needs: Iterable[Need], provider: Provider) -> dict[Key, Candidate] | None:
    chosen: dict[Key, Candidate] = {}
    known: dict[Key, list[Need]] = defaultdict(list)
    pending: deque[Key] = deque()
    new = list(needs)
    while True:
        for need in new:
            if need.key in chosen and not provider.is_satisfied_by(need, chosen[need.key]):
                return None
            known[need.key].append(need)
            (pending.appendleft if need.is_exact else pending.append)(need.key)
        while pending and pending[0] in chosen:
            pending.popleft()
        if not pending:
            return chosen
        key = pending.popleft()
        candidate = next(provider.candidates(key, [*known[key], *known[Key(key.name)]]), None)
        if candidate is None:
            return None
        chosen[key] = candidate
        new = list(provider.get_dependencies(candidate))

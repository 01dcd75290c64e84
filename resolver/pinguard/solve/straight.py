"""The common case, in which the first choice for every package stands.

resolvelib goes over all requirements in every round, which is quadratic. Where nothing conflicts
it arrives at these same releases, so it is called only when this gives up.

Where a release conflicts with an earlier choice, pip revises that choice, as resolvelib does.
uv keeps it and tries older releases of the later package, which this does for uv's steps.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice

from pinguard.solve.provider import Candidate, Key, Need, Provider

# After so many conflicts uv decides the later package first, and then it agrees with pip.
_UV_PATIENCE = 5


def first_choices(needs: Iterable[Need], provider: Provider) -> dict[Key, Candidate] | None:
    chosen: dict[Key, Candidate] = {}
    known: dict[Key, list[Need]] = defaultdict(list)
    pending: deque[Key] = deque()
    tries = _UV_PATIENCE if provider.shelf.is_uv else 1
    new = list(needs)
    while True:
        for need in new:
            known[need.key].append(need)
            (pending.appendleft if need.is_exact else pending.append)(need.key)
        while pending and pending[0] in chosen:
            pending.popleft()
        if not pending:
            return chosen
        key = pending.popleft()
        candidates = provider.candidates(key, [*known[key], *known[Key(key.name)]])
        for candidate in islice(candidates, tries):
            chosen[key] = candidate
            new = list(provider.get_dependencies(candidate))
            if all(provider.is_satisfied_by(n, chosen[n.key]) for n in new if n.key in chosen):
                break
        else:
            return None

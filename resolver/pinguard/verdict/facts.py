"""How a check gets facts without doing I/O: it asks, and is run again once they are fetched."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

from pinguard.facts.table import Fact
from pinguard.model.distribution import Distribution, FactRequest, FactValue
from pinguard.model.elf import Unread
from pinguard.verdict.environment import Environment

Fetch = Callable[[Sequence[FactRequest]], Mapping[FactRequest, FactValue]]
T = TypeVar("T")
P = ParamSpec("P")


class Store(Protocol):
    """Keeps a result from run to run."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


class Facts:
    """The facts of one environment. `known` may be shared with other environments."""

    def __init__(
        self, fetch: Fetch, known: dict[FactRequest, FactValue], store: Store | None = None
    ) -> None:
        self.store = store
        self.pending: list[FactRequest] = []
        self._fetch = fetch
        self._known = known
        self._listed: set[str] = set()
        self._results: dict[Hashable, Any] = {}

    def get(self, fact: Fact[T], distribution: Distribution, path: str = "") -> T | Unread | None:
        """None until it is fetched. Go on and ask for the rest, so that all come in one batch."""
        request = FactRequest(distribution, path, fact.name)
        if request not in self._known:
            self.pending.append(request)
        return cast("T | Unread | None", self._known.get(request))

    def read(self, fact: Fact[T], files: Iterable[tuple[Distribution, str]]) -> list[T | Unread]:
        """Fetch one batch now, for work that is too long to be run again after each batch."""
        requests = [FactRequest(*file, fact.name) for file in files]
        if new := [request for request in requests if request not in self._known]:
            self._known.update(self._fetch(new))
        return [cast("T | Unread", self._known[request]) for request in requests]

    def fetched(self, fact: Fact[T]) -> dict[FactRequest, T | Unread]:
        """All of one kind so far. When more of them come, every cached result is dropped."""
        self._listed.add(fact.name)
        found = {key: value for key, value in self._known.items() if key.fact == fact.name}
        return cast("dict[FactRequest, T | Unread]", found)

    def complete(self, compute: Callable[[], T]) -> T:
        """The result of the first run of `compute` that has every fact it asks for."""
        while True:
            result = compute()
            if not self.pending:
                return result
            requests, self.pending = list(dict.fromkeys(self.pending)), []
            self._known.update(self._fetch(requests))
            if any(request.fact in self._listed for request in requests):
                self._results.clear()

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A result is kept only if no fact was missing for it."""
        if key in self._results:
            return cast("T", self._results[key])
        waiting = len(self.pending)
        result = compute()
        if len(self.pending) == waiting:
            self._results[key] = result
        return result


def cached(
    function: Callable[Concatenate[Environment, Facts, P], T],
) -> Callable[Concatenate[Environment, Facts, P], T]:
    """For work that several checks, or several runs of one check, share."""

    @wraps(function)
    def wrapper(environment: Environment, facts: Facts, /, *args: P.args, **kw: P.kwargs) -> T:
        return facts.once(
            (function, args, *kw.items()), lambda: function(environment, facts, *args, **kw)
        )

    return wrapper

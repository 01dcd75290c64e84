"""Fetches pages and metadata ahead of the resolver, which asks for one thing at a time.

It only guesses what will be asked: it changes no result, and its errors are dropped.
"""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.errors import PinguardError
from pinguard.solve.candidates import CandidateFinder, Choice
from pinguard.verdict.dependencies import Dependencies

_THREADS = 24
_BATCH = 16
_Expected = tuple[NormalizedName, SpecifierSet, frozenset[str]]


class Prefetcher:
    def __init__(self, finder: CandidateFinder, dependencies: Dependencies) -> None:
        self._finder = finder
        self._dependencies = dependencies
        self._pool = ThreadPoolExecutor(_THREADS, "pinguard-prefetch")
        self._lock = threading.Lock()
        self._limits: dict[NormalizedName, SpecifierSet] = {}
        self._asked: set[_Expected] = set()
        self._waiting: list[_Expected] = []
        self._tried: Counter[NormalizedName] = Counter()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def expect(self, name: NormalizedName, specifier: SpecifierSet, extras: frozenset[str]) -> None:
        with self._lock:
            self._waiting.append((name, specifier, extras))
        self.start()

    def start(self) -> None:
        """Threads only slow down a run that the cache answers, so they wait for a download."""
        if not (self._waiting and self._finder.repository.client.has_asked):
            return
        with self._lock:
            waiting, self._waiting = list(filter(self._note, self._waiting)), []
        with suppress(RuntimeError):  # Closed meanwhile.
            for each in waiting:
                self._pool.submit(self._fetch, *each)

    def tried(self, choice: Choice) -> None:
        """A resolver that has gone through many releases of a package will want the next ones."""
        self._tried[choice.name] += 1
        repository = self._finder.repository
        if self._tried[choice.name] % _BATCH or not repository.client.has_asked:
            return
        with suppress(PinguardError, RuntimeError):
            older = self._finder.choices(choice.name, SpecifierSet(f"<{choice.version.public}"))
            for each in islice(older, _BATCH):
                self._pool.submit(each.metadata, repository)

    def _note(self, expected: _Expected) -> bool:
        """Whether it narrows or widens what is known to be wanted."""
        name, specifier, extras = expected
        self._limits[name] = limit = self._limits.get(name, SpecifierSet()) & specifier
        is_new = (name, limit, extras) not in self._asked
        self._asked.add((name, limit, extras))
        return is_new

    def _fetch(self, name: NormalizedName, specifier: SpecifierSet, extras: frozenset[str]) -> None:
        finder = self._finder
        with suppress(PinguardError):
            finder.releases(name)
            choice = next(finder.choices(name, self._limits[name]), None)
            choice = choice or next(finder.choices(name, specifier), None)
            if choice is None:
                return
            metadata = choice.metadata(finder.repository)
            for edge in () if finder.step.no_deps else self._dependencies.of(metadata, extras):
                if not edge.requirement.url:
                    wanted = frozenset(map(canonicalize_name, edge.requirement.extras))
                    self.expect(edge.name, edge.requirement.specifier, wanted)

"""Everything that the solver asks about packages, each thing fetched once."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeVar

from packaging.utils import canonicalize_name

from pinguard.facts.table import FACTS
from pinguard.model.artifact import Artifact, Metadata
from pinguard.model.build import Indexes
from pinguard.model.distribution import Distribution, FactRequest, FactValue
from pinguard.model.elf import Unread
from pinguard.model.errors import UnreachableError
from pinguard.model.progress import Progress, silent
from pinguard.model.text import one_line
from pinguard.net.client import Client
from pinguard.net.urls import without_secrets
from pinguard.wheels.cache.facts import LIBRARIES, METADATA, ArtifactCache, fact_item
from pinguard.wheels.cache.store import Cache
from pinguard.wheels.clones import Clones
from pinguard.wheels.files import ArtifactFiles
from pinguard.wheels.index.filenames import declared_sha256, filename_in, release_of
from pinguard.wheels.index.finder import Finder, Lookup
from pinguard.wheels.index.listing import IndexLink, Releases, artifact_of
from pinguard.wheels.index.places import location
from pinguard.wheels.index.remote import RemotePages
from pinguard.wheels.metadata import InvalidMetadataError, contradiction, interpret
from pinguard.wheels.once import Once

if TYPE_CHECKING:  # A warm run opens no wheel.
    from pinguard.wheels.reader import WheelReader

WHEELS_AT_ONCE = 32

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Repository:
    """Safe to share between threads.

    With `go_on`, what cannot be reached is unread. `offline_ok` also takes expired pages.
    """

    def __init__(
        self,
        *,
        offline: bool = False,
        offline_ok: bool = False,
        go_on: bool = False,
        max_age: float = 300.0,
        progress: Progress = silent,
    ) -> None:
        self.client = Client(offline=offline)
        self.clones = Clones(offline=offline, max_age=max_age)
        self._offline = offline
        self.goes_on = go_on or offline_ok
        self.outages: list[UnreachableError] = []
        """Why something that a result needed is unread."""
        self._progress = progress
        self.cache = cache = Cache()
        pages = RemotePages(self.client, cache, max_age=max_age, stale_ok=offline_ok)
        self._finder = Finder(self.client, pages)
        self._files = ArtifactFiles(
            self.client, cache, max_age=max_age, stale_ok=offline or offline_ok
        )
        self._stored = ArtifactCache(cache, self._files, max_age=math.inf if offline else max_age)
        self._pool = ThreadPoolExecutor(WHEELS_AT_ONCE, "pinguard-wheel")
        self._lock = threading.Lock()
        self._opened_reader: WheelReader | None = None
        self._lookups: Once[tuple[str, Indexes], Lookup] = Once()
        self._metadata: Once[Artifact, Metadata] = Once()
        self._distributions: Once[Artifact, Distribution] = Once()
        self._facts: Once[FactRequest, FactValue] = Once()
        self._misnamed: set[str] = set()

    def __enter__(self) -> "Repository":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.client.close()
        self._pool.shutdown(wait=False, cancel_futures=True)
        if self._opened_reader is not None:
            self._opened_reader.close()
        self._files.close()
        self.cache.close()

    @property
    def bytes_downloaded(self) -> int:
        return self.client.bytes_downloaded

    @property
    def warnings(self) -> list[str]:
        return [*self.client.logins.warnings[:1], *self._finder.warnings(), *sorted(self._misnamed)]

    @property
    def notes(self) -> list[str]:
        """Problems that affect no result."""
        if self.cache.trouble is None:
            return []
        return [
            f"the cache in {self.cache.path.parent} is not being kept ({self.cache.trouble});"
            " PINGUARD_CACHE_DIR moves it"
        ]

    def searched(self, indexes: Indexes) -> list[str]:
        return [str(place) for place in self._finder.places(indexes)]

    def releases(self, name: str, indexes: Indexes) -> Releases:
        """Newest first; empty if no index has the name. Only what is looked at is decoded."""
        return self.lookup(name, indexes).releases

    def lookup(self, name: str, indexes: Indexes) -> Lookup:
        project = canonicalize_name(name)
        found = self._lookups.get((project, indexes), lambda: self._finder.lookup(project, indexes))
        if found.unanswered and not self.goes_on:
            raise next(iter(found.unanswered.values()))
        return found

    def direct(self, url: str) -> Artifact:
        """A wheel or an sdist that is named by URL or by path."""
        is_vcs = "+" in url.partition("://")[0] and "://" in url
        address = url if is_vcs else location(url, self.client)
        filename = filename_in(address)
        release = None if is_vcs else release_of(filename)
        if release is None:
            raise InvalidMetadataError(f"{one_line(url)} is not named like a wheel or an sdist")
        sha256 = declared_sha256(url.partition("#")[2])
        return artifact_of(*release, IndexLink(filename, address, sha256), address)

    def metadata(self, artifact: Artifact) -> Metadata:
        """Raises `InvalidMetadataError` for a release that an installer would skip."""

        def find() -> Metadata:
            raw = self._stored.get(
                artifact,
                METADATA,
                lambda: self._reader.metadata(artifact),
                fits=lambda raw: not contradiction(raw, artifact),
            )
            if wrong := contradiction(raw, artifact):
                self._misnamed.add(f"{one_line(artifact.filename)} {wrong}, so it is passed over")
            return interpret(raw, artifact)

        return self._metadata.get(artifact, find)

    def distributions(self, artifacts: Iterable[Artifact]) -> list[Distribution]:
        wanted = list(artifacts)
        # The largest take longest, so they start first.
        by_size = sorted(wanted, key=lambda artifact: -(artifact.size or 0))
        found = self._each(
            "reading wheels", by_size, self._distributions, self._distribution, self._has_libraries
        )
        return [found[artifact] for artifact in wanted]

    def answers(self, requests: Iterable[FactRequest]) -> dict[FactRequest, FactValue]:
        return self._each("reading libraries", requests, self._facts, self._fact, self._has_fact)

    @property
    def _reader(self) -> "WheelReader":
        from pinguard.wheels.reader import WheelReader

        with self._lock:
            self._opened_reader = self._opened_reader or WheelReader(self.client, self._files)
            return self._opened_reader

    def _each(
        self,
        activity: str,
        keys: Iterable[K],
        once: Once[K, V],
        make: Callable[[K], V],
        is_cached: Callable[[K], bool],
    ) -> dict[K, V]:
        ordered = list(dict.fromkeys(keys))
        results = once.known(ordered)
        # Threads only slow down what needs no request.
        cached = (key for key in ordered if key not in results and is_cached(key))
        results |= {key: once.get(key, partial(make, key)) for key in cached}
        try:
            futures = {
                self._pool.submit(once.get, key, partial(make, key)): key
                for key in ordered
                if key not in results
            }
        except RuntimeError as error:  # Closed by another thread.
            raise CancelledError from error
        # `as_completed` would wait for ever for a future that `close` cancels.
        finished: SimpleQueue[Future[V]] = SimpleQueue()
        try:
            for future in futures:
                future.add_done_callback(finished.put)
            for done in range(1, len(futures) + 1):
                future = finished.get()
                results[futures[future]] = future.result()
                self._progress(activity, done, len(futures))
        finally:
            for future in futures:
                future.cancel()
            self.cache.flush()
        return {key: results[key] for key in ordered}

    def _has_libraries(self, artifact: Artifact) -> bool:
        return self._stored.holds(artifact, LIBRARIES if artifact.is_wheel else METADATA)

    def _has_fact(self, request: FactRequest) -> bool:
        distribution, path, name = request
        artifact = distribution.artifact
        if artifact is None:
            return False
        if self._opened_reader and self._opened_reader.holds(artifact, path):
            return True
        return self._stored.holds(artifact, fact_item(FACTS[name], path))

    def _distribution(self, artifact: Artifact) -> Distribution:
        key = artifact.sha256 or without_secrets(artifact.url)
        metadata = Metadata(artifact.name, artifact.version)
        try:
            metadata = self.metadata(artifact)
            if not artifact.is_wheel:
                return Distribution(
                    key,
                    metadata,
                    artifact=artifact,
                    unread=str(metadata.stub or "built from source"),
                )
            libraries = self._stored.get(
                artifact, LIBRARIES, lambda: self._reader.libraries(artifact)
            )
        except UnreachableError as error:
            if not self.goes_on:
                raise
            self.outages.append(error)
            return Distribution(key, metadata, artifact=artifact, unread=error.message)
        key = f"{self._files.identity(artifact)}/{artifact.filename}"
        return Distribution(key, metadata, libraries, artifact)

    def _fact(self, request: FactRequest) -> FactValue:
        distribution, path, name = request
        artifact, fact = distribution.artifact, FACTS[name]
        if artifact is None or distribution.unread:
            return Unread(distribution.unread or "it does not come from a wheel")
        try:
            item = fact_item(fact, path)
            return self._stored.get(artifact, item, lambda: self._reader.fact(artifact, path, fact))
        except UnreachableError as error:
            if fact.needed_offline or not self._offline:
                if not self.goes_on:
                    raise
                self.outages.append(error)
            return Unread(error.message)

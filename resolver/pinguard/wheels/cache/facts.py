"""What was read from an artifact, stored under the identity of its content."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pinguard.facts.interface import JsonEncoding
from pinguard.facts.metadata import RawMetadata
from pinguard.facts.table import ELF, Fact
from pinguard.model.artifact import Artifact
from pinguard.model.codec import elf_from_data, elf_to_data, from_data, to_data
from pinguard.model.elf import Elf, Unread
from pinguard.wheels.cache.shards import Shards, compress
from pinguard.wheels.cache.store import FACT, Cache
from pinguard.wheels.files import ArtifactFiles

T = TypeVar("T")

_UNREAD, _PARTS = b"E", b"S"


@dataclass(frozen=True)
class CacheItem(Generic[T]):
    name: str
    version: int
    encode: Callable[[T], bytes]
    decode: Callable[[bytes], T]
    expires: Callable[[T], bool]
    """A garbled download could have caused the value, so it is kept no longer than a page."""
    is_queued: bool = False
    """Many are read at once, and are written together."""


class ArtifactCache:
    def __init__(self, cache: Cache, files: ArtifactFiles, *, max_age: float) -> None:
        self._cache = cache
        self._files = files
        self._max_age = max_age

    def holds(self, artifact: Artifact, item: CacheItem[Any]) -> bool:
        """A quick guess, which asks no server."""
        return self._files.is_named(artifact) and self._cache.holds(self._key(artifact, item))

    def get(
        self,
        artifact: Artifact,
        item: CacheItem[T],
        read: Callable[[], T],
        fits: Callable[[T], bool] = lambda _: True,
    ) -> T:
        """A value that does not fit the artifact is never stored, nor taken from an older cache."""
        key = self._key(artifact, item)
        if entry := self._cache.entry(key):
            with suppress(ValueError, TypeError, LookupError):
                known = item.decode(entry.value)
                if not fits(known):
                    self._files.forget(artifact)
                elif not item.expires(known) or entry.is_fresh(self._max_age):
                    return known
        value = read()
        if fits(value):
            (self._cache.queue if item.is_queued else self._cache.put)(key, item.encode(value))
        return value

    def _key(self, artifact: Artifact, item: CacheItem[T]) -> str:
        # Release 0.1.0 stored version 1 of each item under its own number.
        version = "0.1.0" if item.version == 1 else item.version
        return f"{FACT}{self._files.identity(artifact)}/{version}/{artifact.filename}/{item.name}"


def fact_item(fact: Fact[T], path: str) -> CacheItem[T | Unread]:
    encoding = fact.encoding

    def encode(value: T | Unread) -> bytes:
        if isinstance(value, Unread):
            return _UNREAD + _json({"unread": value.reason})
        if isinstance(encoding, JsonEncoding):
            return encoding.tag + _json(encoding.to_data(value))
        return _PARTS + compress(encoding.to_parts(value))

    def decode(entry: bytes) -> T | Unread:
        if isinstance(encoding, JsonEncoding):
            return from_data(json.loads(entry[1:]), encoding.from_data)
        if entry.startswith(_PARTS):
            return encoding.from_parts(Shards(memoryview(entry)[1:]).part)
        return Unread(json.loads(entry[1:])["unread"])

    name = f"{fact.name}/{path}"
    return CacheItem(
        name, fact.version, encode, decode, lambda value: isinstance(value, Unread), is_queued=True
    )


def _json(data: object) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


METADATA: CacheItem[RawMetadata] = CacheItem(
    name="metadata",
    version=1,
    encode=_json,
    decode=lambda entry: RawMetadata(*json.loads(entry)),
    expires=lambda metadata: metadata.name is None,
)
LIBRARIES: CacheItem[dict[str, Elf | Unread]] = CacheItem(
    name="libraries",
    version=ELF.version,
    encode=lambda found: _json({path: to_data(elf, elf_to_data) for path, elf in found.items()}),
    decode=lambda entry: {p: from_data(elf, elf_from_data) for p, elf in json.loads(entry).items()},
    expires=lambda found: any(isinstance(elf, Unread) for elf in found.values()),
)

"""What was read in an artifact, kept under the identity of its content."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pinguard import __version__
from pinguard.model.artifact import Artifact
from pinguard.model.codec import (
    facts_from_data,
    facts_to_data,
    symbols_from_parts,
    symbols_to_parts,
)
from pinguard.model.distribution import FactValue
from pinguard.model.elf import Elf, Symbols, Unread
from pinguard.model.gpu import GpuCode
from pinguard.wheels.cache.shards import Shards, compress
from pinguard.wheels.cache.store import FACT, Cache
from pinguard.wheels.files import Files
from pinguard.wheels.metadata import Declared

T = TypeVar("T")
Libraries = Mapping[str, Elf | Unread]


@dataclass(frozen=True)
class Form(Generic[T]):
    encode: Callable[[T], bytes]
    decode: Callable[[bytes], T]
    is_doubtful: Callable[[T], bool]
    """Garbled bytes could have caused it, so it is kept no longer than a page."""


class Memory:
    def __init__(self, cache: Cache, files: Files, *, max_age: float) -> None:
        self._cache = cache
        self._files = files
        self._max_age = max_age

    def holds(self, artifact: Artifact, question: str) -> bool:
        """A quick guess, which asks no server."""
        return self._files.is_named(artifact) and self._cache.holds(self._key(artifact, question))

    def get(self, artifact: Artifact, question: str, form: Form[T], read: Callable[[], T]) -> T:
        key = self._key(artifact, question)
        if entry := self._cache.entry(key):
            with suppress(ValueError, TypeError, LookupError):
                known = form.decode(entry.value)
                if not form.is_doubtful(known) or entry.is_fresh(self._max_age):
                    return known
        value = read()
        self._cache.put(key, form.encode(value))
        return value

    def _key(self, artifact: Artifact, question: str) -> str:
        # Another release of pinguard may read the same bytes better.
        return (
            f"{FACT}{self._files.identity(artifact)}/{__version__}/{artifact.filename}/{question}"
        )


def _json(data: object) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()


def _encode_libraries(libraries: Libraries) -> bytes:
    return _json({path: facts_to_data(facts) for path, facts in libraries.items()})


def _decode_libraries(data: bytes) -> Libraries:
    return {path: facts_from_data(facts) for path, facts in json.loads(data).items()}


def _encode_answer(answer: FactValue) -> bytes:
    match answer:
        case Symbols():
            return b"S" + compress(symbols_to_parts(answer))
        case Elf() | Unread():
            return b"E" + _json(facts_to_data(answer))
        case GpuCode():
            return b"G" + _json(answer.to_data())
    return b"T" + _json(answer)


def _decode_answer(data: bytes) -> FactValue:
    kind, rest = data[:1], data[1:]
    if kind == b"S":
        return symbols_from_parts(Shards(rest).part)
    value: Any = json.loads(rest)
    if kind == b"E":
        return facts_from_data(value)
    if kind == b"G":
        return GpuCode.from_data(value)
    return value if isinstance(value, str) else tuple(value)


DECLARED: Form[Declared] = Form(
    Declared.to_bytes, Declared.from_bytes, lambda declared: declared.name is None
)
LIBRARIES: Form[Libraries] = Form(
    _encode_libraries,
    _decode_libraries,
    lambda libraries: any(isinstance(facts, Unread) for facts in libraries.values()),
)
ANSWER: Form[FactValue] = Form(
    _encode_answer, _decode_answer, lambda answer: isinstance(answer, Unread)
)

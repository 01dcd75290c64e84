"""The parts of a wheel that were fetched, kept on disk so that none is fetched twice."""

import os
import tempfile
import threading
import weakref
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple, Protocol

from pinguard.elf.source import Bytes, FileBytes
from pinguard.model.errors import PinguardError

MAX_KEPT = 1 << 30
"""In one temporary file. Later wheels start another, and each goes with its last wheel."""

_CHUNK = 256 << 10
_ONE_PIECE = 1 << 20
"""A request up to this size is read to its end, since leaving early costs the connection."""


class RangeFile(Bytes, Protocol):
    def stream(self, offset: int, length: int) -> Iterator[bytes]: ...


class ByteRange(NamedTuple):
    start: int
    end: int


def merge(spans: Iterable[ByteRange], *, gap: int, longest: int) -> list[ByteRange]:
    merged: list[ByteRange] = []
    for span in sorted(spans):
        last = merged[-1] if merged else None
        if last and span.start - last.end <= gap and span.end - last.start <= longest:
            merged[-1] = ByteRange(last.start, max(last.end, span.end))
        else:
            merged.append(span)
    return merged


class _SpoolFile:
    """An unnamed file that many wheels share, so that they hold one descriptor between them."""

    _latest: "weakref.ref[_SpoolFile] | None" = None

    def __init__(self) -> None:
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()
        self._size = 0

    @classmethod
    def shared(cls) -> "_SpoolFile":
        store = cls._latest() if cls._latest else None
        if store is None or store._size >= MAX_KEPT:
            store = cls()
            cls._latest = weakref.ref(store)
        return store

    def add(self, data: bytes) -> int | None:
        """Where it went. Without room on the disk it is not kept, which costs only time."""
        with self._lock, suppress(OSError):
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (see finalize)
                weakref.finalize(self, self._file.close)
            place = self._file.seek(self._size, os.SEEK_SET)
            if place < MAX_KEPT and self._file.write(data) == len(data):
                self._size += len(data)
                return place
        return None

    def read(self, place: int, length: int) -> bytes:
        assert self._file is not None
        with self._lock:
            self._file.seek(place)
            return self._file.read(length)


class Ranges:
    """Safe to share between threads."""

    def __init__(self, file: RangeFile) -> None:
        self._file = file
        self._store = None if isinstance(file, FileBytes) else _SpoolFile.shared()
        self._lock = threading.RLock()
        self._kept: list[tuple[int, int, int]] = []
        """Start, end and place in the store; sorted, and without overlaps."""
        self._kept_bytes = 0
        self.size = file.size

    def read(self, offset: int, length: int) -> bytes:
        return b"".join(self._chunks(offset, offset + length))

    def prefetch(self, span: ByteRange) -> None:
        if self._store:
            deque(self._chunks(*span), maxlen=0)

    def holds(self, offset: int, end: int) -> bool:
        stop, place = self._find(offset, end)
        return place is not None and stop == end

    @property
    def is_whole(self) -> bool:
        return self._kept_bytes == self.size

    def next_run(self, offset: int, end: int, keep: bool = True) -> Generator[bytes, None, None]:
        """At least one byte from `offset` on, out of one kept piece or one request."""
        end, place = self._find(offset, end)
        if place is not None and self._store:
            chunks: Iterable[bytes] = [self._store.read(place, min(end - offset, _CHUNK))]
        elif end - offset <= _ONE_PIECE:
            chunks = [self._file.read(offset, end - offset)]
        else:
            chunks = self._file.stream(offset, end - offset)
        position = offset
        for chunk in filter(None, chunks):
            if keep and place is None:
                self._keep(position, chunk)
            position += len(chunk)
            yield chunk
        if position == offset:
            raise PinguardError("a wheel became shorter while it was being read")

    def _chunks(self, offset: int, end: int) -> Iterator[bytes]:
        end = min(end, self.size)
        while offset < end:
            for chunk in self.next_run(offset, end):
                offset += len(chunk)
                yield chunk

    def _find(self, offset: int, end: int) -> tuple[int, int | None]:
        """Where the kept piece or the gap at `offset` ends, and the piece's place."""
        with self._lock:
            index = bisect_right(self._kept, offset, key=lambda piece: piece[0])
            if index:
                start, stop, place = self._kept[index - 1]
                if offset < stop:
                    return min(end, stop), place + offset - start
            return min([end, *(piece[0] for piece in self._kept[index : index + 1])]), None

    def _keep(self, offset: int, data: bytes) -> None:
        place = self._store.add(data) if self._store else None
        if place is None:
            return
        position, end = offset, offset + len(data)
        with self._lock:
            while position < end:  # Another thread may have kept some of it meanwhile.
                stop, kept = self._find(position, end)
                if kept is None:
                    index = bisect_right(self._kept, (position,))
                    self._kept.insert(index, (position, stop, place + position - offset))
                    self._kept_bytes += stop - position
                position = stop

"""Where the bytes of a file come from."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from typing import Protocol

_CHUNK = 256 << 10


class Bytes(Protocol):
    @property
    def size(self) -> int: ...

    def read(self, offset: int, length: int) -> bytes:
        """Short only where the file ends."""


class SparseBytes(ABC):
    """A compressed file, of which some parts cost much more to read than others."""

    size: int

    def read(self, offset: int, length: int) -> bytes:
        return self.read_within(offset, length, math.inf) or b""

    @abstractmethod
    def read_within(self, offset: int, length: int, budget: float) -> bytes | None:
        """None if it seems to lie more than `budget` compressed bytes from both ends."""

    @abstractmethod
    def nearby(self) -> Bytes:
        """A view that gives nothing where a read would need another download."""

    @abstractmethod
    def cheaper_than(self, offset: float, *, guess: bool) -> Bytes:
        """A view that gives nothing where a read would cost more than inflating up to `offset`.

        With `guess`, uncertain bytes are given as zero, so the caller must check what it gets.
        Deflate copies runs of zeros from earlier ones, so they are often the uncertain bytes.
        """

    @abstractmethod
    def sample(self, offset: int) -> Generator[bytes, None, None]:
        """Consecutive bytes that start somewhere near `offset`. There may be none."""


class MemoryBytes:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.size = len(data)

    def read(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]


class FileBytes:
    """Holds no descriptor between reads, so it needs no closing. Raises `OSError`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self.size = os.path.getsize(path)

    def read(self, offset: int, length: int) -> bytes:
        length = min(length, self.size - offset)
        if length <= 0:
            return b""
        with open(self._path, "rb") as file:
            file.seek(offset)
            return file.read(length)

    def stream(self, offset: int, length: int) -> Iterator[bytes]:
        end = min(offset + length, self.size)
        for start in range(offset, end, _CHUNK):
            yield self.read(start, min(_CHUNK, end - start))

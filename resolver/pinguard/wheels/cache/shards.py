"""The parts of a cache entry, compressed one by one, so that a run inflates only what it reads."""

import struct
from collections.abc import Iterable
from itertools import accumulate

import zstandard

_COUNT = struct.Struct("<I")


def compress(parts: Iterable[bytes]) -> bytes:
    """Their number, where each one ends, and a zstd frame for each."""
    frames = list(map(zstandard.ZstdCompressor(level=1).compress, parts))
    ends = struct.pack(f"<{len(frames)}I", *accumulate(map(len, frames)))
    return b"".join([_COUNT.pack(len(frames)), ends, *frames])


class Shards:
    def __init__(self, compressed: bytes | memoryview) -> None:
        (count,) = _COUNT.unpack_from(compressed)
        self._bounds = (0, *struct.unpack_from(f"<{count}I", compressed, _COUNT.size))
        self._frames = memoryview(compressed)[_COUNT.size * (count + 1) :]

    def part(self, index: int) -> bytes:
        return zstandard.decompress(self._frames[self._bounds[index] : self._bounds[index + 1]])

"""Read forward through a section of GPU code, which may lie inside a deflate stream."""

import re
import struct
from collections.abc import Callable, Iterator
from typing import Any

from pinguard.elf.layout import InvalidElfError
from pinguard.elf.source import Bytes
from pinguard.model.errors import LimitError

MAX_HEADERS = 1_000_000
"""In one section. torch has about 3,000."""

_CHUNK = 4096
_NOT_ZERO = re.compile(rb"[^\0]")
_LONGEST_MAGIC = 32


class SectionReader:
    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        """`fetch(offset, length)` may give less, but nothing only at the end. Offsets only grow."""
        self._fetch = fetch
        self.size = size
        self._buffer = b""
        self.headers = 0
        self.position = 0

    @classmethod
    def of_range(cls, source: Bytes, start: int, size: int) -> "SectionReader":
        return cls(lambda at, length: source.read(start + at, length), size)

    @classmethod
    def of_stream(cls, chunks: Iterator[bytes], limit: int) -> "SectionReader":
        held, start = b"", 0

        def fetch(at: int, length: int) -> bytes:
            nonlocal held, start
            while at >= start + len(held):
                following = next(chunks, None)
                if following is None:
                    return b""
                held, start = following, start + len(held)
            return held[at - start : at - start + length]

        return cls(fetch, limit)

    def peek(self, length: int) -> bytes:
        """Shorter than `length` only at the end."""
        length = min(length, self.size - self.position)
        while (held := len(self._buffer)) < length:
            more = self._fetch(self.position + held, length - held)
            if not more:
                break
            self._buffer += more
        return self._buffer[:length]

    def take(self, length: int) -> bytes:
        data = self.peek(length)
        if len(data) < length:
            raise InvalidElfError("its GPU code is cut short")
        self._drop(length)
        return data

    def header(self, layout: struct.Struct) -> tuple[Any, ...]:
        self.count_headers(1)
        return layout.unpack(self.take(layout.size))

    def count_headers(self, more: int) -> None:
        self.headers += more
        if self.headers > MAX_HEADERS:
            raise LimitError(f"its GPU code has more than {MAX_HEADERS:,} entries")

    def skip_to(self, position: int) -> None:
        if position < self.position:
            raise InvalidElfError("entries of its GPU code overlap")
        if position > self.size:
            raise InvalidElfError("its GPU code is cut short")
        self._drop(position - self.position)

    def skip_padding(self) -> bool:
        """Whether anything follows."""
        return self.peek(1) > b"\0" or self.find(_NOT_ZERO)

    def find(self, magic: re.Pattern[bytes]) -> bool:
        while True:
            if match := magic.search(self._buffer):
                self._drop(match.start())
                return True
            self._drop(max(len(self._buffer) - _LONGEST_MAGIC, 0))
            held = len(self._buffer)
            if len(self.peek(held + _CHUNK)) == held:
                return False

    def _drop(self, length: int) -> None:
        self._buffer = self._buffer[length:]
        self.position += length

"""A deflated member that is read from whichever end is nearer."""

import threading
from collections.abc import Generator
from dataclasses import dataclass

from pinguard.elf.source import Bytes, SparseBytes
from pinguard.wheels.deflate.inflate import Compressed, Inflater
from pinguard.wheels.deflate.midstream import Tail, enter_tail, sample

FIRST_HEAD = 32 << 10
FIRST_TAIL = 128 << 10
LONGEST_TAIL = 24 << 20
"""In compressed bytes. What lies deeper is reached by a plain stream."""

_LONG_FIRST_TAIL = 640 << 10
_TABLE_RATIO = 0.3
"""Symbol and string tables compress at least about this well."""
_LARGE_READ = 8 << 20
_large_readers = threading.Semaphore(2)
"""Bounds the memory of many threads: a large table stays alive until its member is closed."""


def first_tail(length: int) -> int:
    """A large library has more data behind its dynamic segment, and a round trip is slow."""
    return min(max(FIRST_TAIL, length // 256), _LONG_FIRST_TAIL)


class SparseMember(SparseBytes):
    """For one thread. It must be closed."""

    def __init__(self, data: Compressed, size: int) -> None:
        self.size = size
        self.used_tail = False
        self._data = data
        self._length = data.end - data.start
        self._ratio = self._length / max(size, 1)
        self._head = Inflater(data, ratio=min(self._ratio, _TABLE_RATIO))
        self._tail: Tail | None = None
        self._tail_length = 0
        self._head_only = False
        self._large = False

    def read_within(
        self, offset: int, length: int, budget: float, *, guess: bool = False
    ) -> bytes | None:
        length = min(length, self.size - offset)
        if length <= 0:
            return b""
        if length >= _LARGE_READ and not self._large:
            self._large = _large_readers.acquire()
        from_head = (offset + length - self._head.reached) * self._ratio
        while from_head > 0 and not self._head_only:
            if self._tail and (data := self._tail.read(offset, length, guess=guess)):
                self.used_tail = True
                return data
            depth = self._depth(offset)
            if from_head <= depth - self._tail_length:
                break
            depth = depth if self._tail_length else first_tail(self._length)
            if depth > min(budget, LONGEST_TAIL, self._length - self._head.consumed):
                break
            self._enter(depth)
        return self._head.read(offset, length) if from_head <= budget else None

    def nearby(self) -> Bytes:
        return _BudgetView(self, first_tail(self._length), guess=False)

    def cheaper_than(self, offset: float, *, guess: bool) -> Bytes:
        return _BudgetView(self, offset * self._ratio, guess)

    def sample(self, offset: int) -> Generator[bytes, None, None]:
        return sample(self._data, self._data.start + int(offset * self._ratio))

    def ignore_tail(self) -> None:
        self._head_only, self.used_tail = True, False

    def close(self) -> None:
        self._head.close()
        if self._tail:
            self._tail.close()
        if self._large:
            self._large = False
            _large_readers.release()

    def _depth(self, offset: int) -> int:
        """How long a tail should be for `offset` to lie well inside it."""
        if self._tail is None:
            estimate = (self.size - offset) * self._ratio
        else:
            estimate = self._tail_length + (self._tail.start - offset) * self._tail.ratio
        return max(int(estimate) + FIRST_TAIL // 2, 2 * self._tail_length)

    def _enter(self, length: int) -> None:
        self._tail_length = length
        if tail := enter_tail(self._data, self.size, length):
            if self._tail:
                self._tail.close()
            self._tail = tail


@dataclass(frozen=True)
class _BudgetView:
    member: SparseMember
    budget: float
    guess: bool

    @property
    def size(self) -> int:
        return self.member.size

    def read(self, offset: int, length: int) -> bytes:
        return self.member.read_within(offset, length, self.budget, guess=self.guess) or b""

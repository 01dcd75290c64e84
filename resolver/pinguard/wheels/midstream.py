"""Inflate from the middle of a stream, where the 32 KB window before the entry is unknown.

The stream is inflated twice, over windows that differ in every byte. Output that is the same
both times did not come from the window, and so is certain.
"""

import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from pinguard.wheels.blocks import block_starts, lead_in
from pinguard.wheels.inflate import WINDOW, BrokenMemberError, Compressed, Inflater

_GUESSES = ((bytes(WINDOW), 0xFE), (b"\xff" * WINDOW, 0xFF))
"""A window, and the literal that may follow it."""
_SCANNED = 384 << 10
_MAX_CANDIDATES = 4_000
_MAX_SURVIVORS = 32
_MAX_FALSE_STARTS = 3
"""Entries that ran for a while and then failed: the stream is damaged, or holds another."""
_TRIAL = 256
_GLIMPSE_STEP = 256 << 10
_GLIMPSE_PATIENCE = 2 << 20


@dataclass(frozen=True)
class Tail:
    """The output from an entry to the end of the stream."""

    start: int
    """Its position in the member."""
    ratio: float
    runs: tuple[Inflater, Inflater]

    def read(self, position: int, length: int, *, guess: bool = False) -> bytes | None:
        """None unless every byte is certain. A `guess` takes the others to be zero."""
        if position < self.start:
            return None
        data = self.runs[0].read(position - self.start, length)
        return data if guess or data == self.runs[1].read(position - self.start, length) else None

    def close(self) -> None:
        for run in self.runs:
            run.close()


def enter_tail(data: Compressed, size: int, length: int) -> Tail | None:
    """Enter the last `length` compressed bytes of a stream that inflates to `size`."""
    false_starts = 0
    for first, second in _entries(data, data.end - length, data.end):
        with closing(first):
            if _runs_to_the_end(first, size):
                return Tail(size - first.reached, first.consumed / first.reached, (first, second))
        false_starts += first.consumed > 4 * WINDOW or first.reached > 32 * WINDOW
        if false_starts >= _MAX_FALSE_STARTS:
            break
    return None


def glimpse(data: Compressed, offset: int) -> Generator[bytes, None, None]:
    """Consecutive output from somewhere after the compressed `offset`; none if no entry holds."""
    for first, second in _entries(data, offset, min(offset + _SCANNED, data.end)):
        with closing(first), closing(second):
            try:
                agreed = _converge(first, second)
            except BrokenMemberError:
                continue
            if agreed is None:
                return
            yield first.read(agreed, first.reached - agreed)
            yield from first.chunks()
            return


def _entries(data: Compressed, start: int, fetched_to: int) -> Iterator[tuple[Inflater, Inflater]]:
    # One request for all of it, of which only the front is scanned.
    scanned = data.ranges.read(start, fetched_to - start)[:_SCANNED]
    candidates = (divmod(bits, 8) for bits in islice(block_starts(scanned), _MAX_CANDIDATES))
    survivors = ((at, bit) for at, bit in candidates if _survives(scanned[at : at + _TRIAL], bit))
    for at, bit in islice(survivors, _MAX_SURVIVORS):
        rest = Compressed(data.ranges, start + at + 1, data.end)
        first, second = (
            Inflater(rest, window=window, lead_in=lead_in(scanned[at], bit, literal))
            for window, literal in _GUESSES
        )
        yield first, second


def _survives(start: bytes, bit: int) -> bool:
    if not start:
        return False
    window, literal = _GUESSES[0]
    state = zlib.decompressobj(-zlib.MAX_WBITS, zdict=window)
    try:
        state.decompress(lead_in(start[0], bit, literal) + start[1:])
    except zlib.error:
        return False
    return True


def _runs_to_the_end(run: Inflater, size: int) -> bool:
    try:
        if any(run.reached > size for _ in run.chunks()):
            return False
    except BrokenMemberError:
        return False
    return run.ended_exactly and run.reached > 0


def _converge(first: Inflater, second: Inflater) -> int | None:
    """A position from which on all is certain, because a whole window agrees there."""
    position = _GLIMPSE_STEP
    while first.consumed < _GLIMPSE_PATIENCE:
        if first.read(position, WINDOW) == second.read(position, WINDOW):
            return position
        position += _GLIMPSE_STEP
    return None

"""Inflate from the middle of a stream, where the 32 KB window before the entry is unknown.

The stream is inflated twice, over windows that differ in every byte. Output that is the same
both times did not come from the window, and so is certain.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from pinguard.wheels.deflate.blocks import LONGEST_STORED_BLOCK, entries, lead_in, stored_ending
from pinguard.wheels.deflate.inflate import WINDOW, BrokenMemberError, Compressed, Inflater
from pinguard.wheels.ranges import ByteRange

_GUESSES = ((bytes(WINDOW), 0xFE), (b"\xff" * WINDOW, 0xFF))
"""A window, and the literal that may follow it."""
_SCANNED = 384 << 10
_MAX_ENTRIES = 32
_MAX_FALSE_STARTS = 3
"""Entries that ran for a while and then failed: the stream is damaged, or holds another."""
_SAMPLE_STEP = 256 << 10
_MAX_SAMPLE_INPUT = 2 << 20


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
    last = max(data.start, data.end - LONGEST_STORED_BLOCK)
    ending = stored_ending(data.ranges.read(last, data.end - last))
    for first, second in _runs(data, data.end - length, data.end):
        with closing(first):
            if _runs_to_the_end(first, size, ending):
                return Tail(size - first.reached, first.consumed / first.reached, (first, second))
        false_starts += first.consumed > 4 * WINDOW or first.reached > 32 * WINDOW
        if false_starts >= _MAX_FALSE_STARTS:
            break
    return None


def sample(data: Compressed, offset: int) -> Generator[bytes, None, None]:
    """Consecutive output from somewhere after the compressed `offset`, if any."""
    for first, second in _runs(data, offset, min(offset + _SCANNED, data.end)):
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


def _runs(data: Compressed, start: int, fetched_to: int) -> Iterator[tuple[Inflater, Inflater]]:
    # One request for all of it, of which only the front is scanned.
    data.ranges.prefetch(ByteRange(start, fetched_to))
    scanned = data.ranges.read(start, min(fetched_to - start, _SCANNED))
    for at, bit in islice(entries(scanned), _MAX_ENTRIES):
        rest = Compressed(data.ranges, start + at + 1, data.end)
        first, second = (
            Inflater(rest, window=window, lead_in=lead_in(scanned[at], bit, literal))
            for window, literal in _GUESSES
        )
        yield first, second


def _runs_to_the_end(run: Inflater, size: int, ending: bytes) -> bool:
    """A stream that is stored inside the last block ends there too, but with other output."""
    try:
        if any(run.reached > size for _ in run.chunks()) or not run.ended_exactly:
            return False
    except BrokenMemberError:
        return False
    start = run.reached - len(ending)
    return run.reached > 0 and start >= 0 and run.read(start, len(ending)) == ending


def _converge(first: Inflater, second: Inflater) -> int | None:
    """A position from which on all is certain, because a whole window agrees there."""
    position = _SAMPLE_STEP
    while first.consumed < _MAX_SAMPLE_INPUT:
        if first.read(position, WINDOW) == second.read(position, WINDOW):
            return position
        position += _SAMPLE_STEP
    return None

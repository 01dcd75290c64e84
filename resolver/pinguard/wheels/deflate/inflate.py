"""Read a deflate stream at any offset, in bounded memory, fetching little more than it takes."""

import io
import zlib
from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from pinguard.model.elf import UnreadableFileError
from pinguard.wheels.ranges import Ranges

WINDOW = 32 << 10

_INPUT = 32 << 10
_STEP = 256 << 10
_READ_AHEAD = 4 << 10
_MAX_CHECKPOINTS = 8
_LEAST_REQUEST = 48 << 10
_KEPT = 32 << 20
"""Input further than this from the start of a stream is not kept for a second read."""


class BrokenMemberError(UnreadableFileError):
    """One file in a wheel cannot be unpacked. The others may be sound."""


@dataclass(frozen=True)
class Compressed:
    """Where a member's data lies in its wheel."""

    ranges: Ranges
    start: int
    end: int


class _Checkpoint(NamedTuple):
    position: int
    offset: int
    """Of the next byte of input."""
    state: "zlib._Decompress"


class Inflater:
    """Positions count from where it entered the stream. Going back resumes from a checkpoint."""

    def __init__(
        self, data: Compressed, *, window: bytes = b"", lead_in: bytes = b"", ratio: float = 1.0
    ) -> None:
        """`ratio` is a guess at the input that a byte of output takes."""
        self._data = data
        self._ratio = ratio
        self._state = zlib.decompressobj(-zlib.MAX_WBITS, zdict=window)
        self._state.decompress(lead_in)
        self._position = 0
        self._input = b""
        self._fetched = data.start
        self._run: Generator[bytes, None, None] | None = None
        self._recent = b""
        """The output just before `_position`."""
        self._checkpoints = [_Checkpoint(0, data.start, self._state.copy())]
        self.reached = 0
        self.consumed = 0
        """The input that it took to get to `reached`."""

    def read(self, position: int, length: int) -> bytes:
        end = position + length
        self._go_near(position)
        while self._position < position:
            self._must_step(min(position - self._position, _STEP), end)
        output = io.BytesIO()
        behind = self._position - position
        output.write(self._recent[len(self._recent) - behind :][:length])
        while self._position < end:
            wanted = end - self._position
            output.write(self._must_step(min(max(wanted, _READ_AHEAD), _STEP), end)[:wanted])
        return output.getvalue()

    def chunks(self) -> Iterator[bytes]:
        """The rest of the output."""
        while chunk := self._step(_STEP, self._position + _STEP):
            yield chunk

    @property
    def ended_exactly(self) -> bool:
        state = self._state
        return state.eof and not state.unused_data and self._fetched == self._data.end

    @property
    def offset(self) -> int:
        return self._fetched - len(self._input)

    def close(self) -> None:
        if self._run:
            self._run.close()
        self._run = None

    def _go_near(self, position: int) -> None:
        index = bisect_right(self._checkpoints, position, key=lambda point: point.position)
        point = self._checkpoints[index - 1]
        if position < self._position - len(self._recent) or point.position > self._position:
            self.close()
            self._position, self._fetched = point.position, point.offset
            self._state = point.state.copy()
            self._input = self._recent = b""

    def _must_step(self, length: int, goal: int) -> bytes:
        if chunk := self._step(length, goal):
            return chunk
        raise BrokenMemberError("it is shorter than the wheel's directory says")

    def _step(self, length: int, goal: int) -> bytes:
        """At most `length` more bytes; none at the end of the stream."""
        self._remember()
        while not self._state.eof:
            try:
                chunk = self._state.decompress(self._input, length)
            except zlib.error as error:
                raise BrokenMemberError(f"its compressed data is damaged ({error})") from error
            self._input = self._state.unconsumed_tail
            if chunk:
                self._position += len(chunk)
                self._recent = chunk
                if self._position > self.reached:
                    self.reached, self.consumed = self._position, self.offset - self._data.start
                return chunk
            if not self._input and not self._state.eof:
                self._input = self._more(goal)
                self._fetched += len(self._input)
        return b""

    def _remember(self) -> None:
        points = self._checkpoints
        index = bisect_right(points, self._position, key=lambda point: point.position)
        if self._position - points[index - 1].position < 2 * WINDOW:
            return
        if len(points) >= _MAX_CHECKPOINTS:
            # Dropping the one whose neighbours are closest keeps them spread out.
            gaps = [b.position - a.position for a, b in zip(points, points[2:], strict=False)]
            dropped = gaps.index(min(gaps)) + 1
            del points[dropped]
            index -= dropped < index
        points.insert(index, _Checkpoint(self._position, self.offset, self._state.copy()))

    def _more(self, goal: int) -> bytes:
        if chunk := next(self._run, b"") if self._run else b"":
            return chunk
        data = self._data
        if self._fetched >= data.end:
            raise BrokenMemberError("its compressed data is cut short")
        done = self._fetched - data.start
        # Growing with the distance covered keeps the requests few when reads are small.
        length = max(int((goal - self._position) * self._ratio), done // 2, _LEAST_REQUEST)
        end = min(self._fetched + length, data.end)
        keep = end - data.start <= _KEPT
        self._run = _sliced(data.ranges.next_run(self._fetched, end, keep))
        return next(self._run)


def _sliced(chunks: Generator[bytes, None, None]) -> Generator[bytes, None, None]:
    """zlib copies the input that a call leaves over, and each checkpoint holds on to that."""
    with closing(chunks):
        for chunk in chunks:
            for start in range(0, len(chunk), _INPUT):
                yield chunk[start : start + _INPUT]

"""An sdist's tar file, fetched and decompressed only as far as it is read."""

import io
import tarfile
from collections.abc import Callable, Generator, Iterator
from importlib import import_module
from typing import Any

from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.tar import ForwardFile, read_members
from pinguard.wheels.ranges import RangeFile
from pinguard.wheels.zip.directory import InvalidArchiveError

MAX_UNPACKED = 8 << 30
MAX_MEMBERS = 500_000
READ_WHOLE = 1 << 20
"""A file up to this size comes in one request, and has its hash checked."""

_FIRST_RANGE = 64 * 1024
_LONGEST_RANGE = 16 << 20
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}


class GrowingRanges(io.RawIOBase):
    """A file from its start, in ranges that grow, so that stopping early wastes little."""

    def __init__(self, file: RangeFile) -> None:
        self._file = file
        self.is_partial = file.size > READ_WHOLE
        self.fetched = 0
        self._chunks = self._ranges()
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    def _ranges(self) -> Iterator[bytes]:
        length = _FIRST_RANGE if self.is_partial else READ_WHOLE
        while chunk := self._file.read(self.fetched, length):
            self.fetched += len(chunk)
            length = min(length * 4, _LONGEST_RANGE)
            yield chunk


def tar_members(
    source: GrowingRanges, wanted: Callable[[str], bool], limit: int
) -> Generator[tuple[str, bytes | None], None, None]:
    """Each member's path, with the first `limit` bytes of a regular file that is `wanted`."""
    unpacked = ForwardFile(_decompressed(source), MAX_UNPACKED)
    try:
        if unpacked.at_end():
            raise tarfile.ReadError("empty file")
        for count, (tar, member) in enumerate(read_members(unpacked), 1):
            if count > MAX_MEMBERS:
                raise LimitError(f"it has over {MAX_MEMBERS:,} members")
            file = tar.extractfile(member) if member.isreg() and wanted(member.name) else None
            yield member.name, file.read(min(member.size, limit)) if file else None
    except (tarfile.TarError, ValueError, IndexError) as error:
        raise InvalidArchiveError(f"it is not a sound tar file: {one_line(str(error))}") from error


def _decompressed(source: GrowingRanges) -> Iterator[bytes]:
    stream = io.BufferedReader(source)
    magic = stream.peek(6)
    module = next((name for start, name in _COMPRESSIONS.items() if magic.startswith(start)), None)
    try:
        file = import_module(module).open(stream) if module else stream
        # `read` would fetch more ranges to fill the chunk.
        yield from iter(lambda: file.read1(_FIRST_RANGE), b"")
    except ImportError as error:
        message = f"this Python was built without {module}, which an sdist needs"
        raise PinguardError(message) from error
    except (PinguardError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        raise tarfile.ReadError(str(error)) from error

"""The members of a tar file, fetched and unpacked only as far as they are looked at."""

import io
import tarfile
from collections.abc import Callable, Generator, Iterator
from importlib import import_module
from typing import IO, Any, cast

from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.wheels.ranges import RangeFile
from pinguard.wheels.zip.directory import InvalidArchiveError

MAX_UNPACKED = 8 << 30
MAX_MEMBERS = 500_000
MAX_HEADER_BYTES = 1 << 20
"""Of one member. `tarfile` holds a chain of extended headers in memory until its end."""
READ_WHOLE = 1 << 20
"""A file up to this size comes in one request, and has its hash checked."""

_FIRST_RANGE = 64 * 1024
_LONGEST_RANGE = 16 << 20
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}


class Forward(io.RawIOBase):
    """A file from its start, in ranges that grow, so that stopping early wastes little."""

    def __init__(self, file: RangeFile) -> None:
        self._file = file
        self.is_partial = file.size > READ_WHOLE
        self.fetched = 0
        self._chunks = self._ranges()
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._held = self._held or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._held))
        buffer[:count], self._held = self._held[:count], self._held[count:]
        return count

    def _ranges(self) -> Iterator[bytes]:
        length = _FIRST_RANGE if self.is_partial else READ_WHOLE
        while chunk := self._file.read(self.fetched, length):
            self.fetched += len(chunk)
            length = min(length * 4, _LONGEST_RANGE)
            yield chunk


def tar_members(
    source: Forward, wanted: Callable[[str], bool], limit: int
) -> Generator[tuple[str, bytes | None], None, None]:
    """Each member's path, with the first `limit` bytes of a regular file that is `wanted`."""
    unpacked = _Bounded(_decompressed(source))
    try:
        with tarfile.open(fileobj=cast(IO[bytes], unpacked), mode="r:") as tar:
            for count, member in enumerate(iter(tar.next, None), 1):
                if count > MAX_MEMBERS:
                    raise LimitError(f"it has over {MAX_MEMBERS:,} members")
                unpacked.allowance = limit
                file = tar.extractfile(member) if member.isreg() and wanted(member.name) else None
                yield member.name, file.read(min(member.size, limit)) if file else None
                unpacked.allowance = MAX_HEADER_BYTES
                # It would keep every header, and all that the global ones say.
                vars(tar)["members"].clear()
                vars(tar)["pax_headers"].clear()
    except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
        raise InvalidArchiveError(f"it is not a sound tar file: {one_line(str(error))}") from error


def _decompressed(source: Forward) -> io.BufferedIOBase:
    stream = io.BufferedReader(source)
    magic = stream.peek(6)
    module = next((name for start, name in _COMPRESSIONS.items() if magic.startswith(start)), None)
    try:
        return import_module(module).open(stream) if module else stream
    except ImportError as error:
        raise PinguardError(
            f"this Python was built without {module}, which an sdist needs"
        ) from error


class _Bounded:
    """What tarfile needs of a file. It believes any size in a header, so the limits are here."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._position = 0
        self.allowance = MAX_HEADER_BYTES
        """What may still be read. What is skipped does not count."""

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.allowance:
            raise LimitError(f"a member has headers of over {MAX_HEADER_BYTES >> 20} MB")
        self.allowance -= size
        return self._next(size)

    def seek(self, position: int) -> int:
        if position > MAX_UNPACKED:
            raise LimitError(f"it unpacks to over {MAX_UNPACKED >> 30} GB")
        if position < self._position:
            raise tarfile.ReadError("a header points backwards")
        while self._position < position and self._next(min(position - self._position, 1 << 20)):
            pass
        return self._position

    def _next(self, size: int) -> bytes:
        try:
            data = self._stream.read(size)
        except (PinguardError, MemoryError):
            raise
        except Exception as error:  # Each decompressor has errors of its own.
            raise tarfile.ReadError(str(error)) from error
        self._position += len(data)
        return data

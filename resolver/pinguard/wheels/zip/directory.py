"""The files that a wheel's central directory lists."""

import io
import posixpath
import struct
import zipfile
from bisect import bisect_right
from typing import NamedTuple

from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.wheels.ranges import ByteRange, Ranges

MAX_MEMBERS = 300_000
MAX_DIRECTORY_BYTES = 48 << 20

_HEADER_ALLOWANCE = 1024
"""For a local header, whose length only it knows."""


class InvalidArchiveError(PinguardError):
    """No installer would unpack it."""


class Member(NamedTuple):
    raw_name: str
    flags: int
    method: int
    crc: int
    length: int
    """Compressed."""
    size: int
    start: int
    """Of its local header."""
    limit: int
    """Where the next member starts."""

    def span(self, skip: int, length: int) -> ByteRange:
        """Covers `length` bytes of its data after `skip`, however long the header is."""
        return ByteRange(
            self.start + skip, min(self.start + skip + length + _HEADER_ALLOWANCE, self.limit)
        )


class _Seekable(io.RawIOBase):
    """What `zipfile` reads the directory from."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._position = 0
        self.failure: Exception | None = None
        """`zipfile` takes an OSError for a bad zip, but trouble with the file is not that."""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._ranges.size)[whence]
        if position < 0:
            raise OSError("before the start of the file")
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        size = self._ranges.size - self._position if size < 0 else size
        if size > MAX_DIRECTORY_BYTES:
            raise LimitError(f"its directory is past the limit of {MAX_DIRECTORY_BYTES >> 20} MB")
        try:
            data = self._ranges.read(self._position, size)
        except OSError as error:
            self.failure = error
            raise
        if data.count(b"PK\1\2") > MAX_MEMBERS:
            raise LimitError(f"it is past the limit of {MAX_MEMBERS:,} files")
        self._position += len(data)
        return data


def read_directory(ranges: Ranges) -> dict[str, Member]:
    """By `zipfile`, as pip does, so that an odd wheel means the same to both."""
    file = _Seekable(ranges)
    try:
        with zipfile.ZipFile(file) as archive:
            entries, directory = archive.infolist(), archive.start_dir
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, struct.error) as error:
        raise file.failure or InvalidArchiveError(
            f"it is not a sound zip file: {one_line(str(error))}"
        ) from error
    starts = [*sorted(entry.header_offset for entry in entries), directory]
    if entries and not 0 <= starts[0] <= starts[-2] < directory:
        raise InvalidArchiveError("its directory points outside the file")
    # Of two files with one path, the later overwrites the earlier.
    return {
        _unpacked_path(entry.filename): Member(
            entry.orig_filename,
            entry.flag_bits,
            entry.compress_type,
            entry.CRC,
            entry.compress_size,
            entry.file_size,
            entry.header_offset,
            limit=starts[bisect_right(starts, entry.header_offset)],
        )
        for entry in entries
        if not entry.filename.endswith("/")
    }


def _unpacked_path(name: str) -> str:
    path = posixpath.normpath(name)
    if path.partition("/")[0] in ("", ".", ".."):
        raise InvalidArchiveError(f"its file '{one_line(name)}' lies outside the wheel's folder")
    return name if name == path else path  # One string for both uses saves memory.

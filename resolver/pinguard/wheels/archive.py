"""A wheel as a zip file, of which only the wanted parts are fetched."""

import io
import posixpath
import struct
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from pinguard.elf.source import Bytes, MemoryBytes
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.wheels.inflate import BrokenMemberError, Compressed
from pinguard.wheels.ranges import LocalFile, RangeFile, Ranges, Span
from pinguard.wheels.sparse import FIRST_HEAD, FIRST_TAIL, SparseMember

__all__ = ["Archive", "BrokenMemberError", "InvalidArchiveError", "LocalFile"]

MAX_MEMBERS = 300_000
MAX_DIRECTORY_BYTES = 48 << 20
MAX_MEMBER_BYTES = 8 << 30
MAX_WHOLE_BYTES = 32 << 20
"""For a member that is held in memory."""

_FIRST_LOOK = 64 << 10
"""Holds the directory and METADATA of most wheels."""
_SMALL = FIRST_HEAD + 2 * FIRST_TAIL
_SMALL_INFLATED = 4 << 20
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_HEADER_ALLOWANCE = 1024
"""For a local header, whose length only it knows."""
_ENCRYPTED, _UTF8 = 0x41, 0x800


class InvalidArchiveError(PinguardError):
    """No installer would unpack it."""


class _Member(NamedTuple):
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

    @property
    def is_small(self) -> bool:
        return self.length <= _SMALL and self.size <= _SMALL_INFLATED

    def span(self, skip: int, length: int) -> Span:
        """Covers `length` bytes of its data after `skip`, however long the header is."""
        return Span(
            self.start + skip, min(self.start + skip + length + _HEADER_ALLOWANCE, self.limit)
        )


class Archive:
    """Safe to share between threads. Errors of the file itself pass through unchanged."""

    def __init__(self, file: RangeFile) -> None:
        self.ranges = ranges = Ranges(file)
        ranges.prefetch(Span(max(ranges.size - _FIRST_LOOK, 0), ranges.size))
        self._members = _read_directory(ranges)
        self.names = tuple(self._members)
        """The files, under the paths at which they are unpacked."""

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def read(self, name: str, limit: int = MAX_WHOLE_BYTES) -> bytes:
        """All of a member, checked against its CRC."""
        member = self._member(name)
        if max(member.size, member.length // 2) > limit:
            raise BrokenMemberError(f"its {member.size:,} bytes are past the limit of {limit:,}")
        self.ranges.prefetch(member.span(0, member.length))
        data = _unpack(member, self.ranges.read(self._data(member).start, member.length))
        if len(data) != member.size or zlib.crc32(data) != member.crc:
            raise BrokenMemberError("it does not match the checksum in the wheel's directory")
        return data

    @contextmanager
    def open(self, name: str) -> Iterator[Bytes]:
        member = self._member(name)
        if member.is_small or member.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            yield MemoryBytes(self.read(name))
            return
        self.ranges.prefetch(member.span(0, FIRST_HEAD))
        if member.method == zipfile.ZIP_STORED:
            yield _StoredMember(self._data(member))
        else:
            with closing(SparseMember(self._data(member), member.size)) as sparse:
                yield sparse

    def first_reads(self, name: str) -> list[Span]:
        """The parts of the wheel that reading both ends of a member is sure to take."""
        member = self._members[name]
        if member.length <= _SMALL:
            return [member.span(0, member.length)]
        return [member.span(0, FIRST_HEAD), member.span(member.length - FIRST_TAIL, FIRST_TAIL)]

    def _member(self, name: str) -> _Member:
        member = self._members.get(name)
        if member is None:
            raise BrokenMemberError("the wheel has no such file")
        if member.flags & _ENCRYPTED:
            raise BrokenMemberError("it is encrypted")
        if member.size > MAX_MEMBER_BYTES:
            raise BrokenMemberError(f"it is past the limit of {MAX_MEMBER_BYTES >> 30} GB")
        return member

    def _data(self, member: _Member) -> Compressed:
        header = self.ranges.read(member.start, _LOCAL_HEADER.size)
        if len(header) < _LOCAL_HEADER.size or not header.startswith(b"PK\3\4"):
            raise BrokenMemberError("its header is not where the wheel's directory says")
        _, name_length, extra_length = _LOCAL_HEADER.unpack(header)
        start = member.start + len(header) + name_length + extra_length
        if start + member.length > member.limit:
            raise BrokenMemberError("it overlaps another file")
        name = self.ranges.read(member.start + len(header), name_length)
        if name.decode("utf-8" if member.flags & _UTF8 else "cp437", "replace") != member.raw_name:
            raise BrokenMemberError("its header has another name than the wheel's directory")
        return Compressed(self.ranges, start, start + member.length)


class _StoredMember:
    def __init__(self, data: Compressed) -> None:
        self._data = data
        self.size = data.end - data.start

    def read(self, offset: int, length: int) -> bytes:
        data = self._data
        start = data.start + offset
        end = min(start + length, data.end)
        if start < end and not data.ranges.holds(start, end):
            # Tables are read an entry at a time, and each must not be a request.
            data.ranges.prefetch(Span(start, min(max(end, start + FIRST_HEAD), data.end)))
        return data.ranges.read(start, end - start)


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


def _read_directory(ranges: Ranges) -> dict[str, _Member]:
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
        _unpacked_path(entry.filename): _Member(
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


def _unpack(member: _Member, data: bytes) -> bytes:
    """A byte more than was promised is enough to show a lie."""
    try:
        if member.method == zipfile.ZIP_STORED:
            return data
        if member.method == zipfile.ZIP_DEFLATED:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, member.size + 1)
        if member.method == zipfile.ZIP_BZIP2:
            import bz2

            return bz2.BZ2Decompressor().decompress(data, member.size + 1)
        if member.method == zipfile.ZIP_LZMA:
            return _unpack_lzma(data, member.size + 1)
    except (zlib.error, OSError) as error:
        raise BrokenMemberError(f"its compressed data is damaged ({error})") from error
    except ImportError as error:
        raise BrokenMemberError(f"this Python cannot unpack it: {error}") from error
    raise BrokenMemberError(f"it is packed with zip method {member.method}, which is not supported")


def _unpack_lzma(data: bytes, limit: int) -> bytes:
    import lzma

    # Zip has four bytes of its own and the five properties; .lzma has those and a size.
    stream = data[4:9] + b"\xff" * 8 + data[9:]
    try:
        return lzma.LZMADecompressor(lzma.FORMAT_ALONE, 4 * MAX_WHOLE_BYTES).decompress(
            stream, limit
        )
    except lzma.LZMAError as error:
        raise BrokenMemberError(f"its compressed data is damaged ({error})") from error

"""A wheel as a zip file, of which only the wanted parts are fetched."""

import struct
import threading
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property

from pinguard.elf.source import Bytes, MemoryBytes
from pinguard.model.errors import LimitError
from pinguard.wheels.deflate.inflate import BrokenMemberError, Compressed
from pinguard.wheels.deflate.sparse import FIRST_HEAD, FIRST_TAIL, SparseMember, first_tail
from pinguard.wheels.ranges import ByteRange, RangeFile, Ranges, merge
from pinguard.wheels.zip.directory import Member, read_directory

MAX_INFLATED_BYTES = 64 << 30
MAX_MEMBER_BYTES = 8 << 30
MAX_WHOLE_BYTES = 32 << 20
"""For a member that is held in memory."""
MAX_SLOW_BYTES = 128 << 20
"""For all members together that are packed with bzip2 or LZMA, which can shrink a millionfold."""

_FIRST_READ = 64 << 10
"""Holds the directory and METADATA of most wheels."""
_SMALL = FIRST_HEAD + 2 * FIRST_TAIL
_RUN_GAP, _LONGEST_RUN = 16 << 10, 256 << 10
_LZMA_MEMORY = 128 << 20
_SMALL_INFLATED = 4 << 20
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_USUAL_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED, _UTF8 = 0x41, 0x800


class Archive:
    """Safe to share between threads. Errors of the file itself pass through unchanged."""

    def __init__(self, file: RangeFile) -> None:
        self.ranges = ranges = Ranges(file)
        ranges.prefetch(ByteRange(max(ranges.size - _FIRST_READ, 0), ranges.size))
        self._members = read_directory(ranges)
        members = self._members.values()
        if sum(member.size for member in members) > MAX_INFLATED_BYTES:
            raise LimitError(f"it unpacks past the limit of {MAX_INFLATED_BYTES >> 30} GB")
        self._slow_bytes = sum(each.size for each in members if each.method not in _USUAL_METHODS)
        self._run_locks: dict[ByteRange, threading.Lock] = {}
        self.names = tuple(self._members)
        """The files, under the paths at which they are unpacked."""

    def read(self, name: str, limit: int = MAX_WHOLE_BYTES) -> bytes:
        """All of a member, checked against its CRC."""
        member = self._member(name)
        if max(member.size, member.length // 2) > limit:
            raise BrokenMemberError(f"its {member.size:,} bytes are past the limit of {limit:,}")
        if name.endswith(".py"):
            self._fetch_run(member)
        self.ranges.prefetch(member.span(0, member.length))
        data = _unpack(member, self.ranges.read(self._data(member).start, member.length))
        if len(data) != member.size or zlib.crc32(data) != member.crc:
            raise BrokenMemberError("it does not match the checksum in the wheel's directory")
        return data

    @contextmanager
    def open(self, name: str) -> Iterator[Bytes]:
        member = self._member(name)
        if member.method not in _USUAL_METHODS and self._slow_bytes > MAX_SLOW_BYTES:
            raise BrokenMemberError(
                f"the wheel's bzip2 and LZMA files are past the limit of {MAX_SLOW_BYTES >> 20} MB"
            )
        small = member.length <= _SMALL and member.size <= _SMALL_INFLATED
        if small or member.method not in _USUAL_METHODS:
            yield MemoryBytes(self.read(name))
            return
        self.ranges.prefetch(member.span(0, FIRST_HEAD))
        if member.method == zipfile.ZIP_STORED:
            yield _StoredMember(self._data(member))
        else:
            with closing(SparseMember(self._data(member), member.size)) as sparse:
                yield sparse

    def holds(self, name: str) -> bool:
        """All of the member has been fetched."""
        member = self._members.get(name)
        return member is not None and self.ranges.holds(*member.span(0, member.length))

    def first_reads(self, name: str) -> list[ByteRange]:
        """The parts of the wheel that reading both ends of a member is sure to take."""
        member = self._members[name]
        if member.length <= _SMALL:
            return [member.span(0, member.length)]
        tail = first_tail(member.length)
        return [member.span(0, FIRST_HEAD), member.span(member.length - tail, tail)]

    def _fetch_run(self, member: Member) -> None:
        """Python files lie side by side and import each other, so one request serves many."""
        runs = self._python_runs
        run = runs[bisect_right(runs, member.start, key=lambda each: each.start) - 1]
        with self._run_locks.setdefault(run, threading.Lock()):
            if not self.ranges.holds(*run):
                self.ranges.prefetch(run)

    @cached_property
    def _python_runs(self) -> list[ByteRange]:
        spans = (m.span(0, m.length) for name, m in self._members.items() if name.endswith(".py"))
        return merge(spans, gap=_RUN_GAP, longest=_LONGEST_RUN)

    def _member(self, name: str) -> Member:
        member = self._members.get(name)
        if member is None:
            raise BrokenMemberError("the wheel has no such file")
        if member.flags & _ENCRYPTED:
            raise BrokenMemberError("it is encrypted")
        if member.size > MAX_MEMBER_BYTES:
            raise BrokenMemberError(f"it is past the limit of {MAX_MEMBER_BYTES >> 30} GB")
        return member

    def _data(self, member: Member) -> Compressed:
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


def _unpack(member: Member, data: bytes) -> bytes:
    """By any method that pip accepts. One byte more than the stated size shows that it is wrong."""
    limit = member.size + 1
    try:
        if member.method == zipfile.ZIP_STORED:
            return data
        if member.method == zipfile.ZIP_DEFLATED:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, limit)
        if member.method == zipfile.ZIP_BZIP2:
            import bz2  # Like lzma, it is left out of some builds of Python.

            return bz2.BZ2Decompressor().decompress(data, limit)
        if member.method == zipfile.ZIP_LZMA:
            return _unpack_lzma(data, limit)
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
        return lzma.LZMADecompressor(lzma.FORMAT_ALONE, _LZMA_MEMORY).decompress(stream, limit)
    except lzma.LZMAError as error:
        raise BrokenMemberError(f"its compressed data is damaged ({error})") from error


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
            data.ranges.prefetch(ByteRange(start, min(max(end, start + FIRST_HEAD), data.end)))
        return data.ranges.read(start, end - start)

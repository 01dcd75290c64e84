"""One bundle of `.hip_fatbin`, after LLVM's "Clang Offload Bundler"."""

import re
import struct
import zlib

from pinguard.elf.fatbin_reader import SectionReader
from pinguard.elf.layout import InvalidElfError
from pinguard.elf.source import MemoryBytes
from pinguard.model.gpu import Code

MAX_ID_LENGTH = 512
MAX_TABLE_BYTES = 1 << 16
"""What is inflated of a compressed bundle: room for some 800 targets."""

_PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED = b"CCOB"
MAGIC = re.compile(_PLAIN + b"|" + _COMPRESSED + rb"[\x01-\x03]\0[\0\x01]\0")

_BUNDLE = struct.Struct("<24sQ")
_ENTRY = struct.Struct("<QQQ")
_ENVELOPE = struct.Struct("<4xHH")
_TOTAL_SIZE = {1: struct.Struct("<12x"), 2: struct.Struct("<I12x"), 3: struct.Struct("<Q16x")}
_ZLIB, _ZSTD = 0, 1
_ALIGNMENT = 4096
_FIRST_BLOCKS = 1 << 18
"""zstd gives nothing until it has a whole block, of up to 128 KiB."""
_TARGET = re.compile(rb"hip[^-]*-.*?-(gfx[0-9a-z-]+(?::[a-z]+[+-])*|amdgcnspirv)")


def read_bundle(reader: SectionReader) -> frozenset[Code]:
    if reader.peek(len(_COMPRESSED)) == _COMPRESSED:
        return _read_compressed(reader)
    start = reader.position
    codes, size = _read_table(reader)
    reader.skip_to(max(start + size, reader.position))
    return codes


def _read_table(reader: SectionReader) -> tuple[frozenset[Code], int]:
    """The targets, and the size of the whole bundle."""
    magic, count = reader.header(_BUNDLE)
    if magic != _PLAIN:
        raise InvalidElfError("its .hip_fatbin section is of an unknown format")
    codes, end = set(), 0
    for _ in range(count):
        offset, size, length = reader.header(_ENTRY)
        if length > MAX_ID_LENGTH:
            raise InvalidElfError("a target in its .hip_fatbin section has no sensible name")
        match = _TARGET.fullmatch(reader.take(length))
        if size:
            end = max(end, offset + size)
        if size and match:
            codes.add(Code(match[1].decode()))
    return frozenset(codes), end


def _read_compressed(reader: SectionReader) -> frozenset[Code]:
    start = reader.position
    version, method = reader.header(_ENVELOPE)
    if version not in _TOTAL_SIZE or method not in (_ZLIB, _ZSTD):
        raise InvalidElfError("its .hip_fatbin section is compressed in an unknown way")
    total = reader.header(_TOTAL_SIZE[version])
    length = start + total[0] - reader.position if total else _FIRST_BLOCKS
    packed = reader.peek(max(min(length, _FIRST_BLOCKS), 0))
    table = _inflate_zstd(packed) if method == _ZSTD else _inflate_zlib(packed)
    inside = SectionReader.of_range(MemoryBytes(table), 0, len(table))
    codes, _ = _read_table(inside)
    reader.count_headers(inside.headers)
    if total:
        reader.skip_to(start + total[0])
    else:
        _skip_to_next_bundle(reader, start)
    return codes


def _skip_to_next_bundle(reader: SectionReader, start: int) -> None:
    """Version 1 does not state its size."""
    for position in range(start + _ALIGNMENT, reader.size, _ALIGNMENT):
        reader.skip_to(position)
        ahead = reader.peek(len(_PLAIN))
        if not ahead or MAGIC.match(ahead):
            return
    reader.skip_to(reader.size)


def _inflate_zlib(packed: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(packed, MAX_TABLE_BYTES)
    except zlib.error as error:
        raise InvalidElfError(f"its .hip_fatbin section is damaged: {error}") from error


def _inflate_zstd(packed: bytes) -> bytes:
    try:
        import zstandard
    except ImportError as error:  # The one-file bundle cannot carry a compiled module.
        raise InvalidElfError("its compressed HIP code needs the zstandard package") from error
    try:
        return zstandard.ZstdDecompressor().stream_reader(packed).read(MAX_TABLE_BYTES)
    except zstandard.ZstdError as error:
        raise InvalidElfError(f"its .hip_fatbin section is damaged: {error}") from error

"""Unpack a whole member by any of the methods that pip accepts."""

import zipfile
import zlib

from pinguard.wheels.deflate.inflate import BrokenMemberError
from pinguard.wheels.zip.directory import Member

_LZMA_MEMORY = 128 << 20


def unpack(member: Member, data: bytes) -> bytes:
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
        return lzma.LZMADecompressor(lzma.FORMAT_ALONE, _LZMA_MEMORY).decompress(stream, limit)
    except lzma.LZMAError as error:
        raise BrokenMemberError(f"its compressed data is damaged ({error})") from error

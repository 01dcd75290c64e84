"""/etc/ld.so.cache, as glibc's sysdeps/generic/dl-cache.h lays it out."""

import os
import struct
from collections.abc import Iterator

_OLD_MAGIC = b"ld.so-1.7.0"
_OLD_HEADER = struct.Struct("<12xI")
_OLD_ENTRY = struct.Struct("<iII")
_NEW_MAGIC = b"glibc-ld.so.cache1.1"
_NEW_HEADER = struct.Struct("<20xI24x")
_NEW_ENTRY = struct.Struct("<iII4xQ")
_FLAGS = {"x86_64": 0x0303, "aarch64": 0x0A03}


class InvalidCacheError(ValueError):
    pass


def parse_ld_cache(content: bytes, arch: str) -> dict[str, str]:
    """Soname to path. A copy that needs a newer CPU counts only where there is no other."""
    plain: dict[str, str] = {}
    tuned: dict[str, str] = {}
    try:
        for flags, name, path, hwcap in _entries(content):
            if flags == _FLAGS[arch]:
                (tuned if hwcap else plain).setdefault(
                    _string(content, name), _string(content, path)
                )
    except (struct.error, ValueError) as error:
        raise InvalidCacheError from error
    return tuned | plain


def _entries(content: bytes) -> Iterator[tuple[int, int, int, int]]:
    start = 0
    if content.startswith(_OLD_MAGIC):
        end = _OLD_HEADER.size + _OLD_HEADER.unpack_from(content)[0] * _OLD_ENTRY.size
        start = content.find(_NEW_MAGIC, end, end + 8 + len(_NEW_MAGIC))
        if start < 0:
            for offset in range(_OLD_HEADER.size, end, _OLD_ENTRY.size):
                flags, name, path = _OLD_ENTRY.unpack_from(content, offset)
                yield flags, end + name, end + path, 0
            return
    if not content.startswith(_NEW_MAGIC, start):
        raise ValueError("unknown format")
    for number in range(_NEW_HEADER.unpack_from(content, start)[0]):
        offset = start + _NEW_HEADER.size + number * _NEW_ENTRY.size
        flags, name, path, hwcap = _NEW_ENTRY.unpack_from(content, offset)
        yield flags, start + name, start + path, hwcap


def _string(content: bytes, offset: int) -> str:
    return os.fsdecode(content[offset : content.index(b"\0", offset)])

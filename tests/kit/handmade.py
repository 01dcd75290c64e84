"""ELF files with tables that no linker would write."""

import struct

NEEDED, HASH, STRTAB, SYMTAB, STRSZ, VERDEF = 1, 4, 5, 6, 10, 0x6FFFFFFC

_HEADER = struct.Struct("<7s9xHHIQQQIHHHHHH")
_PROGRAM_HEADER = struct.Struct("<IIQQ8xQQ8x")


def elf(strings=b"\0", entries=(), tables=None, *, more_program_headers=0):
    """An x86_64 library. `tables` maps a dynamic tag to the bytes at which it points."""
    tables = {**(tables or {}), STRTAB: strings}
    count = 3 + more_program_headers
    start = _HEADER.size + count * _PROGRAM_HEADER.size
    length = 16 * (len(entries) + len(tables) + 2)
    rows, end = [*entries, (STRSZ, len(strings))], start + length
    for tag, table in tables.items():
        rows.append((tag, end))
        end += len(table)
    parts = (
        _HEADER.pack(b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 0, 0, 64, 56, count, 64, 0, 0),
        _PROGRAM_HEADER.pack(1, 4, 0, 0, end, end),
        _PROGRAM_HEADER.pack(2, 4, start, start, length, length),
        _PROGRAM_HEADER.pack(0x6474E551, 6, 0, 0, 0, 0),
        bytes(more_program_headers * _PROGRAM_HEADER.size),
        *(struct.pack("<QQ", *row) for row in (*rows, (0, 0))),
        *tables.values(),
    )
    return b"".join(parts)


def exporting(strings, offsets, *, claimed=None):
    """With a function for each offset into `strings`. `claimed` is what its hash table counts."""
    symbols = b"".join(struct.pack("<IBBH16x", offset, 0x12, 0, 1) for offset in offsets)
    counts = struct.pack("<II", 0, claimed or len(offsets))
    return elf(strings, tables={HASH: counts, SYMTAB: symbols})

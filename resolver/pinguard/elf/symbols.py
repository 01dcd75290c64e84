"""The dynamic symbol table. It is unpacked with `struct`, many times faster than by pyelftools."""

import re
import struct
from collections.abc import Iterator
from itertools import islice, repeat

from pinguard.elf.dynamic import Dynamic, read_dynamic, string_at
from pinguard.elf.layout import MAX_ENTRIES, InvalidElfError, check_limit, read_layout
from pinguard.elf.source import Bytes
from pinguard.model.elf import Import, Symbols
from pinguard.model.exports import Exports

MAX_SYMBOLS = 2_000_000
MAX_NAME_BYTES = 256 << 20
"""Of all symbols together, whose names may overlap in their table."""

_ENTRY_POINT = re.compile(rb"Py(?:Init|ModExport)_")
_SYMBOL = {32: "I8xBBH", 64: "IBBH16x"}
"""st_name, st_info, st_other and st_shndx."""
_STB_LOCAL, _STB_WEAK = 0, 2
_UNSEEN = (1, 2)
"""STV_INTERNAL and STV_HIDDEN."""
_VERSION_NUMBER = 0x7FFF


def read_symbols(file: Bytes) -> Symbols:
    layout = read_layout(file)
    if layout is None:
        raise InvalidElfError("it is not an ELF file")
    dynamic = read_dynamic(layout)
    return symbols_of(dynamic) if dynamic else Symbols((), frozenset())


def symbols_of(dynamic: Dynamic) -> Symbols:
    rows, numbers = symbol_rows(dynamic), version_numbers(dynamic, symbol_count(dynamic))
    # Numbers 0 and 1 mean "no version", although the file's own name is definition 1.
    needs = {n & _VERSION_NUMBER: need for n, need in dynamic.version_needs if n > 1}
    versions = {number: need.name for number, need in needs.items()}
    versions.update((n & _VERSION_NUMBER, name) for n, name in dynamic.version_defs if n > 1)
    imports: list[Import] = []
    exports: list[str] = []
    strings, name_bytes = dynamic.strings, 0
    for (offset, info, other, section), number in zip(rows, numbers, strict=True):
        if offset and _is_export(info, other, section):
            name = f"{string_at(strings, offset)}@{versions.get(number, '')}"
            exports.append(name)
        elif offset and not section and info >> 4 not in (_STB_LOCAL, _STB_WEAK):
            name, need = string_at(strings, offset), needs.get(number)
            imports.append(Import(name, need.name, need.library) if need else Import(name))
        else:
            continue
        name_bytes += len(name)
        check_limit(name_bytes, MAX_NAME_BYTES, "bytes of symbol names")
    return Symbols(tuple(imports), Exports.of(exports))


def module_names(dynamic: Dynamic) -> tuple[str, ...]:
    """The Python modules whose entry points it exports. Most libraries need only a search."""
    matches = islice(_ENTRY_POINT.finditer(dynamic.strings), MAX_ENTRIES + 1)
    names = {match.start(): match.end() for match in matches}
    if not names:
        return ()
    check_limit(len(names), MAX_ENTRIES, "modules")
    exported = {
        dynamic.string(names[offset])
        for offset, info, other, section in symbol_rows(dynamic)
        if offset in names and _is_export(info, other, section)
    }
    return tuple(sorted(exported))


def symbol_rows(dynamic: Dynamic) -> Iterator[tuple[int, int, int, int]]:
    layout = dynamic.layout
    row = struct.Struct(layout.order + _SYMBOL[layout.bits])
    length = symbol_count(dynamic) * row.size
    return row.iter_unpack(layout.mapped(dynamic.required("DT_SYMTAB"), length))


def symbol_count(dynamic: Dynamic) -> int:
    """No tag holds it: the loader reaches symbols only through hashes and relocations."""
    if "DT_GNU_HASH" in dynamic.tags:
        count = _count_by_gnu_hash(dynamic, dynamic.tags["DT_GNU_HASH"])
    elif "DT_HASH" in dynamic.tags:
        count = _words(dynamic, dynamic.tags["DT_HASH"], 2)[1]
    else:
        count = 0
    count = count or _count_by_relocations(dynamic)
    check_limit(count, MAX_SYMBOLS, "symbols")
    return count


def _is_export(info: int, other: int, section: int) -> bool:
    return bool(section) and info >> 4 != _STB_LOCAL and other & 3 not in _UNSEEN


def version_numbers(dynamic: Dynamic, count: int) -> Iterator[int]:
    if "DT_VERSYM" not in dynamic.tags:
        return repeat(0, count)
    table = dynamic.layout.mapped(dynamic.tags["DT_VERSYM"], 2 * count)
    return map(_VERSION_NUMBER.__and__, struct.unpack(f"{dynamic.layout.order}{count}H", table))


def _count_by_gnu_hash(dynamic: Dynamic, address: int) -> int:
    """The end of the last chain; 0 if nothing is exported, for then the table tells nothing."""
    bucket_count, first_hashed, filter_words, _ = _words(dynamic, address, 4)
    check_limit(bucket_count, MAX_SYMBOLS, "hash buckets")
    buckets = address + 16 + filter_words * dynamic.layout.bits // 8
    last = max(_words(dynamic, buckets, bucket_count), default=0)
    if not last:
        return 0
    chains = buckets + 4 * (bucket_count - first_hashed)
    for index in range(last, last + MAX_ENTRIES):
        if _words(dynamic, chains + 4 * index, 1)[0] & 1:
            return index + 1
    raise InvalidElfError("a hash chain has no end")


def _count_by_relocations(dynamic: Dynamic) -> int:
    layout, tags = dynamic.layout, dynamic.tags
    word, shift = ("Q", 32) if layout.bits == 64 else ("I", 8)
    plt_words = 2 if tags.get("DT_PLTREL") == 17 else 3  # 17 is DT_REL, which has no addend.
    highest = 0
    for table, size, words in (
        ("DT_RELA", "DT_RELASZ", 3),
        ("DT_REL", "DT_RELSZ", 2),
        ("DT_JMPREL", "DT_PLTRELSZ", plt_words),
    ):
        if table in tags:
            row = struct.Struct(layout.order + word * words)
            data = layout.mapped(tags[table], tags.get(size, 0) // row.size * row.size)
            highest = max(highest, max((r[1] >> shift for r in row.iter_unpack(data)), default=0))
    return highest + 1


def _words(dynamic: Dynamic, address: int, count: int) -> tuple[int, ...]:
    layout = dynamic.layout
    return struct.unpack(f"{layout.order}{count}I", layout.mapped(address, 4 * count))

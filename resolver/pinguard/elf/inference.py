"""Stand in for a dynamic segment that lies too deep in a compressed file to be worth fetching.

The section headers, at the very end, locate the tables at the front. What the string table holds
beside the names of symbols and versions is what the dynamic segment names.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from pinguard.elf.dynamic import Dynamic
from pinguard.elf.layout import MAX_ENTRIES, Layout
from pinguard.elf.symbols import symbol_count, symbol_rows

_TAGS = {
    "SHT_DYNSYM": "DT_SYMTAB",
    "SHT_HASH": "DT_HASH",
    "SHT_GNU_HASH": "DT_GNU_HASH",
    "SHT_GNU_versym": "DT_VERSYM",
    "SHT_GNU_verneed": "DT_VERNEED",
    "SHT_GNU_verdef": "DT_VERDEF",
}
_LIBRARY = re.compile(r"[^/:]+\.so(\.[\w.-]+)?")
_FOLDER = re.compile(r"(/|\$\{?ORIGIN).*|")


def sections_agree(layout: Layout, sections: Sequence[Any]) -> bool:
    """They put the dynamic segment where the program headers do."""
    segment = layout.segment("PT_DYNAMIC")
    return segment is not None and any(
        section.sh_type == "SHT_DYNAMIC" and section.sh_addr == segment.address
        for section in sections
    )


def tables_from_sections(layout: Layout, sections: Sequence[Any]) -> Dynamic | None:
    """Enough to read the symbols by. None unless the sections fit what the loader would use."""
    tables = [section for section in sections if section.sh_type in _TAGS]
    symbols = next((table for table in tables if table.sh_type == "SHT_DYNSYM"), None)
    if symbols is None or symbols.sh_link >= len(sections) or not sections_agree(layout, sections):
        return None
    strings = sections[symbols.sh_link]
    if any(layout.locate(s.sh_addr)[0] != s.sh_offset for s in (*tables, strings)):
        return None
    entries = [(_TAGS[table.sh_type], table.sh_addr) for table in tables]
    dynamic = Dynamic(
        layout, [*entries, ("DT_STRTAB", strings.sh_addr), ("DT_STRSZ", strings.sh_size)]
    )
    # The strings lie furthest in, so reading them first fetches the rest in the same request.
    if not dynamic.strings.startswith(b"\0"):
        return None
    return dynamic if symbol_count(dynamic) * symbols.sh_entsize == symbols.sh_size else None


def infer_dynamic(tables: Dynamic, filename: str) -> Dynamic | None:
    """None where a string could be read in two ways, or the file could be a program."""
    if tables.layout.segment("PT_INTERP") or tables.layout.header.e_type != "ET_DYN":
        return None
    spare = _spare_strings(tables)
    if spare is None:
        return None
    libraries = {text: at for text, at in spare.items() if _LIBRARY.fullmatch(text)}
    paths = [at for text, at in spare.items() if _is_search_path(text)]
    if len(libraries) + len(paths) != len(spare) or len(paths) > 1:
        return None
    # RUNPATH promises less than RPATH, which the libraries that it loads inherit.
    entries = [("DT_RUNPATH", at) for at in paths]
    if soname := _own_name(tables, libraries, filename):
        entries.append(("DT_SONAME", libraries.pop(soname)))
    if not all(need.library in libraries for _, need in tables.version_needs):
        return None
    return tables.extended([*entries, *(("DT_NEEDED", at) for at in libraries.values())])


def _spare_strings(tables: Dynamic) -> dict[str, int] | None:
    """The strings that no symbol or version uses, and the ones that name a library in any case."""
    used = {row[0] for row in symbol_rows(tables)}
    versions = {need.name for _, need in tables.version_needs}
    versions.update(name for _, name in tables.version_defs)
    spare = {}
    for at in _starts(tables.strings):
        if at not in used:
            text = tables.string(at)
            if text and (text not in versions or _LIBRARY.fullmatch(text)):
                spare[text] = at
            if len(spare) > MAX_ENTRIES:
                return None
    # NVIDIA's libraries define a version, and so a symbol, that is spelled like their soname.
    for name in sorted(versions):
        if _LIBRARY.fullmatch(name) and name == _base_version(tables):
            spare[name] = tables.strings.index(name.encode() + b"\0")
    return spare


def _starts(strings: bytes) -> Iterator[int]:
    return accumulate((len(text) + 1 for text in strings.split(b"\0")[:-2]), initial=0)


def _base_version(tables: Dynamic) -> str | None:
    return next((name for number, name in tables.version_defs if number == 1), None)


def _is_search_path(text: str) -> bool:
    return ".so" not in posixpath.basename(text) and all(map(_FOLDER.fullmatch, text.split(":")))


def _own_name(tables: Dynamic, libraries: dict[str, int], filename: str) -> str | None:
    return next((name for name in (filename, _base_version(tables)) if name in libraries), None)

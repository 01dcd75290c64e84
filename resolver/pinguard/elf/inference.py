"""Infer a dynamic segment that lies too deep in a compressed file to be worth fetching.

The section headers, at the very end, locate the tables at the front. Strings that no symbol or
version uses are taken to be the segment's NEEDED, SONAME and RUNPATH entries.
"""

import posixpath
import re
from collections.abc import Collection, Sequence
from typing import Any

from pinguard.elf.dynamic import Dynamic
from pinguard.elf.layout import ElfLayout
from pinguard.elf.symbols import symbol_count, symbol_rows, version_numbers

MAX_SPARE_STRINGS = 500

_MORE_TEXT = re.compile(rb"(?!XXXX)[ -~]{4}")
_TAGS = {
    "SHT_DYNSYM": "DT_SYMTAB",
    "SHT_HASH": "DT_HASH",
    "SHT_GNU_HASH": "DT_GNU_HASH",
    "SHT_GNU_versym": "DT_VERSYM",
    "SHT_GNU_verneed": "DT_VERNEED",
    "SHT_GNU_verdef": "DT_VERDEF",
}
_LIBRARY = re.compile(r"[^/:]+\.so(\.[\w.-]+)?")
_HASHED = re.compile(r"(.+)-[0-9a-f]{8}(\.so(?:\..+)?)")
_FOLDER = re.compile(r"(/|\$\{?ORIGIN).*|")


def sections_agree(layout: ElfLayout, sections: Sequence[Any]) -> bool:
    """They put the dynamic segment where the program headers do."""
    segment = layout.segment("PT_DYNAMIC")
    return segment is not None and any(
        section.sh_type == "SHT_DYNAMIC"
        and (section.sh_addr == segment.address or section.sh_offset == segment.offset)
        for section in sections
    )


def tables_from_sections(layout: ElfLayout, sections: Sequence[Any]) -> Dynamic | None:
    """The symbol tables. None unless the sections fit what the loader would use."""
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
    if _MORE_TEXT.match(layout.file.read(strings.sh_offset + strings.sh_size, 4)):
        return None
    count = symbol_count(dynamic)
    if count * layout.sizeof("Elf_Sym") != symbols.sh_size:
        return None
    return dynamic if _versions_are_whole(dynamic, count) else None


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
    # It may be either tag. Assume RUNPATH, which dependencies do not inherit.
    entries = [("DT_RUNPATH", at) for at in paths]
    for stale in _names_before_repair(libraries):
        del libraries[stale]
    if soname := _own_name(tables, libraries, filename):
        entries.append(("DT_SONAME", libraries.pop(soname)))
    if not all(need.library in libraries for _, need in tables.version_needs):
        return None
    return tables.extended([*entries, *(("DT_NEEDED", at) for at in libraries.values())])


def _versions_are_whole(tables: Dynamic, count: int) -> bool:
    known = {number for number, _ in (*tables.version_needs, *tables.version_defs)}
    if known and "DT_VERSYM" not in tables.tags:
        return False
    return set(version_numbers(tables, count)) <= {0, 1, *known}


def _spare_strings(tables: Dynamic) -> dict[str, int] | None:
    """The strings that no symbol or version uses, and any that looks like a library's name:
    NVIDIA's libraries define a version, and so a symbol, that is spelled like their soname."""
    used = {row[0] for row in symbol_rows(tables)}
    versions = {need.name for _, need in tables.version_needs}
    versions.update(name for _, name in tables.version_defs)
    spare = {}
    strings, end = tables.strings, -1
    while (at := end + 1) < len(strings):
        end = strings.index(0, at)
        if at == end or (at in used and strings.find(b".so", at, end) < 0):
            continue
        text = tables.string(at)
        # patchelf overwrites a search path that it replaces with X.
        if _LIBRARY.fullmatch(text) or not (at in used or text in versions or set(text) == {"X"}):
            spare[text] = at
        if len(spare) > MAX_SPARE_STRINGS:
            return None
    return spare


def _is_search_path(text: str) -> bool:
    return ".so" not in posixpath.basename(text) and all(map(_FOLDER.fullmatch, text.split(":")))


def _names_before_repair(libraries: Collection[str]) -> list[str]:
    """auditwheel gives a vendored library a hashed name, and the old one stays in the table."""
    matches = filter(None, map(_HASHED.fullmatch, libraries))
    originals = [f"{match[1]}{match[2]}." for match in matches]
    return [name for name in libraries if any(each.startswith(f"{name}.") for each in originals)]


def _own_name(tables: Dynamic, libraries: dict[str, int], filename: str) -> str | None:
    """A soname that is missed counts as NEEDED, and at worst the file is then read in full."""
    base = [name for number, name in tables.version_defs if number == 1]
    # The file of libfoo.so.1 may be libfoo.so.1.2.3.
    stems = [name for name in libraries if filename.startswith(f"{name}.")]
    return next((name for name in (filename, *base, *stems) if name in libraries), None)

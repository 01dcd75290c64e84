"""The dynamic segment, and the string and version tables to which it points."""

from collections.abc import Iterator, Sequence
from typing import Any

from pinguard.elf.layout import MAX_ENTRIES, ElfLayout, InvalidElfError, check_limit
from pinguard.model.elf import VersionNeed

MAX_FACT_BYTES = 4 << 20
"""Of the names of libraries, paths, versions and modules together, which every run holds.

Names may overlap, so the size of their table does not bound them.
"""

_VER_FLG_WEAK = 2


class Dynamic:
    def __init__(self, layout: ElfLayout, entries: Sequence[tuple[str, int]]) -> None:
        self.layout = layout
        self.entries = entries
        self.tags = dict(entries)
        """Of a repeated tag, the loader takes the last."""
        self._fact_bytes = 0
        # Before Python 3.12, `cached_property` would make all threads wait for one's download.
        self._strings: bytes | None = None
        self._version_needs: list[tuple[int, VersionNeed]] | None = None
        self._version_defs: list[tuple[int, str]] | None = None

    @property
    def strings(self) -> bytes:
        if self._strings is None:
            table = self.layout.mapped(self.required("DT_STRTAB"), self.required("DT_STRSZ"))
            if not table.endswith(b"\0"):
                raise InvalidElfError("the string table has no end")
            self._strings = table
        return self._strings

    @property
    def version_needs(self) -> list[tuple[int, VersionNeed]]:
        """Each with the number by which symbols refer to it."""
        if self._version_needs is None:
            needs = []
            for address, file in self._chain("Elf_Verneed", self.tags.get("DT_VERNEED"), "vn_next"):
                library = self.string(file.vn_file)
                for _, entry in self._chain("Elf_Vernaux", address + file.vn_aux, "vna_next"):
                    weak = bool(entry.vna_flags & _VER_FLG_WEAK)
                    need = VersionNeed(library, self.string(entry.vna_name), weak)
                    needs.append((entry.vna_other, need))
                check_limit(len(needs), MAX_ENTRIES, "symbol versions")
            self._version_needs = needs
        return self._version_needs

    @property
    def version_defs(self) -> list[tuple[int, str]]:
        """Number 1 is the file's own name, which the loader accepts as a version too."""
        if self._version_defs is None:
            self._version_defs = [
                (entry.vd_ndx, self.string(self._at("Elf_Verdaux", at + entry.vd_aux).vda_name))
                for at, entry in self._chain("Elf_Verdef", self.tags.get("DT_VERDEF"), "vd_next")
            ]
        return self._version_defs

    def extended(self, entries: Sequence[tuple[str, int]]) -> "Dynamic":
        dynamic = Dynamic(self.layout, [*self.entries, *entries])
        dynamic._strings = self.strings
        return dynamic

    def required(self, tag: str) -> int:
        if tag not in self.tags:
            raise InvalidElfError(f"the dynamic segment has no {tag}")
        return self.tags[tag]

    def string(self, offset: int) -> str:
        text = string_at(self.strings, offset)
        self._fact_bytes += len(text)
        check_limit(self._fact_bytes, MAX_FACT_BYTES, "bytes of needs, versions and modules")
        return text

    def _chain(self, name: str, address: int | None, link: str) -> Iterator[tuple[int, Any]]:
        # The loader follows the links and ignores the counts.
        count = 0
        while address is not None:
            count += 1
            check_limit(count, MAX_ENTRIES, "symbol versions")
            entry = self._at(name, address)
            yield address, entry
            address = address + entry[link] if entry[link] else None

    def _at(self, name: str, address: int) -> Any:
        layout = self.layout
        return layout.parse(name, layout.mapped(address, layout.sizeof(name)))


def string_at(strings: bytes, offset: int) -> str:
    if offset >= len(strings):
        raise InvalidElfError("a name lies outside the string table")
    return strings[offset : strings.index(0, offset)].decode(errors="backslashreplace")


def dynamic_span(layout: ElfLayout) -> tuple[int, int] | None:
    """The offset and length of the dynamic segment, which the loader finds by its address."""
    segment = layout.segment("PT_DYNAMIC")
    if segment is None or not segment.size:
        return None
    offset, room = layout.locate(segment.address)
    return offset, min(segment.size, room)


def read_dynamic(layout: ElfLayout) -> Dynamic | None:
    span = dynamic_span(layout)
    if span is None:
        return None
    offset, length = span
    size = layout.sizeof("Elf_Dyn")
    data = layout.read(offset, min(length, size * (MAX_ENTRIES + 1)))
    entries: list[tuple[str, int]] = []
    for start in range(0, len(data) - size + 1, size):
        entry = layout.parse("Elf_Dyn", data[start : start + size])
        if entry.d_tag == "DT_NULL":
            return Dynamic(layout, entries)
        entries.append((entry.d_tag, entry.d_val))
    check_limit(len(entries), MAX_ENTRIES, "dynamic entries")
    raise InvalidElfError("the dynamic segment has no end")

"""Section headers. The loader ignores them, so they may be missing or wrong."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pinguard.elf.layout import ElfLayout, InvalidElfError, check_limit, read_layout
from pinguard.elf.source import Bytes

MAX_SECTIONS = 100_000
GPU_SECTIONS = (".nv_fatbin", ".hip_fatbin")

_SHN_XINDEX = 0xFFFF


class Section(NamedTuple):
    offset: int
    size: int
    nobits: bool
    """It takes no room in the file."""


def find_section(file: Bytes, name: str) -> Section | None:
    layout = read_layout(file)
    return next(_named(layout, [name]), None) if layout else None


def gpu_bytes(layout: ElfLayout) -> int | None:
    """The size of the GPU code; None where the section headers cannot tell."""
    try:
        return sum(s.size for s in _named(layout, GPU_SECTIONS)) if _count(layout) else None
    except InvalidElfError:
        return None


def section_headers(layout: ElfLayout) -> list[Any]:
    count = _count(layout)
    return layout.records("Elf_Shdr", layout.header.e_shoff, count) if count else []


def _named(layout: ElfLayout, wanted: Sequence[str]) -> Iterator[Section]:
    names = _names(layout)
    present = tuple(name for name in (f"{name}\0".encode() for name in wanted) if name in names)
    for header in section_headers(layout) if present else ():
        if names.startswith(present, min(header.sh_name, len(names))):
            nobits = header.sh_type == "SHT_NOBITS"
            if not nobits and header.sh_offset + header.sh_size > layout.file.size:
                raise InvalidElfError("the file ends before its sections do")
            yield Section(header.sh_offset, header.sh_size, nobits)


def _names(layout: ElfLayout) -> bytes:
    count, index = _count(layout), layout.header.e_shstrndx
    if not count:
        return b""
    if index == _SHN_XINDEX:
        index = _header(layout, 0).sh_link
    if index >= count:
        raise InvalidElfError("the section names are in a section that does not exist")
    header = _header(layout, index)
    return layout.read(header.sh_offset, header.sh_size)


def _count(layout: ElfLayout) -> int:
    header = layout.header
    if not header.e_shoff:
        return 0
    if header.e_shentsize != layout.sizeof("Elf_Shdr"):
        raise InvalidElfError("the section headers have the wrong size")
    # A count too large for the ELF header stands in the first section header.
    count: int = header.e_shnum or _header(layout, 0).sh_size
    check_limit(count, MAX_SECTIONS, "sections")
    return count


def _header(layout: ElfLayout, index: int) -> Any:
    offset = layout.header.e_shoff + index * layout.sizeof("Elf_Shdr")
    return layout.records("Elf_Shdr", offset, 1)[0]

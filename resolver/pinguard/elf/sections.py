"""Section headers. The loader ignores them, so they may be missing or wrong."""

from typing import Any, NamedTuple

from pinguard.elf.layout import InvalidElfError, Layout, read_layout
from pinguard.elf.source import Bytes

MAX_SECTIONS = 200_000

_SHN_XINDEX = 0xFFFF


class Section(NamedTuple):
    offset: int
    size: int
    nobits: bool
    """It takes no room in the file."""


def find_section(file: Bytes, name: str) -> Section | None:
    layout = read_layout(file)
    headers = section_headers(layout) if layout else []
    if layout is None or not headers:
        return None
    index = layout.header.e_shstrndx
    if index == _SHN_XINDEX:
        index = headers[0].sh_link
    if index >= len(headers):
        raise InvalidElfError("the section names are in a section that does not exist")
    names = layout.read(headers[index].sh_offset, headers[index].sh_size)
    wanted = name.encode() + b"\0"
    for header in headers:
        if names[header.sh_name : header.sh_name + len(wanted)] == wanted:
            nobits = header.sh_type == "SHT_NOBITS"
            if not nobits and header.sh_offset + header.sh_size > file.size:
                raise InvalidElfError(f"the file ends before its section {name} does")
            return Section(header.sh_offset, header.sh_size, nobits)
    return None


def section_headers(layout: Layout) -> list[Any]:
    header = layout.header
    if not header.e_shoff:
        return []
    if header.e_shentsize != layout.sizeof("Elf_Shdr"):
        raise InvalidElfError("the section headers have the wrong size")
    # A count too large for the ELF header stands in the first section header.
    count = header.e_shnum or layout.records("Elf_Shdr", header.e_shoff, 1)[0].sh_size
    if count > MAX_SECTIONS:
        raise InvalidElfError(f"it is past the limit of {MAX_SECTIONS:,} sections")
    return layout.records("Elf_Shdr", header.e_shoff, count)

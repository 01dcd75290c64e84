"""One container of `.nv_fatbin`. NVIDIA does not document it."""

import re
import struct

from pinguard.elf.fatbin_reader import SectionReader
from pinguard.elf.layout import InvalidElfError
from pinguard.model.gpu import Code

_START = struct.pack("<IH", 0xBA55ED50, 1)
MAGIC = re.compile(re.escape(_START))

_CONTAINER = struct.Struct("<6sHQ")
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ")
_PTX = 1
_PREFIXES = {_PTX: "compute", 2: "sm", 8: "lto"}
# A cubin's own e_flags are the same for sm_90 and sm_90a, so the entry's flags decide.
_ONE_CAPABILITY = 0x100000
_ONE_FAMILY = 0x200000


def read_container(reader: SectionReader) -> frozenset[Code]:
    start = reader.position
    magic, header_size, size = reader.header(_CONTAINER)
    if magic != _START:
        raise InvalidElfError("its .nv_fatbin section is of an unknown format")
    reader.skip_to(start + header_size)
    end = reader.position + size
    codes = set()
    while reader.position < end:
        start = reader.position
        kind, header_size, size, minor, major, number, flags = reader.header(_ENTRY)
        if start + header_size + size > end:
            raise InvalidElfError("an entry of its .nv_fatbin section leaves its container")
        reader.skip_to(start + header_size + size)
        if kind in _PREFIXES and number:
            variant = "a" if flags & _ONE_CAPABILITY else "f" if flags & _ONE_FAMILY else ""
            isa = f"{major}.{minor}" if kind == _PTX else ""
            codes.add(Code(f"{_PREFIXES[kind]}_{number}{variant}", isa))
    return frozenset(codes)

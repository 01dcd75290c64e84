"""The ELF header and the program headers: all that the loader reads before it maps a file."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pinguard.elf.source import Bytes
from pinguard.model.elf import UnreadableFileError

MAX_TABLE_BYTES = 128 << 20
MAX_ENTRIES = 16_384
"""For program headers, dynamic entries and symbol versions."""

MAGIC = b"\x7fELF"
IDENT_SIZE = 16
_TARGETS = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}


class InvalidElfError(UnreadableFileError):
    """A file that starts like an ELF file is broken, or past a limit."""


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InvalidElfError(f"it is past the limit of {limit:,} {what}")


class Segment(NamedTuple):
    type: str | int
    flags: int
    offset: int
    address: int
    size: int
    """In the file."""


@dataclass(frozen=True)
class ElfLayout:
    file: Bytes
    bits: int
    order: str
    """`<` or `>`, as `struct` spells it."""
    header: Any
    segments: tuple[Segment, ...] = ()

    @property
    def machine(self) -> str:
        raw = self.header.e_machine
        if raw in _TARGETS and (self.bits, self.order) == (64, "<"):
            return _TARGETS[raw]
        name = raw.removeprefix("EM_").lower() if isinstance(raw, str) else f"machine{raw}"
        return f"{name}-{self.bits}{'le' if self.order == '<' else 'be'}"

    @property
    def extent(self) -> int:
        """How long the file is by its headers."""
        header = self.header
        sections_end: int = header.e_shoff + header.e_shnum * header.e_shentsize
        return max([sections_end, *(s.offset + s.size for s in self.segments)])

    def segment(self, kind: str) -> Segment | None:
        """Of several, the loader takes the last."""
        return next((s for s in reversed(self.segments) if s.type == kind), None)

    def locate(self, address: int) -> tuple[int, int]:
        """The file offset that is mapped at `address`, and how many mapped bytes follow it."""
        for segment in reversed(self.segments):
            inside = address - segment.address
            if segment.type == "PT_LOAD" and 0 <= inside < segment.size:
                return segment.offset + inside, segment.size - inside
        raise InvalidElfError(f"a table at address {address:#x} lies in no loaded segment")

    def read(self, offset: int, length: int) -> bytes:
        check_limit(length, MAX_TABLE_BYTES, "bytes in one table")
        data = self.file.read(offset, length) if offset + length <= self.file.size else b""
        if len(data) != length:
            raise InvalidElfError("the file ends before its tables do")
        return data

    def mapped(self, address: int, length: int) -> bytes:
        if not length:
            return b""
        offset, room = self.locate(address)
        if length > room:
            raise InvalidElfError(f"the table at address {address:#x} runs out of its segment")
        return self.read(offset, length)

    def parse(self, name: str, data: bytes) -> Any:
        """With one of pyelftools' parsers, such as `Elf_Phdr`. The result is shared."""
        return _parsed(name, self.bits, self.order, data)

    def sizeof(self, name: str) -> int:
        return _structure(name, self.bits, self.order)[1]

    def records(self, name: str, offset: int, count: int) -> list[Any]:
        size = self.sizeof(name)
        data = self.read(offset, count * size)
        return [self.parse(name, data[at : at + size]) for at in range(0, len(data), size)]


def read_layout(file: Bytes) -> ElfLayout | None:
    """None if it is no ELF file."""
    ident = file.read(0, IDENT_SIZE)
    if not ident.startswith(MAGIC):
        return None
    if len(ident) < IDENT_SIZE or ident[4] not in (1, 2) or ident[5] not in (1, 2):
        raise InvalidElfError("the ELF header names no class or byte order")
    bits, order = 32 * ident[4], "<" if ident[5] == 1 else ">"
    bare = ElfLayout(file, bits, order, header=None)
    (header,) = bare.records("Elf_Ehdr", 0, 1)
    return ElfLayout(file, bits, order, header, _segments(bare, header))


def _segments(layout: ElfLayout, header: Any) -> tuple[Segment, ...]:
    if not header.e_phnum:
        return ()
    if header.e_phentsize != layout.sizeof("Elf_Phdr"):
        raise InvalidElfError("the program headers have the wrong size")
    check_limit(header.e_phnum, MAX_ENTRIES, "program headers")
    return tuple(
        Segment(entry.p_type, entry.p_flags, entry.p_offset, entry.p_vaddr, entry.p_filesz)
        for entry in layout.records("Elf_Phdr", header.e_phoff, header.e_phnum)
    )


def load_parsers() -> None:
    """Import pyelftools ahead of its use, while the caller waits for a download."""
    _structures(64, "<")


@lru_cache(maxsize=4096)  # pyelftools is slow, and each fact reads the headers again.
def _parsed(name: str, bits: int, order: str, data: bytes) -> Any:
    return _structure(name, bits, order)[0].parse(data)


@cache
def _structure(name: str, bits: int, order: str) -> tuple[Any, int]:
    parser = getattr(_structures(bits, order), name)
    return parser, parser.sizeof()


@cache
def _structures(bits: int, order: str) -> Any:
    # ELFFile would build these anew for each file, and insist on sound section headers.
    # The import is slow, and a warm run needs none.
    from elftools.elf.structs import ELFStructs

    structures = ELFStructs(little_endian=order == "<", elfclass=bits)
    structures.create_basic_structs()
    structures.create_advanced_structs()
    return structures

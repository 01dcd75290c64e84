"""The files in a wheel, as the readers of facts see them."""

import re
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from pinguard.elf.layout import InvalidElfError
from pinguard.elf.source import Bytes
from pinguard.facts.interface import DistributionFiles
from pinguard.facts.libraries import ends_agree, read_or_infer
from pinguard.facts.table import ELF
from pinguard.model.elf import Elf, ElfKind, Unread
from pinguard.model.sonames import is_shared_object
from pinguard.wheels.deflate.sparse import SparseMember
from pinguard.wheels.ranges import merge
from pinguard.wheels.zip.archive import Archive

MAX_TEXT_BYTES = 4 << 20

_GAP = 32 << 10
_LONGEST_REQUEST = 1 << 20
_HEAD = 1024
_HARMLESS = re.compile(
    rb"""\x7fELF                                                    # GPU code or debug data
    | [\xce\xcf]\xfa\xed\xfe | \xca\xfe\xba\xbe | MZ | \x01[\xdf\xf7]  # macOS, Windows, AIX
    | !<arch> | <bigaf> | \0asm                                 # archives, WebAssembly
    | [^\0]*(\.so|INPUT|GROUP|GNU\ ld)                             # a linker script or a link
    """,
    re.VERBOSE,
)
"""The first bytes of files that are named like a library, but are not meant to be loaded."""

T = TypeVar("T")


class WheelFiles:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.names = archive.names

    def read(self, path: str) -> bytes:
        return self._archive.read(path, MAX_TEXT_BYTES)

    def parse(self, path: str, parser: Callable[[Bytes], T]) -> T:
        with self._archive.open(path) as file:
            if isinstance(file, SparseMember):
                # If what was read from the tail does not fit the head, inflate from the start.
                try:
                    result = parser(file)
                    if not file.used_tail or ends_agree(file):
                        return result
                except InvalidElfError:
                    if not file.used_tail:
                        raise
                file.ignore_tail()
            return parser(file)


def read_libraries(archive: Archive, pool: Executor) -> dict[str, Elf | Unread]:
    """It waits for tasks that it gives to `pool`, so it must not run as one of them."""
    paths = sorted(filter(is_shared_object, archive.names))
    spans = (span for path in paths for span in archive.first_reads(path))
    list(pool.map(archive.ranges.prefetch, merge(spans, gap=_GAP, longest=_LONGEST_REQUEST)))
    read = partial(replace(ELF, reader=_library).read, WheelFiles(archive))
    return dict(zip(paths, pool.map(read, paths), strict=True))


def _library(files: DistributionFiles, path: str) -> Elf:
    def parser(file: Bytes) -> Elf:
        elf = read_or_infer(file, path)
        if elf.kind is ElfKind.OTHER and not _HARMLESS.match(file.read(0, _HEAD)):
            raise InvalidElfError("it is not an ELF file" if file.size else "it is empty")
        return elf

    return files.parse(path, parser)

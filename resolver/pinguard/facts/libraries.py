"""What a library needs and offers, read from as few bytes of a compressed file as possible."""

import math
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pinguard.elf import facts, symbols
from pinguard.elf.dynamic import Dynamic, dynamic_span
from pinguard.elf.inference import infer_dynamic, sections_agree, tables_from_sections
from pinguard.elf.layout import ElfLayout, InvalidElfError, read_layout
from pinguard.elf.sections import section_headers
from pinguard.elf.source import Bytes, SparseBytes
from pinguard.facts.interface import DistributionFiles
from pinguard.model.elf import Elf, Symbols

_WORTH_FETCHING = 1 << 20
"""Compressed bytes. A dynamic segment that lies deeper is inferred."""


def read_elf(files: DistributionFiles, path: str) -> Elf:
    return files.parse(path, _elf)


def read_symbols(files: DistributionFiles, path: str) -> Symbols:
    return files.parse(path, _symbols)


def read_or_infer(file: Bytes, path: str) -> Elf:
    with suppress(InvalidElfError):
        tables = _tables_without_dynamic(file)
        if tables and (dynamic := infer_dynamic(tables, posixpath.basename(path))):
            return replace(facts.facts_of(dynamic, _nearby(file)), inferred=True)
    return _elf(file)


def ends_agree(file: SparseBytes) -> bool:
    """Offsets in the tail count back from the size in the zip directory, so check that size."""
    layout = read_layout(file)
    # patchelf pads what it writes with one byte.
    if layout is None or file.size - layout.extent in (0, 1):
        return True
    return any(sections_agree(layout, each) for each in _sections(layout, file, math.inf))


def _elf(file: Bytes) -> Elf:
    return facts.read_elf(file, cheaply=_nearby(file))


def _nearby(file: Bytes) -> Bytes:
    return file.nearby() if isinstance(file, SparseBytes) else file


def _symbols(file: Bytes) -> Symbols:
    with suppress(InvalidElfError):
        if tables := _tables_without_dynamic(file):
            return symbols.symbols_of(tables)
    return symbols.read_symbols(file)


def _tables_without_dynamic(file: Bytes) -> Dynamic | None:
    """None if the dynamic segment is cheap to read, or the section headers cannot replace it."""
    if not isinstance(file, SparseBytes):
        return None
    layout = read_layout(file)
    if layout is None or not facts.is_host_code(layout):
        return None
    span = dynamic_span(layout)
    if span is None or file.read_within(*span, _WORTH_FETCHING) is not None:
        return None
    for sections in _sections(layout, file, span[0]):
        if file.read_within(*span, 0) is not None:
            break  # Reading the section headers fetched it too.
        with suppress(InvalidElfError):
            if tables := tables_from_sections(layout, sections):
                return tables
    return None


def _sections(layout: ElfLayout, file: SparseBytes, offset: float) -> Iterator[list[Any]]:
    """A cheap guess, then the certain headers. Neither costs more than inflating up to `offset`."""
    for guess in (True, False):
        yield section_headers(replace(layout, file=file.cheaper_than(offset, guess=guess)))

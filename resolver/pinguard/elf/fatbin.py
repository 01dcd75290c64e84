"""The GPU code in a library: all of it, or a sample from several places."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from pinguard.elf import fatbin_cuda, fatbin_hip
from pinguard.elf.excerpt import Excerpt
from pinguard.elf.fatbin_reader import SectionReader
from pinguard.elf.layout import InvalidElfError
from pinguard.elf.sections import find_section
from pinguard.elf.source import Bytes, SparseBytes
from pinguard.model.errors import LimitError
from pinguard.model.gpu import Code, GpuCode

MAX_TARGETS = 1000
"""Different ones in one library. The widest real builds have about 30."""

SAMPLE_ABOVE = 48 << 20
"""A smaller section is always read whole."""
_PLACES = 8
_UNITS_A_PLACE = 4
_MOST_A_PLACE = 12 << 20
_SAMPLED_SHARE = 4
"""Samples read at most a quarter of the section, and so does the fallback from its start."""


class _SectionFormat(NamedTuple):
    magic: re.Pattern[bytes]
    read_unit: Callable[[SectionReader], frozenset[Code]]


_FORMATS = {
    ".nv_fatbin": _SectionFormat(fatbin_cuda.MAGIC, fatbin_cuda.read_container),
    ".hip_fatbin": _SectionFormat(fatbin_hip.MAGIC, fatbin_hip.read_bundle),
}


def read_gpu_code(source: Bytes, *, complete: bool) -> GpuCode:
    """Without `complete`, a big section in a deflated file is only sampled."""
    source = source.for_gpu_code() if isinstance(source, Excerpt) else source
    sections = sorted((found, name) for name in _FORMATS if (found := find_section(source, name)))
    units: list[frozenset[Code]] = []
    whole, external = True, False
    # A sample of two sections could miss one vendor altogether.
    complete = complete or len(sections) > 1
    for (start, size, nobits), name in sections:
        if nobits:
            external = True
        elif not complete and size > SAMPLE_ABOVE and isinstance(source, SparseBytes):
            whole = False
            units += _sample(source, start, size, _FORMATS[name])
        else:
            units += _read_all(SectionReader.of_range(source, start, size), _FORMATS[name])
    if len(frozenset().union(*units)) > MAX_TARGETS:
        raise LimitError(f"its GPU code is for more than {MAX_TARGETS:,} targets")
    code = GpuCode.of(units, complete=whole, size=sum(size for (_, size, _), _ in sections))
    return replace(code, external=external)


def _read_all(reader: SectionReader, kind: _SectionFormat) -> Iterator[frozenset[Code]]:
    while reader.skip_padding():
        yield kind.read_unit(reader)


def _sample(
    source: SparseBytes, start: int, size: int, kind: _SectionFormat
) -> list[frozenset[Code]]:
    stretch = size // _PLACES
    limit = min(_MOST_A_PLACE, stretch // _SAMPLED_SHARE)
    offsets = (start + place * stretch for place in range(_PLACES))
    units = [unit for offset in offsets for unit in _sample_at(source, offset, limit, kind)]
    # Where huge units fill the section, samples find no unit's start. Read from the section's.
    reader = SectionReader.of_range(source, start, size)
    while (
        len(units) < _PLACES and reader.position < size // _SAMPLED_SHARE and reader.skip_padding()
    ):
        units.append(kind.read_unit(reader))
    return units


def _sample_at(
    source: SparseBytes, offset: int, limit: int, kind: _SectionFormat
) -> list[frozenset[Code]]:
    """A unit starts with a magic number and its sizes must add up, so no offset is needed."""
    units: list[frozenset[Code]] = []
    # The sample usually ends inside a unit, which then does not count.
    with closing(source.sample(offset)) as chunks, suppress(InvalidElfError):
        reader = SectionReader.of_stream(chunks, limit)
        while len(units) < _UNITS_A_PLACE and reader.find(kind.magic):
            units.append(kind.read_unit(reader))
    return units

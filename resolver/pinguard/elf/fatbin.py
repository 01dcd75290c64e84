"""The GPU code in a library: all of it, or a sample from several places."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple, Protocol, runtime_checkable

from pinguard.elf import fatbin_cuda, fatbin_hip
from pinguard.elf.fatbin_reader import Reader
from pinguard.elf.layout import InvalidElfError
from pinguard.elf.sections import find_section
from pinguard.elf.source import Bytes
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
"""The glimpses take at most one byte in so many, and so does the walk from the start."""


@runtime_checkable
class Glimpses(Bytes, Protocol):
    """A deflated file that can be entered in the middle."""

    def glimpse(self, offset: int) -> Generator[bytes, None, None]:
        """Consecutive bytes from somewhere near `offset`; there may be none."""


class _Format(NamedTuple):
    magic: re.Pattern[bytes]
    read_unit: Callable[[Reader], frozenset[Code]]


_FORMATS = {
    ".nv_fatbin": _Format(fatbin_cuda.MAGIC, fatbin_cuda.read_container),
    ".hip_fatbin": _Format(fatbin_hip.MAGIC, fatbin_hip.read_bundle),
}


def read_gpu_code(source: Bytes, *, complete: bool) -> GpuCode:
    """Without `complete`, a big section in a deflated file is only sampled."""
    sections = sorted((found, name) for name in _FORMATS if (found := find_section(source, name)))
    units: list[frozenset[Code]] = []
    whole, external = True, False
    # A sample of two sections could miss one vendor altogether.
    complete = complete or len(sections) > 1
    for (start, size, nobits), name in sections:
        if nobits:
            external = True
        elif not complete and size > SAMPLE_ABOVE and isinstance(source, Glimpses):
            whole = False
            units += _sample(source, start, size, _FORMATS[name])
        else:
            units += _read_all(Reader.of_range(source, start, size), _FORMATS[name])
    if len(frozenset().union(*units)) > MAX_TARGETS:
        raise LimitError(f"its GPU code is for more than {MAX_TARGETS:,} targets")
    code = GpuCode.of(units, complete=whole, size=sum(size for (_, size, _), _ in sections))
    return replace(code, external=external)


def _read_all(reader: Reader, form: _Format) -> Iterator[frozenset[Code]]:
    while reader.skip_padding():
        yield form.read_unit(reader)


def _sample(source: Glimpses, start: int, size: int, form: _Format) -> list[frozenset[Code]]:
    stretch = size // _PLACES
    limit = min(_MOST_A_PLACE, stretch // _SAMPLED_SHARE)
    offsets = (start + place * stretch for place in range(_PLACES))
    units = [unit for offset in offsets for unit in _glimpse(source, offset, limit, form)]
    # Glimpses land inside huge units where those fill the section. Its start is a sure way in.
    reader = Reader.of_range(source, start, size)
    while (
        len(units) < _PLACES and reader.position < size // _SAMPLED_SHARE and reader.skip_padding()
    ):
        units.append(form.read_unit(reader))
    return units


def _glimpse(source: Glimpses, offset: int, limit: int, form: _Format) -> list[frozenset[Code]]:
    """A unit starts with a magic number and its sizes must add up, so no offset is needed."""
    units: list[frozenset[Code]] = []
    # The glimpse usually ends inside a unit, which then does not count.
    with closing(source.glimpse(offset)) as chunks, suppress(InvalidElfError):
        reader = Reader.of_stream(chunks, limit)
        while len(units) < _UNITS_A_PLACE and reader.find(form.magic):
            units.append(form.read_unit(reader))
    return units

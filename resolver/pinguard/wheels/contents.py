"""The facts about the files in a wheel. A broken file is `Unread`; a failed fetch is an error."""

import math
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from pinguard.elf.dynamic import Dynamic, dynamic_span
from pinguard.elf.facts import facts_of, is_host_code, read_elf
from pinguard.elf.inference import infer_dynamic, sections_agree, tables_from_sections
from pinguard.elf.layout import InvalidElfError, Layout, read_layout
from pinguard.elf.sections import section_headers
from pinguard.elf.source import Bytes
from pinguard.elf.symbols import read_symbols, symbols_of
from pinguard.model.distribution import FactValue, Topic
from pinguard.model.elf import Elf, ElfKind, Symbols, Unread
from pinguard.model.errors import LimitError
from pinguard.model.sonames import is_shared_object
from pinguard.wheels.deflate.inflate import BrokenMemberError
from pinguard.wheels.deflate.sparse import SparseMember
from pinguard.wheels.ranges import merge
from pinguard.wheels.zip.archive import Archive

MAX_TEXT_BYTES = 4 << 20

_WORTH_FETCHING = 1 << 20
"""Compressed bytes. A dynamic segment that lies deeper is inferred."""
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
"""How a file starts that has a library's name, and is rightly none."""

T = TypeVar("T")


def read_libraries(archive: Archive, pool: Executor) -> dict[str, Elf | Unread]:
    """It waits for tasks that it gives to `pool`, so it must not run as one of them."""
    paths = sorted(filter(is_shared_object, archive.names))
    spans = (span for path in paths for span in archive.first_reads(path))
    requests = merge(spans, gap=_GAP, longest=_LONGEST_REQUEST)
    _results([pool.submit(archive.ranges.prefetch, span) for span in requests])
    facts = _results([pool.submit(_read, archive, path, _facts, path) for path in paths])
    return dict(zip(paths, facts, strict=True))


def answer(archive: Archive, path: str, topic: str) -> FactValue:
    if topic == Topic.LISTING:
        return archive.names
    if topic == Topic.TEXT:
        try:
            return archive.read(path, MAX_TEXT_BYTES).decode("utf-8-sig", errors="replace")
        except BrokenMemberError as error:
            return Unread(error.message)
    if topic == Topic.CONFIRMED:
        return _read(archive, path, _confirmed)
    if topic == Topic.SYMBOLS:
        return _read(archive, path, _symbols)
    from pinguard.elf.fatbin import read_gpu_code

    return _read(archive, path, lambda file: read_gpu_code(file, complete=topic == Topic.GPU_CODE))


def _results(futures: Sequence[Future[T]]) -> list[T]:
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def _read(archive: Archive, path: str, reader: Callable[..., T], *args: Any) -> T | Unread:
    try:
        with archive.open(path) as file:
            if isinstance(file, SparseMember):
                return _cross_checked(file, lambda: reader(file, *args))
            return reader(file, *args)
    except (BrokenMemberError, InvalidElfError, LimitError) as error:
        return Unread(error.message)


def _cross_checked(file: SparseMember, read: Callable[[], T]) -> T:
    """What rests on the tail must fit the head. On any doubt a plain stream decides."""
    try:
        result = read()
        if not file.used_tail or _ends_agree(file):
            return result
    except InvalidElfError:
        if not file.used_tail:
            raise
    file.distrust_tail()
    return read()


def _ends_agree(file: SparseMember) -> bool:
    """Offsets in the tail count back from the size in the directory, so that needs a witness."""
    layout = read_layout(file)
    # patchelf pads what it writes with one byte.
    if layout is None or file.size - layout.extent in (0, 1):
        return True
    return any(sections_agree(layout, each) for each in _sections(layout, file, math.inf))


def _facts(file: Bytes, path: str) -> Elf:
    with suppress(InvalidElfError):
        tables = _tables_without_dynamic(file)
        if tables and (dynamic := infer_dynamic(tables, posixpath.basename(path))):
            return replace(facts_of(dynamic, _cheaply(file)), inferred=True)
    return _confirmed(file)


def _confirmed(file: Bytes) -> Elf:
    facts = read_elf(file, cheaply=_cheaply(file))
    if facts.kind is ElfKind.OTHER and not _HARMLESS.match(file.read(0, _HEAD)):
        raise InvalidElfError("it is not an ELF file" if file.size else "it is empty")
    return facts


def _cheaply(file: Bytes) -> Bytes:
    return file.nearby() if isinstance(file, SparseMember) else file


def _symbols(file: Bytes) -> Symbols:
    with suppress(InvalidElfError):
        if tables := _tables_without_dynamic(file):
            return symbols_of(tables)
    return read_symbols(file)


def _tables_without_dynamic(file: Bytes) -> Dynamic | None:
    """None where the dynamic segment is within reach, or the sections cannot stand in for it."""
    if not isinstance(file, SparseMember):
        return None
    layout = read_layout(file)
    if layout is None or not is_host_code(layout):
        return None
    span = dynamic_span(layout)
    if span is None or file.read_within(*span, _WORTH_FETCHING) is not None:
        return None
    for sections in _sections(layout, file, span[0]):
        if file.read_within(*span, 0) is not None:
            break  # The way to the sections led over it.
        with suppress(InvalidElfError):
            if tables := tables_from_sections(layout, sections):
                return tables
    return None


def _sections(layout: Layout, file: SparseMember, worth: float) -> Iterator[list[Any]]:
    """A cheap guess first, then the certain ones. They are worth a stream to the offset `worth`."""
    for guess in (True, False):
        yield section_headers(replace(layout, file=file.no_dearer_than(worth, guess=guess)))

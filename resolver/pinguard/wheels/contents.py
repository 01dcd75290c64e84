"""The facts about the files in a wheel. A broken file is `Unread`; a failed fetch is an error."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import Any, TypeVar

from pinguard.elf.dynamic import Dynamic, dynamic_span
from pinguard.elf.facts import facts_of, is_host_code, read_elf
from pinguard.elf.inference import infer_dynamic, sections_agree, tables_from_sections
from pinguard.elf.layout import InvalidElfError, read_layout
from pinguard.elf.sections import section_headers
from pinguard.elf.source import Bytes
from pinguard.elf.symbols import read_symbols, symbols_of
from pinguard.model.distribution import Answer, Topic
from pinguard.model.elf import Elf, Symbols, Unread
from pinguard.model.errors import LimitError
from pinguard.model.sonames import is_shared_object
from pinguard.wheels.archive import Archive
from pinguard.wheels.inflate import BrokenMemberError
from pinguard.wheels.ranges import Span, merge
from pinguard.wheels.sparse import SparseMember

MAX_TEXT_BYTES = 4 << 20

_WORTH_FETCHING = 1 << 20
"""Compressed bytes. A dynamic segment that lies deeper is inferred."""
_GAP = 32 << 10
_LONGEST_REQUEST = 1 << 20

T = TypeVar("T")


def read_libraries(archive: Archive, pool: Executor) -> dict[str, Elf | Unread]:
    """It waits for tasks that it gives to `pool`, so it must not run as one of them."""
    paths = sorted(filter(is_shared_object, archive.names))
    spans = (span for path in paths for span in archive.first_reads(path))
    requests: list[Span] = merge(spans, gap=_GAP, longest=_LONGEST_REQUEST)
    _results([pool.submit(archive.ranges.prefetch, span) for span in requests])
    facts = _results([pool.submit(_read, archive, path, _facts, path) for path in paths])
    return dict(zip(paths, facts, strict=True))


def answer(archive: Archive, path: str, topic: Topic) -> Answer:
    if topic is Topic.LISTING:
        return archive.names
    if topic is Topic.TEXT:
        try:
            return archive.read(path, MAX_TEXT_BYTES).decode("utf-8-sig", errors="replace")
        except BrokenMemberError as error:
            return Unread(error.message)
    if topic is Topic.CONFIRMED:
        return _read(archive, path, read_elf)
    if topic is Topic.SYMBOLS:
        return _read(archive, path, _symbols)
    from pinguard.elf.fatbin import read_gpu_code

    return _read(archive, path, lambda file: read_gpu_code(file, complete=topic is Topic.GPU_CODE))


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
    layout = read_layout(file)
    sections = section_headers(layout) if layout else []
    return layout is None or not sections or sections_agree(layout, sections)


def _facts(file: Bytes, path: str) -> Elf:
    for tables in _tables_without_dynamic(file):
        if dynamic := infer_dynamic(tables, posixpath.basename(path)):
            return replace(facts_of(dynamic), inferred=True)
    return read_elf(file)


def _symbols(file: Bytes) -> Symbols:
    for tables in _tables_without_dynamic(file):
        return symbols_of(tables)
    return read_symbols(file)


def _tables_without_dynamic(file: Bytes) -> Iterator[Dynamic]:
    if not isinstance(file, SparseMember):
        return
    layout = read_layout(file)
    if layout is None or not is_host_code(layout):
        return
    span = dynamic_span(layout)
    if span is None or file.read_within(*span, _WORTH_FETCHING) is not None:
        return
    if tables := tables_from_sections(layout, section_headers(layout)):
        yield tables

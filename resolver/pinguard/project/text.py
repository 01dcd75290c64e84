"""The user's files as text, in a form that can be written back byte for byte."""

import codecs
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from pinguard.model.clones import place_in_clone
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source

MAX_FILE_BYTES = 64 << 20

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class TextFile(NamedTuple):
    text: str
    encoding: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.encoding, "surrogateescape")


_drafts: ContextVar[tuple[dict[Path, TextFile], Mapping[Path, TextFile]] | None]
_drafts = ContextVar("drafts", default=None)


@contextmanager
def reading_from(
    originals: dict[Path, TextFile], edited: Mapping[Path, TextFile]
) -> Iterator[None]:
    """Within it, `edited` stands for the disk, and other files are read once, into `originals`.

    So an edit is checked by the readers of the real files before it is written.
    """
    token = _drafts.set((originals, edited))
    try:
        yield
    finally:
        _drafts.reset(token)


def read_file(path: Path) -> TextFile:
    if (drafts := _drafts.get()) is None:
        return _from_disk(path)
    (originals, edited), real = drafts, Path(os.path.realpath(path))
    if real not in edited and real not in originals:
        originals[real] = _from_disk(path)
    return edited.get(real) or originals[real]


def _from_disk(path: Path) -> TextFile:
    """Bytes that are not UTF-8, as in a comment saved by an old editor, are kept as they are."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise PinguardError(f"cannot read {shown(path)}: {error.strerror or error}") from error
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(f"is larger than {MAX_FILE_BYTES >> 20} MB", source=source_of(path))
    mark, encoding = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8"))
    with suppress(UnicodeDecodeError):
        text = data[len(mark) :].decode(encoding, "surrogateescape")
        if "\0" not in text:
            return TextFile(text, encoding, mark)
    problem = "is not text in UTF-8, or in UTF-16 with a byte order mark"
    raise PinguardError(problem, hint="save it as UTF-8", source=source_of(path))


def read_text(path: Path) -> str:
    return read_file(path).text


def shown(path: Path) -> str:
    if place := place_in_clone(path):
        return place
    absolute = Path(os.path.abspath(path))
    here = Path.cwd()
    return (absolute.relative_to(here) if absolute.is_relative_to(here) else absolute).as_posix()


def source_of(path: Path, line: int | None = None) -> Source:
    return Source(shown(path), line)

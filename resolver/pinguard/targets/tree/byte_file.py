"""A file whose bytes are at hand. Each fact is read when it is first asked for."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from pinguard.elf.facts import read_elf
from pinguard.elf.layout import InvalidElfError
from pinguard.elf.source import Bytes
from pinguard.elf.symbols import read_symbols
from pinguard.model.elf import Elf, Symbols, Unread
from pinguard.model.errors import LimitError
from pinguard.model.gpu import GpuCode
from pinguard.targets.tree.embedded import embedded_release

MAX_SMALL_FILE = 32 << 20
"""The RECORD of the largest distributions has about 2 MB."""
TOO_LARGE = Unread(f"it is larger than {MAX_SMALL_FILE >> 20} MB")

_Fact = TypeVar("_Fact")


class ByteFile:
    def __init__(
        self, name: str, source: Callable[[], Bytes], gpu_source: Bytes | None = None
    ) -> None:
        self._name = name
        self._source = source
        self._gpu_source = gpu_source

    @property
    def content(self) -> bytes | Unread:
        return self._read(_small_content)

    @cached_property
    def elf(self) -> Elf | Unread:
        return self._read(read_elf)

    @cached_property
    def symbols(self) -> Symbols | Unread:
        return self._read(read_symbols)

    @property
    def gpu_code(self) -> GpuCode | Unread:
        from pinguard.elf.fatbin import read_gpu_code

        return self._read(lambda source: read_gpu_code(self._gpu_source or source, complete=True))

    @cached_property
    def release(self) -> str | None:
        found = self._read(lambda source: embedded_release(self._name, source))
        return None if isinstance(found, Unread) else found

    def _read(self, reader: Callable[[Bytes], _Fact]) -> _Fact | Unread:
        try:
            return reader(self._source())
        except OSError as error:
            return unreadable(error)
        except (InvalidElfError, LimitError) as error:
            return Unread(error.message)


def unreadable(error: OSError) -> Unread:
    return Unread(f"it cannot be read: {error.strerror or error}")


def _small_content(source: Bytes) -> bytes | Unread:
    if source.size > MAX_SMALL_FILE:
        return TOO_LARGE
    return source.read(0, source.size)

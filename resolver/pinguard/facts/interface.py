"""What a fact's reader is given, and the two ways in which its value can be stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

if TYPE_CHECKING:  # A warm run imports nothing of `elf`.
    from pinguard.elf.source import Bytes

T = TypeVar("T")


class DistributionFiles(Protocol):
    """A wheel, or the files of an installed package. Both methods raise `UnreadableFileError`."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def read(self, path: str) -> bytes:
        """All of a small file."""

    def parse(self, path: str, parser: Callable[["Bytes"], T]) -> T:
        """Let `parser` read ranges of a file of any size. It may be called twice."""


@dataclass(frozen=True)
class JsonEncoding(Generic[T]):
    """`from_data` raises `ValueError`, `TypeError` or `LookupError` for damaged data."""

    to_data: Callable[[T], Any]
    from_data: Callable[[Any], T]
    tag: bytes = b"T"
    """The first byte of its cache entries. Release 0.1.0, which may share them, decodes by it."""


@dataclass(frozen=True)
class PackedEncoding(Generic[T]):
    """For a large value. A snapshot decodes it only on use, and the cache a part at a time."""

    to_bytes: Callable[[T], bytes]
    from_bytes: Callable[[bytes], T]
    to_parts: Callable[[T], list[bytes]]
    from_parts: Callable[[Callable[[int], bytes]], T]

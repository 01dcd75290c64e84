"""Read a tar file that nobody vouches for. `tarfile` alone believes any size in a header."""

import tarfile
from collections.abc import Iterable, Iterator
from typing import Any

from pinguard.model.errors import LimitError

MAX_HEADER_BYTES = 1 << 20
"""Of one member. `tarfile` holds a chain of extended headers in memory until its end."""


class BoundedTar(tarfile.TarFile):
    """Gives each member once, by `next`, and keeps none in memory."""

    header_bytes = 0
    """Of all members so far."""

    def next(self) -> tarfile.TarInfo | None:
        state = vars(self)
        stream = state["fileobj"]
        state["fileobj"] = headers = _HeaderReader(stream)
        try:
            member = super().next()
        except (ValueError, IndexError, RecursionError) as error:
            raise tarfile.ReadError(f"a header is damaged: {error}") from error
        finally:
            state["fileobj"] = stream
        if member and (member.size < 0 or self.offset < member.offset_data):
            raise tarfile.ReadError("a header gives a negative size")
        self.header_bytes += headers.count
        state["members"].clear()
        state["pax_headers"].clear()  # The global headers, which Docker ignores too.
        return member


class _HeaderReader:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.tell, self.seek = stream.tell, stream.seek
        self.count = 0

    def read(self, size: int) -> Any:
        self.count += size
        if size < 0 or self.count > MAX_HEADER_BYTES:
            raise LimitError(
                f"a file in the archive has tar headers of over {MAX_HEADER_BYTES >> 20} MB"
            )
        return self._stream.read(size)


class ForwardFile:
    """Chunks as a file that only seeks forwards. `tarfile`'s stream mode copies far more."""

    def __init__(self, chunks: Iterable[bytes], max_size: int | None = None) -> None:
        self._chunks = filter(None, chunks)
        self._max_size = max_size
        self._chunk = b""
        self._start = 0
        self._position = 0
        self.last_read = b""

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> int:
        if self._max_size and position > self._max_size:
            raise LimitError(f"it unpacks to over {self._max_size >> 30} GB")
        if position < self._position:
            raise tarfile.ReadError("a header points backwards")
        self._position = position
        return position

    def read(self, length: int) -> bytes:
        pieces = []
        while length and not self.at_end():
            offset = self._position - self._start
            pieces.append(self._chunk[offset : offset + length])
            self._position += len(pieces[-1])
            length -= len(pieces[-1])
        self.last_read = b"".join(pieces)
        return self.last_read

    def drain(self) -> None:
        for _ in self._chunks:
            pass

    def at_end(self) -> bool:
        while self._position >= self._start + len(self._chunk):
            self._start += len(self._chunk)
            self._chunk = next(self._chunks, b"")
            if not self._chunk:
                return True
        return False


def read_members(source: ForwardFile) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """A member's content must be read before the next member. An empty file has no members."""
    if source.at_end():
        return
    stream: Any = source
    with BoundedTar(fileobj=stream, encoding="utf-8") as tar:
        # In an archive with no member, Python 3.10 would seek to before the start.
        while tar.offset and (member := tar.next()):
            yield tar, member
    # tarfile takes a damaged header for the end.
    if any(source.last_read):
        raise tarfile.ReadError(f"there is no valid header before byte {source.tell():,}")

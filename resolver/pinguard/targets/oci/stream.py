"""A layer's bytes: verified, inflated ahead of their reader, and read only forwards."""

import hashlib
import queue
import threading
import zlib
from collections.abc import Generator, Iterable, Iterator
from itertools import chain

from pinguard.model.errors import PinguardError

CHUNK = 1 << 20
CHUNKS_AHEAD = 8
MAX_ZSTD_WINDOW = 128 << 20

_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE = b"\x2a\x4d\x18"


class DamagedError(PinguardError):
    """Its message continues a sentence that names the layer or the document."""


def verified(chunks: Iterable[bytes], digest: str, size: int | None = None) -> Iterator[bytes]:
    algorithm, _, promised = digest.partition(":")
    hasher, count = hashlib.new(algorithm), 0
    for chunk in chunks:
        count += len(chunk)
        if size is not None and count > size:
            raise DamagedError(f"was altered: it is longer than the promised {size:,} bytes")
        hasher.update(chunk)
        yield chunk
    if size is not None and count < size:
        raise DamagedError(f"is cut short: it has {count:,} of {size:,} bytes")
    if hasher.hexdigest() != promised:
        raise DamagedError(f"was altered: its digest is {algorithm}:{hasher.hexdigest()}")


def inflated(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The first bytes tell the compression. Media types are often wrong about it."""
    source = _gathered(chunks)
    first = next(source, b"")
    whole = chain([first], source)
    if first.startswith(_GZIP):
        yield from _gunzip(whole)
    elif first.startswith(_ZSTD) or first[1:4] == _ZSTD_SKIPPABLE:
        yield from _unzstd(whole)
    else:
        yield from whole


def _gathered(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Few large pieces: each hand-over between threads costs as much as inflating a small one."""
    pieces, size = [], 0
    for chunk in chunks:
        pieces.append(chunk)
        size += len(chunk)
        if size >= CHUNK:
            yield b"".join(pieces)
            pieces, size = [], 0
    yield b"".join(pieces)


def _undecodable(rest: Iterator[bytes], cause: object) -> DamagedError:
    # Reading on lets the digest speak first: it tells a damaged copy from a bad original.
    for _ in rest:
        pass
    return DamagedError(f"cannot be decompressed: {cause}")


def _gunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
    for chunk in chunks:
        while chunk:
            if inflater.eof:
                if not (chunk := chunk.lstrip(b"\0")):
                    break
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
            try:
                yield inflater.decompress(chunk, 2 * CHUNK)
            except zlib.error as error:
                raise _undecodable(chunks, error) from error
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if not inflater.eof:
        raise DamagedError("is cut short: its gzip stream has no end")


def _unzstd(chunks: Iterator[bytes]) -> Iterator[bytes]:
    import zstandard

    decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_ZSTD_WINDOW)
    source = Forward(chunks)
    reader = decompressor.stream_reader(source, CHUNK, read_across_frames=True)  # type: ignore[arg-type]
    try:
        yield from iter(lambda: reader.read(CHUNK), b"")
    except zstandard.ZstdError as error:
        raise _undecodable(chunks, error) from error


def ahead(chunks: Iterable[bytes]) -> Generator[bytes, None, None]:
    """Produce in another thread. Sockets, hashlib and zlib all work without the GIL."""
    waiting: queue.Queue[bytes | BaseException | None] = queue.Queue(CHUNKS_AHEAD)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            for chunk in chunks:
                waiting.put(chunk)
                if abandoned.is_set():
                    return
            waiting.put(None)
        except BaseException as error:
            waiting.put(error)

    threading.Thread(target=produce, name="pinguard-layer", daemon=True).start()
    try:
        while (item := waiting.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        abandoned.set()
        while not waiting.empty():
            waiting.get_nowait()


class Forward:
    """Enough of a file for `tarfile`, whose own stream mode copies every byte several times."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._chunk = b""
        self._start = 0
        self._position = 0
        self.last_read = b""

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> int:
        if position < self._position:
            raise DamagedError("is not a tar archive: its members overlap")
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

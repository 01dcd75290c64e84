"""A layer's bytes: verified, and decompressed ahead of their reader."""

import hashlib
import queue
import threading
import zlib
from collections.abc import Generator, Iterable, Iterator
from itertools import chain

from pinguard.model.errors import PinguardError
from pinguard.tar import ForwardFile

CHUNK = 1 << 20
CHUNKS_AHEAD = 8
MAX_ZSTD_WINDOW = 128 << 20

_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_SKIPPABLE = b"\x2a\x4d\x18"


class DamagedError(PinguardError):
    """The caller puts the name of the layer or document in front of the message."""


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
    """Goes by the first bytes, because media types often name the wrong compression."""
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
    """Join small chunks: passing one between threads costs as much as inflating it."""
    pieces, size = [], 0
    for chunk in chunks:
        pieces.append(chunk)
        size += len(chunk)
        if size >= CHUNK:
            yield b"".join(pieces)
            pieces, size = [], 0
    yield b"".join(pieces)


def _undecodable(rest: Iterator[bytes], cause: object) -> DamagedError:
    # Read to the end first: a wrong digest shows that the copy is damaged, not the original.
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
    source = ForwardFile(chunks)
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

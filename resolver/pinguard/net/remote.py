"""A file on a server, read by ranges. Each response is checked against its request."""

import hashlib
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.net.client import Client
from pinguard.net.errors import CHANGED, LOGIN_HINT, ChangedError, refusal
from pinguard.net.messages import Head, HttpRequest, Stream
from pinguard.net.retry import Attempts, TransientError

SMALL_FILE = 128 * 1024
"""Up to this size one request fetches all of a file, which also lets its hash be checked."""

_FIRST_RANGE = 16 * 1024
_MAX_BAD_RANGES = 2
MAX_DOWNLOAD = 16 << 30
"""The largest real wheels, with ROCm inside, have under 5 GB."""

_CHUNK = 256 * 1024


class _BadRangeError(Exception):
    """The server answered, but not with the bytes that were asked for."""


class Stamp(NamedTuple):
    """A file's validator and size, with which a later run can check that it is unchanged."""

    header: str
    value: str
    size: int

    def still_holds(self, client: Client, url: str) -> bool:
        """Reads no body. If-Modified-Since would miss a new file that has an older date."""
        condition = {"if-none-match": self.value} if self.header == "etag" else {}
        with client.stream(url, headers=condition, login=True) as head:
            if head.status == 304:
                return bool(condition)
            same = head.validator == (self.header, self.value) and head.length == self.size
            return head.status == 200 and same


class RemoteFile:
    """Safe to share between threads. It sends no HEAD and no suffix range: servers differ there."""

    def __init__(
        self, client: Client, url: str, size: int | None = None, sha256: str | None = None
    ) -> None:
        self._client = client
        self._url = client.logins.take(url)
        self._size = size
        self._sha256 = sha256
        self._location = self._url
        self._first: Head | None = None
        self._spool: _Spool | None = None
        self._lock = threading.RLock()
        self._changed: ChangedError | None = None
        self._running = hashlib.sha256()
        self._hashed = 0
        self.digest: str | None = None
        """Its sha256, once all of it has been read."""

    @property
    def size(self) -> int:
        with self._lock:
            return self._find_size() if self._size is None else self._size

    @property
    def validator(self) -> tuple[str, str] | None:
        return self._first.validator if self._first else None

    @property
    def stamp(self) -> Stamp | None:
        """None if the headers cannot prove that the file is unchanged."""
        validator = self._first and self._first.strong_validator
        if not (validator and validator[1].isascii()):
            return None
        # Last-Modified is weaker than an ETag, so it is used only to avoid a large download.
        is_costly = self._spool is not None and self.size > SMALL_FILE
        return Stamp(*validator, self.size) if validator[0] == "etag" or is_costly else None

    def read(self, offset: int, length: int) -> bytes:
        return b"".join(self.stream(offset, length))

    def stream(self, offset: int, length: int) -> Iterator[bytes]:
        """Fewer than `length` bytes come only at the end of the file."""
        size = self.size
        end = min(offset + length, size)
        if not 0 <= offset < end:
            return
        if size <= SMALL_FILE:
            self.download()
        yield from self._ranges(offset, end)

    def verify(self, read: Callable[[int, int], bytes]) -> None:
        """Check its hash from the caller's whole copy, whose ranges came in any order."""
        if self._sha256 and self.digest is None:
            digest = hashlib.sha256()
            for offset in range(0, self.size, SMALL_FILE):
                digest.update(read(offset, SMALL_FILE))
            self._check_hash(digest.hexdigest())

    def _hash_in_order(self, offset: int, chunk: bytes) -> None:
        with self._lock:
            if offset == self._hashed:
                self._running.update(chunk)
                self._hashed += len(chunk)
                if self._hashed == self._size:
                    self._check_hash(self._running.hexdigest())

    def _find_size(self) -> int:
        attempts = self._client.transfers(self._url).attempts(self._url)
        while self._size is None:
            try:
                with self._request_range(0, _FIRST_RANGE, attempts) as stream:
                    span = stream.content_range
                    if not (span and span.total and span[:2] == (0, min(span.total, _FIRST_RANGE))):
                        raise _BadRangeError
                    chunks = list(_exactly(stream.chunks, span.end))
                    if span.end == span.total:
                        self._keep(iter(chunks))
                    self._size = span.total
            except TransientError as error:
                attempts.failed(error)
            except _BadRangeError:
                self.download()
        return self._size

    def _ranges(self, offset: int, end: int) -> Iterator[bytes]:
        attempts = self._client.transfers(self._url).attempts(self._url)
        bad_ranges = 0
        while offset < end and self._spool is None:
            try:
                with self._request_range(offset, end, attempts) as stream:
                    for chunk in _exactly(stream.chunks, self._usable_length(stream, offset, end)):
                        attempts.received(len(chunk))
                        self._hash_in_order(offset, chunk)
                        offset += len(chunk)
                        yield chunk
            except TransientError as error:
                attempts.failed(error)
            except _BadRangeError:
                bad_ranges += 1
                if bad_ranges > _MAX_BAD_RANGES:
                    self.download()
        if self._changed:
            raise self._changed
        if self._spool is not None:
            yield from self._spool.stream(offset, end)

    def _usable_length(self, head: Head, offset: int, end: int) -> int:
        """How many of the wanted bytes the answer holds. Some servers cap a range's length."""
        span = head.content_range
        if span is None or span.start != offset or span.total not in (None, self._size):
            raise _BadRangeError
        if span.end > end or span.end - offset < min(end - offset, _FIRST_RANGE):
            raise _BadRangeError
        return span.end - offset

    @contextmanager
    def _request_range(self, offset: int, end: int, attempts: Attempts) -> Iterator[Stream]:
        headers = {"range": f"bytes={offset}-{end - 1}", "accept-encoding": "identity"}
        request = HttpRequest("GET", self._url, headers, login=True).moved(self._location)
        try:
            with self._client.transfers(self._url).attempt(request, attempts) as stream:
                if stream.status == 200 and self._first is None:
                    # This server ignores Range, and the whole file is already on its way.
                    self._accept_whole(stream)
                if stream.status != 206:
                    raise _BadRangeError
                self._check_unchanged(stream)
                # Going straight to where a redirect led saves a round trip for each range.
                self._location = stream.url
                yield stream
        except (TransientError, _BadRangeError):
            self._location = self._url  # A signed location expires.
            raise

    def download(self) -> None:
        """Fetch the whole file, once, however many threads ask."""
        with self._lock:
            if self._spool is None and self._changed is None:
                with self._client.stream(self._url, login=True) as stream:
                    self._accept_whole(stream)
            if self._changed:
                raise self._changed

    def _accept_whole(self, stream: Stream) -> None:
        with self._lock:
            if self._spool is not None:
                return
            if stream.status != 200:
                raise refusal(self._url, stream)
            self._check_unchanged(stream)
            if self._size is not None and stream.length not in (None, self._size):
                raise self._wrong_size(stream, stream.length)
            self._keep(stream.chunks, stream)

    def _keep(self, chunks: Iterator[bytes], head: Head | None = None) -> None:
        _check_size((head.length or 0) if head else 0, self._url)
        spool = _Spool(self._verified(chunks, head), self._url)
        self._size, self._spool = spool.size, spool

    def _verified(self, chunks: Iterator[bytes], head: Head | None) -> Iterator[bytes]:
        digest, size = hashlib.sha256(), 0
        for chunk in chunks:
            if size == 0 and head and _is_web_page(head, chunk):
                raise _web_page(self._url)
            size += len(chunk)
            if self._size is not None and size > self._size:
                raise self._wrong_size(head, size)
            digest.update(chunk)
            yield chunk
        if self._size not in (None, size):
            raise self._wrong_size(head, size)
        self._check_hash(digest.hexdigest())

    def _check_hash(self, digest: str) -> None:
        if self._sha256 not in (None, digest):
            what = f"does not match its hash: sha256 is {digest}, not {self._sha256}"
            raise self._mark_changed(what)
        self.digest = digest

    def _check_unchanged(self, head: Head) -> None:
        if self._changed:
            raise self._changed
        if self._first is None or self._first.validator is None:
            self._first = Head(head.url, head.status, head.headers)
        elif head.contradicts(self._first):
            raise self._mark_changed(CHANGED)

    def _wrong_size(self, head: Head | None, size: int | None) -> PinguardError:
        if head and head.media_type == "text/html":
            return _web_page(self._url)
        what = f"changed: {self._size:,} bytes were promised, and it has {size:,}"
        return self._mark_changed(what)

    def _mark_changed(self, what: str) -> ChangedError:
        self._changed = ChangedError(self._url, what)
        return self._changed


def _is_web_page(head: Head, start: bytes) -> bool:
    """Some servers label every file as HTML, so the label alone proves nothing."""
    return head.media_type == "text/html" and start.lstrip().startswith(b"<")


def _web_page(url: str) -> PinguardError:
    return PinguardError(
        f"{one_line(url)} answered with a web page, perhaps a login page, in place of the file",
        hint=LOGIN_HINT,
    )


def _exactly(chunks: Iterator[bytes], length: int) -> Iterator[bytes]:
    for chunk in chunks:
        length -= len(chunk)
        if length < 0:
            raise _BadRangeError
        yield chunk
    if length:
        raise TransientError("the answer was cut short")


def _check_size(size: int, url: str) -> None:
    if size > MAX_DOWNLOAD:
        raise LimitError(f"{one_line(url)} is over {MAX_DOWNLOAD >> 30} GB")


class _Spool:
    """A download in an unnamed temporary file, which a crash cannot leave behind."""

    def __init__(self, chunks: Iterable[bytes], url: str) -> None:
        self._file = tempfile.SpooledTemporaryFile(SMALL_FILE)  # noqa: SIM115 (see finalize)
        weakref.finalize(self, _discard, self._file)
        self._lock = threading.Lock()
        self.size = 0
        try:
            for chunk in chunks:
                self.size += self._file.write(chunk)
                _check_size(self.size, url)
            self._file.flush()
        except OSError as error:
            raise PinguardError(
                f"cannot keep {one_line(url)} in a temporary file: {error.strerror}",
                hint="its server serves no ranges, so set TMPDIR to a folder with room for it",
            ) from error

    def stream(self, offset: int, end: int) -> Iterator[bytes]:
        for start in range(offset, end, _CHUNK):
            with self._lock:
                self._file.seek(start)
                chunk = self._file.read(min(_CHUNK, end - start))
            yield chunk


def _discard(file: "tempfile.SpooledTemporaryFile[bytes]") -> None:
    with suppress(OSError):  # Closing flushes, which fails again on a full disk.
        file.close()

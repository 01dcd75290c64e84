"""Requests with their logins, redirects and retries, and downloads that resume."""

import threading
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import TypeVar
from urllib.parse import urljoin

from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line
from pinguard.net.connections import ConnectionPool
from pinguard.net.errors import ChangedError
from pinguard.net.logins import Logins
from pinguard.net.messages import HttpRequest, Reply, Stream, read_whole
from pinguard.net.pip_config import PipConfig
from pinguard.net.retry import Attempts, GaveUpError, Hosts, TransientError, retry_after
from pinguard.net.urls import is_remote, origin_of

DEFAULT_RETRIES = 5
MAX_REDIRECTS = 10

_REDIRECTS = {301, 302, 303, 307, 308}
_BUSY = {408, 429, 500, 502, 503, 504, *range(520, 531)}
_WORTH_DRAINING = 64 * 1024

T = TypeVar("T")


class Transfers:
    def __init__(
        self, pool: ConnectionPool, logins: Logins, config: PipConfig, closed: threading.Event
    ) -> None:
        self.pool = pool
        self._logins = logins
        self._retries = int(config.number("retries", DEFAULT_RETRIES))
        self._closed = closed
        self._hosts = Hosts()

    def prepare(
        self, method: str, url: str, headers: Mapping[str, str], login: bool, body: bytes | None
    ) -> HttpRequest:
        bare = self._logins.take(url)
        lowered = {name.lower(): value for name, value in headers.items()}
        return HttpRequest(method.upper(), bare, lowered, body, login or bare != url)

    def whole(self, request: HttpRequest, limit: int) -> Reply:
        def attempt(attempts: Attempts) -> Reply:
            with self.attempt(request, attempts) as stream:
                return read_whole(stream, limit)

        return self._retried(request, attempt)

    @contextmanager
    def stream(self, request: HttpRequest) -> Iterator[Stream]:
        with ExitStack() as stack:
            first = self._retried(
                request, lambda attempts: stack.enter_context(self.attempt(request, attempts))
            )
            if first.status == 200:
                chunks = stack.enter_context(closing(self._resuming(request, first)))
                yield replace(first, chunks=chunks)
            else:
                yield replace(first, chunks=iter([_drain(first)]))

    def attempts(self, url: str) -> Attempts:
        return Attempts(url, self._retries, self._closed, self._hosts)

    @contextmanager
    def attempt(self, request: HttpRequest, attempts: Attempts | None = None) -> Iterator[Stream]:
        """One try, through its redirects. It, and its chunks, may raise `TransientError`."""
        is_last = attempts is None or attempts.is_last
        for _ in range(MAX_REDIRECTS + 1):
            request = self._with_login(request)
            with self.pool.send(request, is_last=is_last) as stream:
                self._hosts.answered.add(origin_of(request.url))
                if stream.status in _REDIRECTS and "location" in stream.headers:
                    _drain(stream)
                    request = self._redirected(request, stream.status, stream.headers["location"])
                    continue
                if (status := stream.status) in _BUSY:
                    _drain(stream)
                    wait = retry_after(stream.headers.get("retry-after"))
                    raise TransientError(
                        stream.status_text, status=status, wait=wait, unsent=status == 429
                    )
                yield stream
                return
        raise PinguardError(f"{one_line(request.url)} redirects more than {MAX_REDIRECTS} times")

    def _with_login(self, request: HttpRequest) -> HttpRequest:
        if not request.login or "authorization" in request.headers:
            return request
        login = self._logins.find(request.url, sent_by=request.sent_by)
        return request.with_header("authorization", login.header) if login else request

    def _redirected(self, request: HttpRequest, status: int, location: str) -> HttpRequest:
        try:
            url = urljoin(request.url, location).partition("#")[0]
        except ValueError:
            url = ""
        if not is_remote(url):
            raise PinguardError(
                f"{one_line(request.url)} redirects to {one_line(location)}, which is not http(s)"
            )
        if status == 303 and request.method != "HEAD":
            request = replace(request, method="GET", body=None)
        moved = request.moved(self._logins.take(url))
        if moved.sent_by and moved.body:
            raise PinguardError(
                f"{one_line(request.url)} redirects a {request.method} to {origin_of(url)}",
                hint="if the server has moved, use its new address",
            )
        return moved

    def _retried(self, request: HttpRequest, attempt: Callable[[Attempts], T]) -> T:
        """A POST is repeated only if the server cannot have acted on it."""
        attempts = self.attempts(request.url)
        while True:
            try:
                return attempt(attempts)
            except TransientError as error:
                if request.method == "POST" and not error.unsent:
                    raise GaveUpError(request.url, error) from error
                attempts.failed(error)

    def _resuming(self, request: HttpRequest, first: Stream) -> Generator[bytes, None, None]:
        attempts = self.attempts(request.url)
        chunks, done, crc = first.chunks, 0, 0
        while True:
            try:
                for chunk in chunks:
                    done, crc = done + len(chunk), zlib.crc32(chunk, crc)
                    attempts.received(len(chunk))
                    yield chunk
                return
            except TransientError as error:
                attempts.failed(error)
                chunks = self._rest(request, first, attempts, done, crc)

    def _rest(
        self, request: HttpRequest, first: Stream, attempts: Attempts, done: int, crc: int
    ) -> Iterator[bytes]:
        """Ask for a range if a validator can show that the file is the same, else for all."""
        if first.validator and first.length and first.headers.get("accept-ranges") == "bytes":
            ranged = request.with_header("range", f"bytes={done}-{first.length - 1}")
            with self.attempt(ranged, attempts) as again:
                is_the_rest = again.content_range == (done, first.length, first.length)
                if is_the_rest and again.validator == first.validator:
                    yield from again.chunks
                    return
        with self.attempt(request, attempts) as again:
            if again.status != 200:
                raise TransientError(again.status_text, status=again.status)
            if again.contradicts(first):
                raise ChangedError(request.url)
            yield from _skip(again.chunks, done, crc, request.url)


def _skip(chunks: Iterator[bytes], left: int, crc: int, url: str) -> Iterator[bytes]:
    """Drop the bytes that were delivered before, and check that they are still the same."""
    seen = 0
    for chunk in chunks:
        skipped, rest = chunk[:left], chunk[left:]
        left, seen = left - len(skipped), zlib.crc32(skipped, seen)
        if not left and seen != crc:
            raise ChangedError(url)
        if rest:
            yield rest
    if left:
        raise ChangedError(url)


def _drain(stream: Stream) -> bytes:
    """Read the short body of a redirect or an error, so that its connection can be reused."""
    body = b""
    with suppress(TransientError):
        for chunk in stream.chunks:
            body += chunk
            if len(body) > _WORTH_DRAINING:
                break
    return body

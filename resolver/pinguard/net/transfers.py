"""Requests that are retried, follow redirects with care, and always end."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urljoin

from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.reply import Head, Reply, Stream, read_whole
from pinguard.net.request import Request
from pinguard.net.resume import Download
from pinguard.net.retry import Attempts, TransientError, retry_after
from pinguard.net.urls import Origin, is_remote, origin_of

if TYPE_CHECKING:
    from pinguard.net.client import Client
    from pinguard.net.wire import Wire

DEFAULT_RETRIES = 5
MAX_REDIRECTS = 10

_REDIRECTS = {301, 302, 303, 307, 308}
_BUSY = {408, 429, 500, 502, 503, 504, *range(520, 531)}
_WORTH_DRAINING = 64 * 1024

T = TypeVar("T")


class Transfers:
    """The part of a `Client` that a run with no request never imports."""

    def __init__(
        self, client: "Client", closed: threading.Event, count: Callable[[int], None]
    ) -> None:
        self._client = client
        self._closed = closed
        self._count = count
        self._lock = threading.Lock()
        self._outages: dict[Origin, tuple[float, str]] = {}
        self.wire: Wire | None = None

    def prepare(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None,
        encoding: str,
        login: bool,
        body: bytes | None = None,
    ) -> Request:
        bare = self._client.logins.take(url)
        given = {name.lower(): value for name, value in (headers or {}).items()}
        given.setdefault("accept-encoding", encoding)
        return Request(method.upper(), bare, given, body, login or bare != url)

    def whole(self, request: Request, limit: int) -> Reply:
        def attempt(attempts: Attempts) -> Reply:
            with self.attempt(request, attempts) as stream:
                return read_whole(stream, limit)

        return self._retried(request, attempt)

    @contextmanager
    def stream(self, request: Request) -> Iterator[Stream]:
        with ExitStack() as stack:
            first = self._retried(
                request, lambda attempts: stack.enter_context(self.attempt(request, attempts))
            )
            if first.status != 200:
                yield replace(first, chunks=iter([_short_body(first)]))
                return
            download = Download(request, first, self.attempt, self.attempts(request.url))
            with closing(download.chunks()) as chunks:
                yield replace(first, chunks=chunks)

    def attempts(self, url: str) -> Attempts:
        retries = int(self._client.pip_config.number("retries", DEFAULT_RETRIES))
        return Attempts(url, retries, self._closed, self._outages)

    @contextmanager
    def attempt(self, request: Request, attempts: Attempts | None = None) -> Iterator[Stream]:
        request = self._with_login(request)
        patient = attempts is None or attempts.is_last
        for _ in range(MAX_REDIRECTS + 1):
            with self._exchange(request, patient=patient) as stream:
                if stream.status in _REDIRECTS and "location" in stream.headers:
                    _short_body(stream)
                    request = self._redirected(request, stream)
                    continue
                if stream.status in _BUSY:
                    _short_body(stream)
                    wait = retry_after(stream.headers.get("retry-after"))
                    raise TransientError(stream.status_text, wait=wait, unsent=stream.status == 429)
                yield stream
                return
        raise PinguardError(f"{one_line(request.url)} redirects more than {MAX_REDIRECTS} times")

    def _with_login(self, request: Request) -> Request:
        if not request.login or "authorization" in request.headers:
            return request
        login = self._client.logins.find(request.url, sent_by=request.sent_by)
        if login is None:
            return request
        return replace(request, headers={**request.headers, "authorization": login.header})

    def _redirected(self, request: Request, head: Head) -> Request:
        location = head.headers["location"]
        try:
            url = urljoin(request.url, location).partition("#")[0]
        except ValueError:
            url = ""
        if not is_remote(url):
            raise PinguardError(
                f"{one_line(request.url)} redirects to {one_line(location)}, which is not http(s)"
            )
        if head.status == 303 and request.method != "HEAD":
            request = replace(request, method="GET", body=None)
        moved = request.moved(self._client.logins.take(url))
        if moved.sent_by and moved.body:
            raise PinguardError(
                f"{one_line(request.url)} redirects a {request.method} to {origin_of(url)}",
                hint="if the server has moved, use its new address",
            )
        return self._with_login(moved)

    @contextmanager
    def _exchange(self, request: Request, *, patient: bool) -> Iterator[Stream]:
        if self._client.offline:
            raise UnreachableError(
                f"{one_line(request.url)} is needed, is not in the cache, and --offline is set",
                hint="run once without --offline",
            )
        origin = origin_of(request.url)
        verify = origin.scheme == "https" and not self._client.trusts(origin)
        with self._connected(verify).exchange(request, verify=verify, patient=patient) as stream:
            yield stream

    def _connected(self, verify: bool) -> "Wire":
        with self._lock:
            if self.wire is None:
                from pinguard.net.certificates import Certificates

                config = self._client.pip_config
                certificates = Certificates(config)
                if verify:
                    certificates.load_ahead()
                from pinguard.net.wire import Wire

                self.wire = Wire(config, certificates, self._closed, self._count)
            return self.wire

    def _retried(self, request: Request, attempt: Callable[[Attempts], T]) -> T:
        attempts = self.attempts(request.url)
        while True:
            try:
                return attempt(attempts)
            except TransientError as error:
                if request.method == "POST" and not error.unsent:
                    raise attempts.error(str(error)) from error
                attempts.failed(error)


def _short_body(stream: Stream) -> bytes:
    """Read a body that hardly matters, so that its connection can be kept."""
    body = b""
    with suppress(TransientError):
        for chunk in stream.chunks:
            body += chunk
            if len(body) > _WORTH_DRAINING:
                break
    return body

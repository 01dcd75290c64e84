"""Requests that are retried, follow redirects with care, and always end."""

import threading
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urljoin

from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.logins import Logins
from pinguard.net.pip_config import PipConfig, read_pip_config
from pinguard.net.reply import Head, Reply, Stream, read_whole
from pinguard.net.request import Request
from pinguard.net.retry import Attempts, TransientError, retry_after
from pinguard.net.urls import Origin, is_remote, origin_of

if TYPE_CHECKING:
    from pinguard.net.wire import Wire

DEFAULT_RETRIES = 5
MAX_REDIRECTS = 10
MAX_BODY = 128 << 20
"""For an answer that is read whole. The largest index pages have some tens of megabytes."""
CHANGED = "changed while it was being read"

_REDIRECTS = {301, 302, 303, 307, 308}
_BUSY = {408, 429, 500, 502, 503, 504, *range(520, 531)}
_WORTH_DRAINING = 64 * 1024

T = TypeVar("T")


class ChangedError(PinguardError):
    """A file is not the one that was promised, or not the one that it was a moment ago."""

    def __init__(self, url: str, what: str = CHANGED) -> None:
        super().__init__(f"{one_line(url)} {what}", hint="if it was replaced, try --max-age 0")


class Client:
    """Safe to share between threads. Closing it interrupts whatever is under way."""

    def __init__(self, *, offline: bool = False) -> None:
        self.offline = offline
        self.logins = Logins()
        self.bytes_downloaded = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._wire: Wire | None = None
        self._trusted: set[str] = set()
        self._outages: dict[Origin, tuple[float, str]] = {}

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        if self._wire is not None:
            self._wire.close()

    @property
    def has_asked(self) -> bool:
        return self._wire is not None

    @cached_property
    def pip_config(self) -> PipConfig:
        return read_pip_config()

    @contextmanager
    def impatient(self, *, timeout: float, retries: int) -> Iterator["Client"]:
        """A client for a look-up that the run can do without. Its bytes count here."""
        config = self.pip_config
        limits = {
            "timeout": str(min(timeout, config.number("timeout", timeout) or timeout)),
            "retries": str(min(retries, config.number("retries", retries))),
        }
        with Client(offline=self.offline) as client:
            client.pip_config = PipConfig({**config.values, **limits})
            try:
                yield client
            finally:
                self._count(client.bytes_downloaded)

    def trust(self, hosts: Iterable[str]) -> None:
        """Accept any certificate from each `host` or `host:port`, as `--trusted-host` does."""
        self._trusted.update(host.lower() for host in hosts)

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        login: bool = False,
        limit: int = MAX_BODY,
    ) -> Reply:
        """The whole answer, of any status but those that mean "try later" (429, most 5xx).

        A POST is repeated only where the server cannot have acted on it.
        """
        request = self._prepare(method, url, headers, "gzip", login, body)

        def attempt(attempts: Attempts) -> Reply:
            with self.attempt(request, attempts) as stream:
                return read_whole(stream, limit)

        return self._retried(request, attempt)

    @contextmanager
    def stream(
        self, url: str, *, headers: Mapping[str, str] | None = None, login: bool = False
    ) -> Iterator[Stream]:
        """A GET whose `chunks` are the file as stored, resumed if the connection breaks."""
        request = self._prepare("GET", url, headers, "identity", login)
        with ExitStack() as stack:
            first = self._retried(
                request, lambda attempts: stack.enter_context(self.attempt(request, attempts))
            )
            if first.status != 200:
                yield replace(first, chunks=iter([_short_body(first)]))
                return
            with closing(self._resuming(request, first)) as chunks:
                yield replace(first, chunks=chunks)

    def attempts(self, url: str) -> Attempts:
        retries = int(self.pip_config.number("retries", DEFAULT_RETRIES))
        return Attempts(url, retries, self._closed, self._outages)

    @contextmanager
    def attempt(self, request: Request, attempts: Attempts | None = None) -> Iterator[Stream]:
        """One try, through its redirects. It, and its chunks, may raise `TransientError`."""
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

    def _prepare(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None,
        encoding: str,
        login: bool,
        body: bytes | None = None,
    ) -> Request:
        bare = self.logins.take(url)
        given = {name.lower(): value for name, value in (headers or {}).items()}
        given.setdefault("accept-encoding", encoding)
        return Request(method.upper(), bare, given, body, login or bare != url)

    def _with_login(self, request: Request) -> Request:
        if not request.login or "authorization" in request.headers:
            return request
        login = self.logins.find(request.url, sent_by=request.sent_by)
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
        moved = request.moved(self.logins.take(url))
        if moved.sent_by and moved.body:
            raise PinguardError(
                f"{one_line(request.url)} redirects a {request.method} to {origin_of(url)}",
                hint="if the server has moved, use its new address",
            )
        return self._with_login(moved)

    @contextmanager
    def _exchange(self, request: Request, *, patient: bool) -> Iterator[Stream]:
        if self.offline:
            raise UnreachableError(
                f"{one_line(request.url)} is needed, is not in the cache, and --offline is set",
                hint="run once without --offline",
            )
        origin = origin_of(request.url)
        trusted = {*self._trusted, *map(str.lower, self.pip_config.words("trusted-host"))}
        verify = trusted.isdisjoint((origin.host, f"{origin.host}:{origin.port}"))
        with self._connected().exchange(request, verify=verify, patient=patient) as stream:
            yield stream

    def _connected(self) -> "Wire":
        from pinguard.net.wire import Wire

        with self._lock:
            if self._wire is None:
                self._wire = Wire(self.pip_config, self._closed, self._count)
            return self._wire

    def _count(self, size: int) -> None:
        with self._lock:
            self.bytes_downloaded += size

    def _retried(self, request: Request, attempt: Callable[[Attempts], T]) -> T:
        attempts = self.attempts(request.url)
        while True:
            try:
                return attempt(attempts)
            except TransientError as error:
                if request.method == "POST" and not error.unsent:
                    raise attempts.error(str(error)) from error
                attempts.failed(error)

    def _resuming(self, request: Request, first: Stream) -> Generator[bytes, None, None]:
        attempts = self.attempts(request.url)
        done = checksum = 0
        chunks = first.chunks
        while True:
            try:
                for chunk in chunks:
                    done, checksum = done + len(chunk), zlib.crc32(chunk, checksum)
                    attempts.received(len(chunk))
                    yield chunk
                return
            except TransientError as error:
                attempts.failed(error)
                chunks = self._rest(request, attempts, first, done, checksum)

    def _rest(
        self, request: Request, attempts: Attempts, first: Head, done: int, checksum: int
    ) -> Iterator[bytes]:
        """What follows the first `done` bytes: by range if that is safe, else by skipping."""
        changed = ChangedError(request.url)
        if first.validator and first.length and first.headers.get("accept-ranges") == "bytes":
            headers = {**request.headers, "range": f"bytes={done}-{first.length - 1}"}
            with self.attempt(replace(request, headers=headers), attempts) as again:
                whole_rest = again.span == (done, first.length, first.length)
                if whole_rest and again.validator == first.validator:
                    yield from again.chunks
                    return
        with self.attempt(request, attempts) as again:
            if again.status != 200:
                raise TransientError(again.status_text)
            if again.contradicts(first):
                raise changed
            seen = 0
            for chunk in again.chunks:
                skipped, rest = chunk[:done], chunk[done:]
                done, seen = done - len(skipped), zlib.crc32(skipped, seen)
                if not done and seen != checksum:
                    raise changed
                if rest:
                    yield rest
            if done:
                raise changed


def _short_body(stream: Stream) -> bytes:
    """Read a body that hardly matters, so that its connection can be kept."""
    body = b""
    try:
        for chunk in stream.chunks:
            body += chunk
            if len(body) > _WORTH_DRAINING:
                break
    except TransientError:
        pass
    return body

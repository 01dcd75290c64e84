"""Kept connections, with a deadline on every wait.

httpx's own timeouts are per read, so they never end a response whose headers trickle in, and
closing an `httpx.Client` does not wake a thread that waits on it. Here each connection has a
transport of its own, whose socket another thread can shut down.
"""

import math
import socket
import ssl
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx

from pinguard import __version__
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.certificates import Certificates
from pinguard.net.messages import HttpRequest, Stream
from pinguard.net.pip_config import PipConfig
from pinguard.net.retry import TransientError
from pinguard.net.urls import Origin, origin_of

DEFAULT_TIMEOUT = 15.0
"""pip's. Users raise it for proxies that fetch a whole file before they answer."""
SHORT_TIMEOUT = 10.0
"""For all but the last attempt: a retry ends a stall sooner than waiting does."""
LEAST_PROGRESS = 16 * 1024
"""A body that delivers fewer bytes than this in two timeouts has timed out."""

_HEADERS = {"user-agent": f"pinguard/{__version__}", "accept": "*/*"}
_LIMITS = httpx.Limits(keepalive_expiry=30)
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", None)
"""OpenSSL's codes for a reply that is not TLS. An older Python has no name for the second."""


class _Connection:
    """Used by one thread at a time."""

    def __init__(self, origin: Origin, transport: httpx.HTTPTransport) -> None:
        self._origin = origin
        self.transport = transport
        self.deadline = math.inf
        self._socket: socket.socket | None = None

    def send(self, request: HttpRequest, timeout: float) -> httpx.Response:
        try:
            message = httpx.Request(
                request.method,
                request.url,
                headers={**_HEADERS, **request.headers},
                content=request.body,
                extensions={"timeout": httpx.Timeout(timeout).as_dict(), "trace": self._trace},
            )
        except (httpx.InvalidURL, ValueError):
            raise _unsendable() from None
        return self.transport.handle_request(message)

    def _trace(self, event: str, info: Mapping[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")

    def abort(self) -> None:
        if self._socket is not None:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    @contextmanager
    def waiting(self, seconds: float, *, no_answer: bool = False) -> Iterator[None]:
        self.deadline = deadline = time.monotonic() + seconds
        try:
            yield
        except httpx.LocalProtocolError:
            raise _unsendable() from None
        except (httpx.TransportError, OSError) as error:
            is_timeout = isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout)
            if is_timeout or time.monotonic() >= deadline:
                raise TransientError("timed out", no_answer=no_answer, timed_out=True) from error
            raise _translate(error, self._origin) from error
        finally:
            self.deadline = math.inf
        # Checked after a success too: an abort looks like the end of a body with no length.
        if time.monotonic() >= deadline:
            raise TransientError("timed out", timed_out=True)


class ConnectionPool:
    def __init__(
        self,
        config: PipConfig,
        certificates: Certificates,
        closed: threading.Event,
        count: Callable[[int], None],
    ) -> None:
        self._certificates = certificates
        self._closed = closed
        self._count = count
        self._timeout = config.number("timeout", DEFAULT_TIMEOUT) or DEFAULT_TIMEOUT
        self._lock = threading.Lock()
        self._idle: dict[tuple[Origin, bool], list[_Connection]] = {}
        self._proxy_for = cache(partial(_proxy_for, config))  # On macOS it can cost a DNS look-up.
        self._busy: set[_Connection] = set()
        threading.Thread(target=self._watch, name="pinguard-deadlines", daemon=True).start()

    @contextmanager
    def send(self, request: HttpRequest, *, is_last: bool) -> Iterator[Stream]:
        # A request that cannot be repeated gets a new connection: a kept one may be stale.
        once = request.method == "POST"
        timeout = self._timeout if is_last or once else min(self._timeout, SHORT_TIMEOUT)
        with self._borrow(origin_of(request.url), fresh=once) as connection:
            with connection.waiting(2 * timeout, no_answer=True):
                response = connection.send(request, timeout)
            headers, chunks = dict(response.headers.items()), self._body(connection, response)
            with closing(response), closing(chunks):
                yield Stream(request.url, response.status_code, headers, chunks)

    def close(self) -> None:
        with self._lock:
            for connection in self._busy:
                connection.abort()
            while self._idle:
                for connection in self._idle.popitem()[1]:
                    connection.transport.close()

    def _body(
        self, connection: _Connection, response: httpx.Response
    ) -> Generator[bytes, None, None]:
        """The raw body. Only time spent waiting for the server counts toward its timeout."""
        chunks = response.iter_raw()
        timeout = min(self._timeout, DEFAULT_TIMEOUT)  # A body can be resumed.
        waited, received = 0.0, 0
        while True:
            start = time.monotonic()
            with connection.waiting(min(timeout, 2 * timeout - waited)):
                chunk = next(chunks, None)
            if self._closed.is_set():
                raise UnreachableError("interrupted")
            if chunk is None:
                return
            self._count(len(chunk))
            waited, received = waited + time.monotonic() - start, received + len(chunk)
            if received >= LEAST_PROGRESS:
                waited, received = 0.0, 0
            yield chunk

    def _watch(self) -> None:
        while not self._closed.wait(min(self._timeout / 2, 1)):
            with self._lock:
                for connection in self._busy:
                    if connection.deadline < time.monotonic():
                        connection.abort()

    @contextmanager
    def _borrow(self, origin: Origin, *, fresh: bool) -> Iterator[_Connection]:
        verify = self._certificates.must_verify(origin)
        with self._lock:
            if self._closed.is_set():
                raise UnreachableError("interrupted")
            idle = self._idle.setdefault((origin, verify), [])
            if fresh or not idle:
                idle.append(_Connection(origin, self._transport(origin, verify)))
            connection = idle.pop()
            self._busy.add(connection)
        try:
            yield connection
        finally:
            with self._lock:
                self._busy.remove(connection)
                if self._closed.is_set():
                    connection.transport.close()
                else:
                    idle.append(connection)

    def _transport(self, origin: Origin, verify: bool) -> httpx.HTTPTransport:
        url = self._proxy_for(origin)
        try:
            secure = url is not None and url.startswith("https:")
            context = self._certificates.context(verify=True) if secure else None
            proxy = httpx.Proxy(url, ssl_context=context) if url else None
            context = self._certificates.context(verify=verify)
            return httpx.HTTPTransport(verify=context, proxy=proxy, limits=_LIMITS)
        except ImportError:
            raise PinguardError(
                "a SOCKS proxy is set, which needs one more package", hint="pip install socksio"
            ) from None
        except (ValueError, httpx.InvalidURL):
            raise PinguardError(
                f"the proxy that is set for {origin} is not an http, https or socks5 URL",
                hint="see HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and `pip config get global.proxy`",
            ) from None


def _proxy_for(config: PipConfig, origin: Origin) -> str | None:
    proxy = config.text("proxy")
    if proxy is None and not proxy_bypass(f"{origin.host}:{origin.port}"):
        proxies = getproxies()
        proxy = proxies.get(origin.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _translate(error: Exception, origin: Origin) -> Exception:
    text = one_line(str(error)) or type(error).__name__
    tls = _tls_cause(error)
    if isinstance(tls, ssl.SSLCertVerificationError):
        return PinguardError(
            f"the certificate of {origin} is not trusted: {text}",
            hint="name your CA's file in PIP_CERT",
        )
    if isinstance(error, httpx.ProxyError):
        return TransientError(f"the proxy answered {text}", unsent=True, no_answer=True)
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return TransientError(
            f"no connection: {text}",
            unsent=True,
            no_answer=True,
            timed_out=isinstance(error, httpx.ConnectTimeout),
            not_tls=type(tls) is ssl.SSLError and tls.reason in _NOT_TLS,
        )
    return TransientError(f"the connection broke: {text}")


def _tls_cause(error: BaseException | None) -> ssl.SSLError | None:
    while error is not None and not isinstance(error, ssl.SSLError):
        error = error.__context__
    return error


def _unsendable() -> PinguardError:
    """httpx's own message would quote the header, which may be a token."""
    return PinguardError("a URL or a token holds a character that HTTP does not allow")

"""Single exchanges over kept connections. Only this module imports httpx."""

import os
import socket
import ssl
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx

from pinguard import __version__
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.pip_config import PipConfig
from pinguard.net.reply import Stream
from pinguard.net.retry import TransientError
from pinguard.net.urls import Origin, origin_of

DEFAULT_TIMEOUT = 15.0
LEAST_PROGRESS = 16 * 1024
"""An answer that brings fewer bytes than this in two timeouts is a trickle, and is cut."""

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


class _Line:
    """One connection, used by one thread at a time, which another thread can cut.

    httpx's shared pool takes quadratic time under its lock, and offers no overall deadline.
    """

    def __init__(self, origin: Origin, transport: httpx.HTTPTransport) -> None:
        self._origin = origin
        self.transport = transport
        self.deadline: float | None = None
        self._socket: socket.socket | None = None

    def trace(self, event: str, info: Mapping[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")

    def cut(self) -> None:
        if self._socket is not None:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[None]:
        self.deadline = deadline = time.monotonic() + seconds
        try:
            yield
        except httpx.LocalProtocolError:
            raise _unsendable() from None
        except (httpx.TransportError, OSError) as error:
            if time.monotonic() < deadline:
                raise _translate(error, self._origin) from error
        finally:
            self.deadline = None
        # Checked after a success too: a cut looks like the end of a body that has no length.
        if time.monotonic() >= deadline:
            raise TransientError("timed out: the answer came too slowly")


class Wire:
    def __init__(
        self, config: PipConfig, closed: threading.Event, count: Callable[[int], None]
    ) -> None:
        self._config = config
        self._closed = closed
        self._count = count
        self._timeout = config.number("timeout", DEFAULT_TIMEOUT) or DEFAULT_TIMEOUT
        self._lock = threading.Lock()
        self._idle: dict[tuple[Origin, bool], list[_Line]] = {}
        self._busy: set[_Line] = set()
        self._contexts: dict[bool, ssl.SSLContext] = {}
        self._proxies: dict[Origin, str | None] = {}
        threading.Thread(target=self._watch, name="pinguard-deadlines", daemon=True).start()

    @contextmanager
    def exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, *, verify: bool
    ) -> Iterator[Stream]:
        # A request that cannot be repeated must not meet a connection that went stale.
        with self._line(origin_of(url), verify, fresh=method == "POST") as line:
            request = self._request(method, url, headers, body, line)
            with line.waiting(4 * self._timeout):
                response = line.transport.handle_request(request)
            chunks = self._paced(line, response)
            try:
                yield Stream(url, response.status_code, dict(response.headers.items()), chunks)
            finally:
                chunks.close()
                response.close()

    def close(self) -> None:
        with self._lock:
            for line in self._busy:
                line.cut()
            while self._idle:
                for line in self._idle.popitem()[1]:
                    line.transport.close()

    def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, line: _Line
    ) -> httpx.Request:
        headers = {"user-agent": f"pinguard/{__version__}", "accept": "*/*", **headers}
        extensions = {"timeout": httpx.Timeout(self._timeout).as_dict(), "trace": line.trace}
        try:
            return httpx.Request(method, url, headers=headers, content=body, extensions=extensions)
        except (httpx.InvalidURL, ValueError):
            raise _unsendable() from None

    def _paced(self, line: _Line, response: httpx.Response) -> Generator[bytes, None, None]:
        """The raw body. Only time spent waiting counts against it, not the reader's own."""
        chunks = response.iter_raw()
        waited, received = 0.0, 0
        while True:
            start = time.monotonic()
            with line.waiting(2 * self._timeout - waited):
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
                for line in self._busy:
                    if (deadline := line.deadline) is not None and deadline < time.monotonic():
                        line.cut()

    @contextmanager
    def _line(self, origin: Origin, verify: bool, *, fresh: bool) -> Iterator[_Line]:
        with self._lock:
            if self._closed.is_set():
                raise UnreachableError("interrupted")
            idle = self._idle.setdefault((origin, verify), [])
            if idle and not fresh:
                line = idle.pop()
            else:
                line = _Line(origin, self._transport(origin, verify))
            self._busy.add(line)
        try:
            yield line
        finally:
            with self._lock:
                self._busy.remove(line)
                if self._closed.is_set():
                    line.transport.close()
                else:
                    idle.append(line)

    def _transport(self, origin: Origin, verify: bool) -> httpx.HTTPTransport:
        verify = verify and origin.scheme == "https"  # Loading the CAs is slow.
        limits = httpx.Limits(keepalive_expiry=30)
        if origin not in self._proxies:
            self._proxies[origin] = _proxy_for(origin, self._config)
        url = self._proxies[origin]
        try:
            secure = url is not None and url.startswith("https:")
            context = self._context(verify=True) if secure else None
            proxy = httpx.Proxy(url, ssl_context=context) if url else None
            return httpx.HTTPTransport(verify=self._context(verify), proxy=proxy, limits=limits)
        except ImportError:
            raise PinguardError(
                "a SOCKS proxy is set, which needs one more package", hint="pip install socksio"
            ) from None
        except (ValueError, httpx.InvalidURL):
            raise PinguardError(
                f"the proxy that is set for {origin} is not an http, https or socks5 URL",
                hint="see HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and `pip config get global.proxy`",
            ) from None

    def _context(self, verify: bool) -> ssl.SSLContext:
        if verify not in self._contexts:
            self._contexts[verify] = _tls_context(self._config, verify)
        return self._contexts[verify]


def _proxy_for(origin: Origin, config: PipConfig) -> str | None:
    proxy = config.text("proxy")
    if proxy is None and not proxy_bypass(f"{origin.host}:{origin.port}"):
        proxies = getproxies()
        proxy = proxies.get(origin.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _tls_context(config: PipConfig, verify: bool) -> ssl.SSLContext:
    context = httpx.create_ssl_context(verify=False)
    path = config.text("cert") or next(filter(None, map(os.environ.get, _CA_VARIABLES)), None)
    try:
        if verify and path is None:
            context = httpx.create_ssl_context(trust_env=False)
            context.load_default_certs()  # As pip does: a company's CA is in the system's store.
        elif verify and path and os.path.isdir(os.path.expanduser(path)):
            context = ssl.create_default_context(capath=os.path.expanduser(path))
        elif verify and path:
            context = ssl.create_default_context(cafile=os.path.expanduser(path))
        if path := config.text("client-cert"):
            context.load_cert_chain(os.path.expanduser(path), password="")
    except OSError as error:
        raise PinguardError(f"cannot load the certificates in {path}: {error.strerror}") from error
    return context


def _translate(error: Exception, origin: Origin) -> Exception:
    text = one_line(str(error)) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return PinguardError(
            f"the certificate of {origin} is not trusted: {text}",
            hint="name your CA's file in PIP_CERT",
        )
    if isinstance(error, httpx.ProxyError):
        return TransientError(f"the proxy answered {text}", unsent=True, silent=True)
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return TransientError(f"no connection: {text}", unsent=True, silent=True)
    if isinstance(error, httpx.TimeoutException):
        return TransientError("timed out", silent=True)
    return TransientError(f"the connection broke: {text}")


def _unsendable() -> PinguardError:
    """httpx's own message would quote the header, which may be a token."""
    return PinguardError("a URL or a token holds a character that HTTP does not allow")

"""Single exchanges over kept connections, each under a deadline. Imported on first use."""

import socket
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from pinguard import __version__
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.certificates import Certificates
from pinguard.net.pip_config import PipConfig
from pinguard.net.reply import Stream
from pinguard.net.request import Request
from pinguard.net.retry import TransientError
from pinguard.net.transports import Transports
from pinguard.net.urls import Origin, origin_of

DEFAULT_TIMEOUT = 15.0
"""pip's. A longer one is for proxies that fetch a whole file before they answer."""
SHORT_TIMEOUT = 10.0
"""For all but the last attempt: asking again mends a stall sooner than waiting does."""
LEAST_PROGRESS = 16 * 1024
"""A body that brings fewer bytes than this in two timeouts is a trickle, and is cut."""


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
    def waiting(self, seconds: float, *, silent: bool = False) -> Iterator[None]:
        self.deadline = deadline = time.monotonic() + seconds
        try:
            yield
        except httpx.LocalProtocolError:
            raise _unsendable() from None
        except (httpx.TransportError, OSError) as error:
            is_timeout = isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout)
            if is_timeout or time.monotonic() >= deadline:
                raise TransientError("timed out", silent=silent, slow=True) from error
            raise _translate(error, self._origin) from error
        finally:
            self.deadline = None
        # Checked after a success too: a cut looks like the end of a body that has no length.
        if time.monotonic() >= deadline:
            raise TransientError("timed out", slow=True)


class Wire:
    def __init__(
        self,
        config: PipConfig,
        certificates: Certificates,
        closed: threading.Event,
        count: Callable[[int], None],
    ) -> None:
        self._closed = closed
        self._count = count
        self._timeout = config.number("timeout", DEFAULT_TIMEOUT) or DEFAULT_TIMEOUT
        self._lock = threading.Lock()
        self._idle: dict[tuple[Origin, bool], list[_Line]] = {}
        self._busy: set[_Line] = set()
        self._transports = Transports(config, certificates)
        threading.Thread(target=self._watch, name="pinguard-deadlines", daemon=True).start()

    @contextmanager
    def exchange(self, request: Request, *, verify: bool, patient: bool) -> Iterator[Stream]:
        # A request that cannot be repeated must not meet a connection that went stale.
        once = request.method == "POST"
        timeout = self._timeout if patient or once else min(self._timeout, SHORT_TIMEOUT)
        with self._line(origin_of(request.url), verify, fresh=once) as line:
            with line.waiting(2 * timeout, silent=True):
                response = line.transport.handle_request(_message(request, line, timeout))
            chunks = self._paced(line, response)
            try:
                yield Stream(
                    request.url, response.status_code, dict(response.headers.items()), chunks
                )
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

    def _paced(self, line: _Line, response: httpx.Response) -> Generator[bytes, None, None]:
        """The raw body. Only time spent waiting counts against it, not the reader's own."""
        chunks = response.iter_raw()
        timeout = min(self._timeout, DEFAULT_TIMEOUT)  # A body can be resumed.
        waited, received = 0.0, 0
        while True:
            start = time.monotonic()
            with line.waiting(min(timeout, 2 * timeout - waited)):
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
                line = _Line(origin, self._transports.new(origin, verify))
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


def _message(request: Request, line: _Line, timeout: float) -> httpx.Request:
    headers = {"user-agent": f"pinguard/{__version__}", "accept": "*/*", **request.headers}
    extensions = {"timeout": httpx.Timeout(timeout).as_dict(), "trace": line.trace}
    try:
        return httpx.Request(
            request.method,
            request.url,
            headers=headers,
            content=request.body,
            extensions=extensions,
        )
    except (httpx.InvalidURL, ValueError):
        raise _unsendable() from None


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
        slow = isinstance(error, httpx.ConnectTimeout)
        return TransientError(f"no connection: {text}", unsent=True, silent=True, slow=slow)
    return TransientError(f"the connection broke: {text}")


def _unsendable() -> PinguardError:
    """httpx's own message would quote the header, which may be a token."""
    return PinguardError("a URL or a token holds a character that HTTP does not allow")

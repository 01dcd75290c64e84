"""A run's way to the network: its settings, its credentials and its byte count."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from pinguard.net.logins import Logins
from pinguard.net.pip_config import PipConfig, read_pip_config
from pinguard.net.urls import Origin

if TYPE_CHECKING:
    from pinguard.net.reply import Reply, Stream
    from pinguard.net.request import Request
    from pinguard.net.retry import Attempts
    from pinguard.net.transfers import Transfers

MAX_BODY = 128 << 20
"""For an answer that is read whole. The largest index pages have some tens of megabytes."""


class Client:
    """Safe to share between threads. Closing it interrupts whatever is under way."""

    def __init__(self, *, offline: bool = False) -> None:
        self.offline = offline
        self.logins = Logins()
        self.bytes_downloaded = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._started: Transfers | None = None
        self._trusted: set[str] = set()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        if self._started and self._started.wire:
            self._started.wire.close()

    @property
    def has_asked(self) -> bool:
        return bool(self._started and self._started.wire)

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

    def trusts(self, origin: Origin) -> bool:
        trusted = {*self._trusted, *map(str.lower, self.pip_config.words("trusted-host"))}
        return not trusted.isdisjoint((origin.host, f"{origin.host}:{origin.port}"))

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        login: bool = False,
        limit: int = MAX_BODY,
    ) -> "Reply":
        """The whole answer, of any status but those that mean "try later" (429, most 5xx).

        A POST is repeated only where the server cannot have acted on it.
        """
        request = self._transfers.prepare(method, url, headers, "gzip", login, body)
        return self._transfers.whole(request, limit)

    def stream(
        self, url: str, *, headers: Mapping[str, str] | None = None, login: bool = False
    ) -> AbstractContextManager["Stream"]:
        """A GET whose `chunks` are the file as stored, resumed if the connection breaks."""
        request = self._transfers.prepare("GET", url, headers, "identity", login)
        return self._transfers.stream(request)

    def attempts(self, url: str) -> "Attempts":
        return self._transfers.attempts(url)

    def attempt(
        self, request: "Request", attempts: "Attempts | None" = None
    ) -> AbstractContextManager["Stream"]:
        """One try, through its redirects. It, and its chunks, may raise `TransientError`."""
        return self._transfers.attempt(request, attempts)

    @property
    def _transfers(self) -> "Transfers":
        from pinguard.net.transfers import Transfers

        with self._lock:
            self._started = self._started or Transfers(self, self._closed, self._count)
            return self._started

    def _count(self, size: int) -> None:
        with self._lock:
            self.bytes_downloaded += size

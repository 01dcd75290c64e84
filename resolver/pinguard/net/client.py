"""A run's HTTP client: its settings, its credentials and its byte count."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from pinguard.model.errors import UnreachableError
from pinguard.model.text import one_line
from pinguard.net.logins import Logins
from pinguard.net.pip_config import PipConfig, read_pip_config

if TYPE_CHECKING:
    from pinguard.net.messages import Reply, Stream
    from pinguard.net.transfers import Transfers

MAX_BODY = 128 << 20
"""For a response that is read whole. The largest index pages have some tens of megabytes."""


class Client:
    """Safe to share between threads. Closing it interrupts the requests that are under way."""

    def __init__(self, *, offline: bool = False) -> None:
        self.offline = offline
        self.logins = Logins()
        self.bytes_downloaded = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._transfers: Transfers | None = None
        self._trusted: set[str] = set()
        self._limited: Client | None = None

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        if self._limited:
            self._limited.close()
        if self._transfers:
            self._transfers.pool.close()

    @property
    def has_asked(self) -> bool:
        return self._transfers is not None

    @cached_property
    def pip_config(self) -> PipConfig:
        return read_pip_config()

    @contextmanager
    def limited(self, *, timeout: float, retries: int) -> Iterator["Client"]:
        """A client that gives up sooner, for an optional look-up. Its bytes are counted here.

        It is made once, so that it remembers the hosts that did not answer.
        """
        config = self.pip_config
        limits = {
            "timeout": str(min(timeout, config.number("timeout", timeout) or timeout)),
            "retries": str(min(retries, config.number("retries", retries))),
        }
        client = self._limited = self._limited or Client(offline=self.offline)
        client.pip_config = PipConfig({**config.values, **limits})
        before = client.bytes_downloaded
        try:
            yield client
        finally:
            self._count(client.bytes_downloaded - before)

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
    ) -> "Reply":
        """The whole response, of any status but those that mean "try later" (429, most 5xx)."""
        transfers = self.transfers(url)
        headers = {"accept-encoding": "gzip", **(headers or {})}
        return transfers.whole(transfers.prepare(method, url, headers, login, body), limit)

    def stream(
        self, url: str, *, headers: Mapping[str, str] | None = None, login: bool = False
    ) -> AbstractContextManager["Stream"]:
        """A GET whose `chunks` are the file as stored, resumed if the connection breaks."""
        transfers = self.transfers(url)
        headers = {"accept-encoding": "identity", **(headers or {})}
        return transfers.stream(transfers.prepare("GET", url, headers, login, None))

    def transfers(self, url: str) -> "Transfers":
        """Go online to fetch `url`. Every request starts here."""
        url = self.logins.take(url)
        if self.offline:
            raise UnreachableError(
                f"{one_line(url)} is needed, is not in the cache, and --offline is set",
                hint="run once without --offline",
            )
        with self._lock:
            self._transfers = self._transfers or self._start(url)
            return self._transfers

    def _start(self, url: str) -> "Transfers":
        # A warm run sends no request, so it imports neither ssl nor httpx.
        from pinguard.net.certificates import Certificates

        config = self.pip_config
        self.trust(config.words("trusted-host"))
        certificates = Certificates(config, self._trusted)
        certificates.preload(url)
        from pinguard.net.connections import ConnectionPool
        from pinguard.net.transfers import Transfers

        pool = ConnectionPool(config, certificates, self._closed, self._count)
        return Transfers(pool, self.logins, config, self._closed)

    def _count(self, size: int) -> None:
        with self._lock:
            self.bytes_downloaded += size

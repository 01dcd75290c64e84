"""When to retry a request, and how long to wait first."""

import math
import random
import threading
import time
from dataclasses import KW_ONLY, dataclass, field
from email.utils import mktime_tz, parsedate_tz

from pinguard.model.errors import UnreachableError
from pinguard.model.text import one_line
from pinguard.net.urls import Origin, origin_of

FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 8.0
LONGEST_RETRY_AFTER = 60.0
MAX_TIMEOUTS = 3
RESUME_PROGRESS = 1 << 20
"""After this many more bytes, a download gets all its retries back."""
DEAD_FOR = 60.0
"""Seconds for which a host that stopped answering is not asked again."""
FIRST_CONTACT_ATTEMPTS = 3
"""For a host to which no connection was ever made. It is then not asked again in this run."""


@dataclass(eq=False)
class TransientError(Exception):
    """One attempt failed, and the next may succeed."""

    cause: str
    _: KW_ONLY
    status: int | None = None
    wait: float = 0
    unsent: bool = False
    """The server did not act on the request, so even a POST can be repeated."""
    no_answer: bool = False
    timed_out: bool = False
    not_tls: bool = False
    """The server answered the TLS handshake in another protocol."""


class GaveUpError(UnreachableError):
    def __init__(self, url: str, last: TransientError, detail: str = "") -> None:
        super().__init__(f"cannot reach {one_line(url)}: {one_line(last.cause + detail)}")
        self.last = last

    @property
    def cause(self) -> str:
        return one_line(self.last.cause)


@dataclass
class Hosts:
    answered: set[Origin] = field(default_factory=set)
    dead: dict[Origin, tuple[float, TransientError]] = field(default_factory=dict)
    """Until when each is not asked, and how it failed."""


class Attempts:
    """The tries at one URL. `hosts` is shared, so that a dead host costs its retries once."""

    def __init__(self, url: str, retries: int, closed: threading.Event, hosts: Hosts) -> None:
        self._url = url
        self._retries = retries
        self._closed = closed
        self._hosts = hosts
        self._failures = self._timeouts = self._progress = 0
        if (dead := hosts.dead.get(origin_of(url))) and time.monotonic() < dead[0]:
            raise GaveUpError(url, dead[1])

    @property
    def is_last(self) -> bool:
        return self._failures >= self._retries or self._timeouts >= MAX_TIMEOUTS - 1

    def failed(self, error: TransientError) -> None:
        """Wait for the next attempt, or raise if there is none."""
        self._failures += 1
        self._timeouts += error.timed_out
        if error.wait > LONGEST_RETRY_AFTER:
            detail = f"; it asks to be left alone for {error.wait:.0f} s"
            raise GaveUpError(self._url, error, detail)
        origin = origin_of(self._url)
        is_absent = error.no_answer and error.unsent and origin not in self._hosts.answered
        # A timeout counts twice: a firewall that drops packets would cost half a minute.
        is_hopeless = is_absent and self._failures + self._timeouts >= FIRST_CONTACT_ATTEMPTS
        if is_hopeless or self._failures > self._retries or self._timeouts >= MAX_TIMEOUTS:
            if error.no_answer:
                until = math.inf if is_absent else time.monotonic() + DEAD_FOR
                self._hosts.dead[origin] = (until, error)
            count = f" ({self._failures} attempts)" if self._failures > 1 else ""
            raise GaveUpError(self._url, error, count) from error
        # The first retry is immediate: the usual cause is a kept connection that the server closed.
        backoff = min(FIRST_BACKOFF * (2 ** min(self._failures - 1, 16) - 1), LONGEST_BACKOFF)
        if self._closed.wait(max(error.wait, backoff * random.uniform(0.5, 1))):
            raise GaveUpError(self._url, TransientError("interrupted"))

    def received(self, size: int) -> None:
        self._progress += size
        if self._progress >= RESUME_PROGRESS:
            self._failures = self._timeouts = self._progress = 0


def retry_after(header: str | None) -> float:
    """Seconds to wait, from either form of the header (RFC 9110, 10.2.3)."""
    if not header:
        return 0
    if header.isascii() and header.replace(".", "", 1).isdigit():
        return float(header)
    try:
        date = parsedate_tz(header)
        return max(0, mktime_tz(date) - time.time()) if date else 0
    except (ValueError, OverflowError):
        return 0

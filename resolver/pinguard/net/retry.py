"""When to ask again, and how long to wait first."""

import random
import threading
import time

from pinguard.model.errors import UnreachableError
from pinguard.model.text import one_line
from pinguard.net.urls import Origin, origin_of

FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 8.0
LONGEST_RETRY_AFTER = 60.0
MAX_TIMEOUTS = 3
RESUME_PROGRESS = 1 << 20
"""A download that got this much further has all its retries again."""
OUTAGE = 60.0
"""Seconds for which a host that stayed silent through every retry is not asked again."""


class TransientError(Exception):
    """One attempt failed, and another may not."""

    def __init__(
        self,
        cause: str,
        *,
        wait: float = 0,
        unsent: bool = False,
        silent: bool = False,
        slow: bool = False,
    ) -> None:
        super().__init__(cause)
        self.wait = wait
        self.unsent = unsent
        """The server did not act on the request, so even a POST can be repeated."""
        self.silent = silent
        """The host did not answer at all."""
        self.slow = slow
        """It used up a timeout."""


class Attempts:
    """The tries at one URL. `outages` is shared, so that a dead host costs its retries once."""

    def __init__(
        self,
        url: str,
        retries: int,
        closed: threading.Event,
        outages: dict[Origin, tuple[float, str]],
    ) -> None:
        self._url = url
        self._retries = retries
        self._closed = closed
        self._outages = outages
        self._failures = self._timeouts = self._progress = 0
        until, cause = outages.get(origin_of(url), (0.0, ""))
        if time.monotonic() < until:
            raise self.error(cause)

    @property
    def is_last(self) -> bool:
        return self._failures >= self._retries or self._timeouts >= MAX_TIMEOUTS - 1

    def failed(self, error: TransientError) -> None:
        """Wait for the next attempt, or raise if there is none."""
        self._failures += 1
        self._timeouts += error.slow
        if error.wait > LONGEST_RETRY_AFTER:
            raise self.error(f"{error}; it asks to be left alone for {error.wait:.0f} s")
        if self._failures > self._retries or self._timeouts >= MAX_TIMEOUTS:
            if error.silent:
                self._outages[origin_of(self._url)] = (time.monotonic() + OUTAGE, str(error))
            count = f" ({self._failures} attempts)" if self._failures > 1 else ""
            raise self.error(f"{error}{count}") from error
        # The first retry is immediate: mostly a kept connection had been closed at the far end.
        backoff = min(FIRST_BACKOFF * (2 ** min(self._failures - 1, 16) - 1), LONGEST_BACKOFF)
        if self._closed.wait(max(error.wait, backoff * random.uniform(0.5, 1))):
            raise self.error("interrupted")

    def received(self, size: int) -> None:
        self._progress += size
        if self._progress >= RESUME_PROGRESS:
            self._failures = self._timeouts = self._progress = 0

    def error(self, cause: str) -> UnreachableError:
        return UnreachableError(f"cannot reach {one_line(self._url)}: {one_line(cause)}")


def retry_after(header: str | None) -> float:
    """Seconds to wait, from either form of the header (RFC 9110, 10.2.3)."""
    if not header:
        return 0
    if header.isascii() and header.replace(".", "", 1).isdigit():
        return float(header)
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(header)
        return max(0, mktime_tz(date) - time.time()) if date else 0
    except (ValueError, OverflowError):
        return 0

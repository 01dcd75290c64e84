"""HTTP requests and responses."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Any, NamedTuple

from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.net.retry import TransientError
from pinguard.net.urls import Origin, origin_of

_PUBLIC_HEADERS = {
    "accept",
    "accept-encoding",
    "range",
    "cache-control",
    "if-none-match",
    "if-modified-since",
}
_CONTENT_RANGE = re.compile(r"bytes[ =]([0-9]{1,18})-([0-9]{1,18})/([0-9]{1,18}|\*)")


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """With names in lower case."""
    body: bytes | None = field(default=None, repr=False)
    login: bool = False
    """Send the credentials that netrc or an earlier URL gave for the host."""
    sent_by: Origin | None = None
    """The origin that was first asked, once a redirect has led away from it."""

    def with_header(self, name: str, value: str) -> "HttpRequest":
        return replace(self, headers={**self.headers, name: value})

    def moved(self, url: str) -> "HttpRequest":
        """The same request at another URL, without secrets if that is on another origin."""
        here = origin_of(self.url)
        if here.shares_secrets_with(origin_of(url)):
            return replace(self, url=url)
        headers = {name: v for name, v in self.headers.items() if name in _PUBLIC_HEADERS}
        return replace(self, url=url, headers=headers, sent_by=self.sent_by or here)


class ContentRange(NamedTuple):
    start: int
    end: int
    """Exclusive."""
    total: int | None


@dataclass(frozen=True)
class Head:
    url: str = field(repr=False)
    """Where the redirects ended. It may hold a signature, but no password."""
    status: int
    headers: Mapping[str, str] = field(repr=False)
    """With names in lower case."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def status_text(self) -> str:
        try:
            return f"HTTP {self.status} {HTTPStatus(self.status).phrase}"
        except ValueError:
            return f"HTTP {self.status}"

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def length(self) -> int | None:
        text = self.headers.get("content-length", "")
        return int(text) if text.isascii() and text.isdigit() else None

    @property
    def is_framed(self) -> bool:
        """The headers say where the body ends, so a truncated one is detected."""
        return self.length is not None or "transfer-encoding" in self.headers

    @property
    def encoding(self) -> str:
        return self.headers.get("content-encoding", "").strip().lower() or "identity"

    @property
    def content_range(self) -> ContentRange | None:
        """The part of the file that the body holds, if the headers agree on one."""
        match = _CONTENT_RANGE.fullmatch(self.headers.get("content-range", ""))
        if self.status != 206 or match is None or self.encoding != "identity":
            return None
        total = None if match[3] == "*" else int(match[3])
        span = ContentRange(int(match[1]), int(match[2]) + 1, total)
        valid = span.start < span.end and (total is None or span.end <= total)
        return span if valid and self.length in (None, span.end - span.start) else None

    @property
    def validator(self) -> tuple[str, str] | None:
        """The header that changes when the file does, and its value."""
        name = next((name for name in ("etag", "last-modified") if name in self.headers), None)
        return (name, self.headers[name].removeprefix("W/")) if name else None

    @property
    def strong_validator(self) -> tuple[str, str] | None:
        """A validator that differs for any other content (RFC 9110, 8.8.1 and 8.8.2.2)."""
        if "etag" in self.headers:
            return None if self.headers["etag"].startswith("W/") else self.validator
        # A file that is served in the second of its last change may change again within it.
        settled = self.headers.get("date") not in (None, self.headers.get("last-modified"))
        return self.validator if settled else None

    def contradicts(self, other: "Head") -> bool:
        mine, theirs = self.validator, other.validator
        return bool(mine and theirs and mine[0] == theirs[0] and mine != theirs)


@dataclass(frozen=True)
class Reply(Head):
    body: bytes = field(repr=False)

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            kind = one_line(self.media_type) or "something"
            raise PinguardError(
                f"{one_line(self.url)} answered {self.status_text} with {kind} that is not JSON"
            ) from None

    def error_body(self) -> object:
        """Its JSON, or None: an error may come from a proxy, as a web page."""
        with suppress(PinguardError):
            return self.json()
        return None


@dataclass(frozen=True)
class Stream(Head):
    chunks: Iterator[bytes] = field(repr=False)


def read_whole(stream: Stream, limit: int) -> Reply:
    chunks = stream.chunks
    if stream.encoding in ("gzip", "x-gzip"):
        chunks = _gunzip(chunks)
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > limit:
            raise LimitError(f"the answer from {one_line(stream.url)} is over {limit:,} bytes")
    return Reply(stream.url, stream.status, stream.headers, bytes(body))


def _gunzip(chunks: Iterable[bytes]) -> Iterator[bytes]:
    inflater = None
    for chunk in chunks:
        while chunk:
            if inflater is None or inflater.eof:
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
            try:
                yield inflater.decompress(chunk, 1 << 20)
            except zlib.error as error:
                raise TransientError(f"the compressed answer is damaged: {error}") from error
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if inflater is not None and not inflater.eof:
        raise TransientError("the compressed answer was cut short")

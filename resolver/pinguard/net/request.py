"""A request, and which of its headers survive a redirect."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pinguard.net.urls import Origin, origin_of

_PUBLIC_HEADERS = {
    "accept",
    "accept-encoding",
    "range",
    "cache-control",
    "if-none-match",
    "if-modified-since",
}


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

"""The parts of a URL that decide who may see a credential."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line

_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return self.host if self.port == _PORTS[self.scheme] else f"{self.host}:{self.port}"

    def shares_secrets_with(self, other: "Origin") -> bool:
        """True for the same origin, and for its upgrade to TLS."""
        upgrade = self == ("http", self.host, 80) and other == ("https", self.host, 443)
        return upgrade or self == other


def is_remote(url: str) -> bool:
    return url[:8].lower().startswith(("http://", "https://"))


def split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    # A common cause is a password with a bare `/` or `#`, which `redact` would miss.
    shown = url if "@" not in url else "****@" + url.rpartition("@")[2]
    raise PinguardError(
        f"{one_line(shown)} is not a valid http or https URL",
        hint="percent-encode special characters in the password" if "@" in url else None,
    )


def origin_of(url: str) -> Origin:
    parts = split(url)
    return Origin(parts.scheme, parts.hostname or "", parts.port or _PORTS[parts.scheme])


def without_secrets(url: str) -> str:
    """Also for a relative URL. A query counts as a secret, since it may be a signature."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def local_path(url: str) -> Path:
    parts = urlsplit(url)
    path = unquote(parts.path, errors="surrogateescape")
    if "\0" in path or (parts.netloc not in ("", "localhost") and os.name != "nt"):
        raise PinguardError(
            f"{one_line(url)} does not name a file on this machine",
            hint="an absolute path takes three slashes: file:///path",
        )
    if parts.netloc not in ("", "localhost"):
        return Path(f"//{parts.netloc}{path}")
    return Path(path[1:] if os.name == "nt" and path[2:3] == ":" else path)

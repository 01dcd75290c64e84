"""Passwords from URLs and from netrc. They live in memory only."""

import os
import posixpath
import threading
from binascii import b2a_base64
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote

from pinguard.net.urls import Origin, origin_of, split


class Login(NamedTuple):
    user: str
    password: str

    def __repr__(self) -> str:
        return "Login(****)"

    @property
    def header(self) -> str:
        pair = f"{self.user}:{self.password}".encode(errors="surrogateescape")
        return f"Basic {b2a_base64(pair, newline=False).decode()}"


class Logins:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: dict[Origin, dict[str, Login]] = {}
        self.warnings: list[str] = []

    def take(self, url: str) -> str:
        """Remember the credentials in `url` for its origin, and return it without them."""
        parts = split(url)
        if "@" not in parts.netloc:
            return url
        if parts.username or parts.password:
            login = Login(unquote(parts.username or ""), unquote(parts.password or ""))
            with self._lock:
                self._known.setdefault(origin_of(url), {})[parts.path] = login
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    def find(self, url: str, *, sent_by: Origin | None = None) -> Login | None:
        """After a redirect from `sent_by`, only a login that names the new host counts."""
        origin, path = origin_of(url), split(url).path
        with self._lock:
            known = dict(self._known.get(origin, {}))
        if known:
            # One host can serve several indexes, each with a token of its own.
            return known[max(known, key=lambda prefix: _closeness(prefix, path))]
        if sent_by is None:
            return self._netrc.get(origin.host) or self._netrc.get("default")
        return self._netrc.get(origin.host) if origin.host != sent_by.host else None

    @cached_property
    def _netrc(self) -> dict[str, Login]:
        named = os.environ.get("NETRC")
        paths = map(os.path.expanduser, [named] if named else ["~/.netrc", "~/_netrc"])
        path = next(filter(os.path.isfile, paths), None)
        if path is None:
            return {}
        import netrc  # Few runs have such a file.

        try:
            hosts = netrc.netrc(path).hosts
        except (netrc.NetrcParseError, OSError, UnicodeError):
            self.warnings.append(f"{path} cannot be read as a netrc file, and is ignored")
            return {}
        return {
            host.lower(): Login(user or account or "", password or "")
            for host, (user, account, password) in hosts.items()
        }


def _closeness(prefix: str, path: str) -> tuple[int, int]:
    return len(posixpath.commonpath([prefix or "/", path or "/"])), -len(prefix)

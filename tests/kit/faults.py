"""The ways in which an index misbehaves, one by one or on a seeded schedule."""

import os
import random
from collections import Counter
from dataclasses import replace
from urllib.parse import unquote

from tests.kit.loopback import Said, Server

LOGIN_PAGE = Said(
    200,
    b'<html><body><h1>Sign in</h1><form><input type="password"></form></body></html>',
    {"Content-Type": "text/html"},
)

ANY_REQUEST = {
    "429": lambda said: Said(429, headers={"Retry-After": "0"}),
    "500": lambda said: Said(500),
    "503": lambda said: Said(503, b"<html>down</html>", {"Content-Type": "text/html"}),
    "login-page": lambda said: LOGIN_PAGE,
    "short-unframed": lambda said: replace(
        said, body=said.body[: len(said.body) // 2], wire="unframed"
    ),
    **{
        wire: lambda said, wire=wire: replace(said, wire=wire)
        for wire in ("drop", "reset", "close", "hang", "stall", "trickle", "slow-headers")
    },
}
RANGES_ONLY = ("200-for-range", "wrong-range", "wrong-total", "short-range", "416", "changed")
KINDS = (*ANY_REQUEST, *RANGES_ONLY, "redirect")


class Faults:
    """Set as `index.fault`. Whether a request fails follows from the seed and from the request.

    It never serves HEAD, as the index itself never serves a suffix range.
    `variants` maps a file's name to the `Served` that replaces it under the `changed` fault.
    """

    def __init__(self, index, seed, *, rate=0.3, kinds=KINDS, variants=None, elsewhere=None):
        self.index, self.seed, self.rate, self.kinds = index, seed, rate, kinds
        self.variants = variants or {}
        self.elsewhere = elsewhere
        self.fired = Counter()
        self._seen = Counter()
        self._read = set()
        self._changed = set()

    def __call__(self, asked, said):
        if asked.method == "HEAD":
            return Said(405)
        name = unquote(asked.path.rpartition("/")[2])
        request = (asked.path, asked.headers.get("range"))
        with self.index.lock:
            self._seen[request] += 1
            chance = random.Random(f"{self.seed} {request} {self._seen[request]}")
            kind = chance.choice(self.kinds) if chance.random() < self.rate else None
            if kind == "changed" and name in self._read and name in self.variants:
                self._changed.add(name)
                self.fired[kind] += 1
            if name in self._changed:
                return self.index.file_answer(asked, self.variants[name])
            broken = self._break(kind, asked, said, name)
            if broken:
                self.fired[kind] += 1
            elif said.status == 206:
                self._read.add(name)
            return broken

    def _break(self, kind, asked, said, name):
        if kind in ANY_REQUEST:
            return ANY_REQUEST[kind](said)
        if kind == "redirect" and self.elsewhere and asked.path.startswith("/files/"):
            return Said(302, headers={"Location": self.elsewhere.origin + asked.path})
        if said.status != 206:
            return None
        content = self.index.files[name].content
        length, size = len(said.body), len(content)
        return {
            "200-for-range": Said(200, content, {"ETag": said.headers.get("ETag", '"none"')}),
            "wrong-range": Said(
                206, content[:length], {"Content-Range": f"bytes 0-{length - 1}/{size}"}
            ),
            "wrong-total": replace(
                said, headers={**said.headers, "Content-Range": said.headers["Content-Range"] + "0"}
            ),
            "short-range": replace(said, body=said.body[: length // 2]),
            "416": Said(416, headers={"Content-Range": f"bytes */{size}"}),
        }.get(kind)


def storage_for(index):
    """Another origin that serves the index's files to anyone, as signed storage does."""

    def answer(asked):
        file = index.files.get(unquote(asked.path.partition("?")[0].rpartition("/")[2]))
        return index.file_answer(asked, file) if file else Said(404)

    return Server(answer)


def first(count, change):
    """A fault that applies `change(said)` to the first `count` requests."""
    remaining = iter(range(count))
    return lambda asked, said: change(said) if next(remaining, None) is not None else None


def hurry(monkeypatch, timeout=5):
    """Retry without waiting, and keep this machine's proxies and passwords out of the way."""
    monkeypatch.setattr("pinguard.net.retry.FIRST_BACKOFF", 0.001)
    monkeypatch.setenv("NETRC", os.devnull)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("PIP_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_TIMEOUT", str(timeout))

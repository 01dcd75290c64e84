"""Open an artifact wherever it lies, and name its content for the cache."""

import hashlib
import json
import os
import secrets
import stat
from pathlib import Path
from typing import TYPE_CHECKING

from pinguard.model.artifact import Artifact
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.client import Client
from pinguard.net.urls import is_remote, local_path, without_secrets
from pinguard.wheels.cache.store import FACT, Cache
from pinguard.wheels.once import Once

if TYPE_CHECKING:  # A warm run opens nothing.
    from pinguard.net.remote import RemoteFile
    from pinguard.wheels.ranges import RangeFile

OPEN_AT_ONCE = 160
"""An open wheel may hold a temporary file, and macOS allows a process 256."""

_SUSPECT = "suspect/"
_TAIL = 16 * 1024


class ArtifactFiles:
    def __init__(self, client: Client, cache: Cache, *, max_age: float, stale_ok: bool) -> None:
        self._client = client
        self._cache = cache
        self._max_age = max_age
        self._stale_ok = stale_ok
        self._remote: Once[Artifact, RemoteFile] = Once(keep=OPEN_AT_ONCE)
        self._identities: Once[Artifact, str] = Once()
        self._invalidated: set[str] = set()

    def close(self) -> None:
        self._remote.clear()
        for prefix in self._invalidated.copy():  # Another thread may have stored more meanwhile.
            self._cache.forget(prefix)

    def open(self, artifact: Artifact) -> "RangeFile":
        from pinguard.elf.source import FileBytes

        if is_remote(artifact.url):
            return self._open_remote(artifact)
        return FileBytes(local_path(artifact.url))

    def is_named(self, artifact: Artifact) -> bool:
        """Its identity is known without asking a server."""
        return bool(artifact.sha256) or not is_remote(artifact.url)

    def identity(self, artifact: Artifact) -> str:
        """Equal only for equal content."""
        if artifact.sha256 and is_remote(artifact.url):
            return artifact.sha256
        return self._identities.get(artifact, lambda: self._identify(artifact))

    def forget(self, artifact: Artifact) -> None:
        self._cache.forget(f"{FACT}{self.identity(artifact)}/")

    def check_hash(self, artifact: Artifact) -> None:
        """Download all of it, if a hash can tell a server's wrong bytes from a misnamed file."""
        if artifact.sha256 and is_remote(artifact.url):
            self._open_remote(artifact).download()

    def invalidate(self, artifact: Artifact) -> None:
        """Drop what was read from it. The next run downloads all of it and checks its hash."""
        self._invalidated.add(f"{FACT}{self.identity(artifact)}/")
        self.forget(artifact)
        self._cache.forget(_identity_key(artifact))
        if artifact.sha256:
            self._cache.put(f"{_SUSPECT}{artifact.sha256}", b"")

    def reopen(self, artifact: Artifact) -> "RemoteFile":
        """A new `RemoteFile`, which shares nothing with earlier reads."""
        from pinguard.net.remote import RemoteFile

        file = RemoteFile(self._client, artifact.url, artifact.size, artifact.sha256)
        if self._cache.entry(mark := f"{_SUSPECT}{artifact.sha256}"):
            file.download()
            self._cache.forget(mark)
        return file

    def _open_remote(self, artifact: Artifact) -> "RemoteFile":
        return self._remote.get(artifact, lambda: self.reopen(artifact))

    def _identify(self, artifact: Artifact) -> str:
        if not is_remote(artifact.url):
            return self._identify_local(local_path(artifact.url), artifact.sha256)
        key = _identity_key(artifact)
        entry = self._cache.entry(key)
        known, url, stamp = json.loads(entry.value) if entry else (None, None, None)
        same_url = url == _digest(artifact.url)
        if entry and same_url and entry.is_fresh(self._max_age):
            return str(known)
        from pinguard.net.remote import Stamp

        try:
            if not (same_url and stamp and Stamp(*stamp).still_holds(self._client, artifact.url)):
                file = self._open_remote(artifact)
                known, stamp = _remote_identity(file, artifact), file.stamp
        except UnreachableError:
            # A link on a cached page has lost its query, which may have been a signature.
            if known and self._stale_ok and (same_url or "?" not in artifact.url):
                return str(known)
            raise
        self._cache.put(key, json.dumps([known, _digest(artifact.url), stamp]).encode())
        return str(known)

    def _identify_local(self, path: Path, sha256: str | None) -> str:
        identity = _local_identity(path)
        if sha256 and not self._cache.holds(key := f"{FACT}{identity}/sha256/{sha256}"):
            digest = hashlib.sha256()
            with path.open("rb") as stream:
                while chunk := stream.read(1 << 20):
                    digest.update(chunk)
            if digest.hexdigest() != sha256:
                found = f"sha256 is {digest.hexdigest()}, not {sha256}"
                raise PinguardError(f"{one_line(str(path))} does not match its hash: {found}")
            self._cache.put(key, b"")
        return identity


def _identity_key(artifact: Artifact) -> str:
    return f"content/{_digest(without_secrets(artifact.url), artifact.size, artifact.uploaded)}"


def _remote_identity(file: "RemoteFile", artifact: Artifact) -> str:
    """With no hash declared, it takes the server's validator and the checksums at the end."""
    tail = file.read(max(file.size - _TAIL, 0), _TAIL)
    if file.digest:
        return file.digest
    if file.validator is None:
        # Nothing would show a change, so the facts expire like an index page.
        return secrets.token_hex(32)
    return _digest(without_secrets(artifact.url), file.size, file.validator, tail)


def _local_identity(path: Path) -> str:
    try:
        status = path.stat()
    except OSError as error:
        raise PinguardError(f"cannot read {one_line(str(path))}: {error.strerror}") from error
    if not stat.S_ISREG(status.st_mode):
        raise PinguardError(f"{one_line(str(path))} is not a file")
    # Reproducible builds fix the mtime, but nothing can set the ctime.
    return _digest(os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()

"""The files that say what a git repository installs, from a shallow fetch.

There is no checkout, so no hook, filter, link or submodule of the repository takes effect.
"""

import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from pinguard.model.clones import CLONES
from pinguard.model.errors import LimitError, PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.urls import without_secrets
from pinguard.wheels.cache.store import Cache

MAX_CLONES = 50
MAX_BYTES = 200 << 20
MAX_FILES = 2000
ANSWER_SECONDS = 10
FETCH_SECONDS = 60

_URL = re.compile(r"(?i)(https?|git|ssh)://[^\s\[\]]+|\w+@\w[\w.-]*:\S+")
_STATIC = re.compile(
    r"(?i)(.*/)?([^/]*(requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)|[^/]+\.(toml|sh)"
    r"|(uv|poetry|pixi)\.lock|setup\.(py|cfg)|[^/]*(env|conda)[^/]*\.ya?ml|\.python-version)"
    r"|[^/]+\.(txt|in)"
)
# The URL may come from a stranger, so no login of the user's is offered to it.
_SETTINGS = ("credential.helper=", "core.askPass=", "http.extraHeader=", "http.cookieFile=")
_ENV = {"GIT_ALLOW_PROTOCOL": "https:http:git", "GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": ""}
_KEPT = ("GIT_CONFIG", "GIT_SSL", "GIT_EXEC_PATH")
"""git's other variables point at the user's own repository, as they do in a pre-commit hook."""


class _SilentError(UnreachableError):
    pass


class Clones:
    def __init__(self, *, offline: bool, max_age: float) -> None:
        self._offline = offline
        self._max_age = max_age
        self._found: dict[tuple[str, str], Path | PinguardError] = {}
        self._silent: dict[str, PinguardError] = {}

    def __call__(self, url: str, ref: str | None) -> Path:
        key = url, ref or "HEAD"
        if key not in self._found:
            try:
                self._found[key] = self._folder(*key)
            except PinguardError as error:
                self._found[key] = error
            except OSError as error:
                self._found[key] = PinguardError(f"git could not be used: {error.strerror}")
        if isinstance(found := self._found[key], PinguardError):
            raise found
        return found

    def _folder(self, url: str, ref: str) -> Path:
        if not _URL.fullmatch(url) or not url.isprintable():
            raise PinguardError("it is not a network address")
        if not re.fullmatch(r"\w[\w./@-]*", ref):
            raise PinguardError("its ref is not known")
        if len(self._found) >= MAX_CLONES:
            raise LimitError(f"a run reads only {MAX_CLONES} repositories")
        public = without_secrets(url)
        files = self._files(url, ref, f"clone/1/{public}@{ref}")
        name = re.sub(r"^\w+(://|@)|(\.git)?/*$", "", public) + ("" if ref == "HEAD" else f"@{ref}")
        parts = re.findall(r"[\w@-][\w@.-]*", name)
        folder = Path(_scratch().name, hashlib.sha256(files).hexdigest()[:16], *parts)
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in json.loads(zlib.decompress(files)).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.encode("latin-1"))
        return folder

    def _files(self, url: str, ref: str, key: str) -> bytes:
        is_commit = bool(re.fullmatch("[0-9a-f]{7,64}", ref))
        with Cache() as stored, tempfile.TemporaryDirectory() as scratch:
            entry = stored.entry(key)
            if entry and (is_commit or self._offline or entry.is_fresh(self._max_age)):
                return entry.value
            if self._offline:
                raise UnreachableError("it is not in the cache, and --offline forbids asking")
            host = urlsplit(url).netloc.rpartition("@")[2]
            if host in self._silent:
                raise self._silent[host]
            git = _Git(Path(scratch), url)
            try:
                git("init", "--bare", "--template=")
                git("ls-remote", "origin", "HEAD", seconds=ANSWER_SECONDS)
            except _SilentError as error:
                raise self._silent.setdefault(host, error) from None
            files = zlib.compress(json.dumps(_fetch(git, ref, is_commit)).encode())
            stored.put(key, files)
            return files


@cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    """Builds name their files until the process ends, which removes it."""
    return tempfile.TemporaryDirectory(prefix=CLONES)


class _Git:
    def __init__(self, folder: Path, url: str) -> None:
        self._folder = folder
        self._deadline = time.monotonic() + FETCH_SECONDS
        own = (f"core.hooksPath={os.devnull}", "gc.auto=0", f"remote.origin.url={url}")
        self._start = ["git", *(word for each in (*_SETTINGS, *own) for word in ("-c", each))]
        env = {k: v for k, v in os.environ.items() if k[:4] != "GIT_" or k.startswith(_KEPT)}
        self._env = env | _ENV | {"GIT_DIR": str(folder / "git")}

    def __call__(self, *arguments: str, feed: str = "", seconds: float | None = None) -> bytes:
        """Its output goes to files, so that the limit of the folder's size covers that too."""
        given, output, errors = (self._folder / name for name in ("in", "out", "errors"))
        given.write_text(feed)
        with given.open() as stdin, output.open("w") as stdout, errors.open("w") as stderr:
            process = subprocess.Popen(
                [*self._start, *arguments],
                env=self._env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            self._wait(process, time.monotonic() + seconds if seconds else self._deadline)
        finally:
            if process.poll() is None and sys.platform != "win32":
                os.killpg(process.pid, signal.SIGKILL)  # With the programs that do the transfer.
            process.kill()
            process.wait()
        if process.returncode:
            said = errors.read_text(errors="replace").strip().partition("\n")[0]
            said = re.sub(r"^fatal: (unable to access '.*?': )?", "", said)
            raise UnreachableError(one_line(f"git {arguments[0]}: {said[:300]}"))
        return output.read_bytes()

    def _wait(self, process: "subprocess.Popen[bytes]", deadline: float) -> None:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
            with suppress(FileNotFoundError):  # git renames its files while it runs.
                if sum(each.stat().st_size for each in self._folder.rglob("*")) > MAX_BYTES:
                    raise LimitError(f"it is larger than {MAX_BYTES >> 20} MB")
            if process.returncode is None and time.monotonic() > deadline:
                raise _SilentError("git got no answer in time")


def _fetch(git: _Git, ref: str, is_commit: bool) -> dict[str, str]:
    """The commit and its trees, then only the static files, where the server can filter."""
    fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
    if is_commit and len(ref) < 40:
        # A server takes no abbreviated name, so all commits are needed to find it.
        git(*fetch, "--filter=tree:0", "origin", "+refs/heads/*:refs/heads/*")
    else:
        git(*fetch, "--filter=blob:none", "--depth=1", "origin", ref)
        ref = "FETCH_HEAD"
    listing = git("ls-tree", "-r", "-z", f"{ref}^{{tree}}").decode(errors="replace")
    entries = re.findall(r"(?:^|\0)100\d+ blob (\w+)\t([^\0]+)", listing)
    blobs = {path: blob for blob, path in entries if _is_static(path)}
    if len(blobs) > MAX_FILES:
        raise LimitError(f"it has more than {MAX_FILES:,} requirement, project and shell files")
    names = "".join(f"{blob}\n" for blob in blobs.values())
    if names:
        git(*fetch, "--filter=blob:none", "--stdin", "origin", feed=names)
    output, files, start = git("cat-file", "--batch=%(objectsize)", feed=names), {}, 0
    for path in blobs:
        body = output.index(b"\n", start) + 1
        end = body + int(output[start:body])
        files[path], start = output[body:end].decode("latin-1"), end + 1
    return files


def _is_static(path: str) -> bool:
    is_plain = all(re.fullmatch(r"\.?\w[\w .+@-]*", part) for part in path.split("/"))
    return is_plain and len(path) < 250 and bool(_STATIC.fullmatch(path))

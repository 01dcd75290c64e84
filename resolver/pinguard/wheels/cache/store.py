"""One sqlite file that many processes share. No failure of it may fail a run."""

import shutil
import sqlite3
import sys
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from pinguard.cache_location import RESULT, cache_location
from pinguard.model.errors import PinguardError

FORMAT = 2
"""In the file's name, so that releases with different formats do not share a file."""
MAX_SIZE = 1 << 30
"""Past this, the older half of the entries goes."""
MAX_ENTRY = 256 << 20
BUSY_TIMEOUT = 5.0

PAGE = "page/"
FACT = "fact/"
REPODATA = "conda-repodata"
"""The folder beside the cache in which py-rattler keeps the indexes of conda's channels."""

_FILES = "cache-v*.sqlite3*"
_SCHEMA = """CREATE TABLE IF NOT EXISTS entries (
    key TEXT PRIMARY KEY, stored REAL NOT NULL, checksum INTEGER NOT NULL, value BLOB NOT NULL)"""

T = TypeVar("T")


class CacheEntry(NamedTuple):
    value: bytes
    stored: float

    def is_fresh(self, max_age: float) -> bool:
        is_fresh = 0 <= time.time() - self.stored < max_age
        sys.audit("pinguard.expires", self.stored + max_age if is_fresh else 0)
        return is_fresh


@dataclass(frozen=True)
class CacheInfo:
    path: Path
    size: int
    pages: int
    wheels: int


class Cache:
    """It keeps sqlite's rollback journal: WAL works neither read-only nor on network disks."""

    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or cache_folder()) / f"cache-v{FORMAT}.sqlite3"
        self.trouble: str | None = None
        """Why something could not be kept."""
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._readable = self._writable = True
        self._renewed = self._grown = False
        self._queued: deque[tuple[str, bytes]] = deque()

    def __enter__(self) -> "Cache":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.flush()
        if self._grown:
            self._run(_trim, writes=True)
        with self._lock:
            self._readable = False
            self._disconnect()

    def get(self, key: str) -> bytes | None:
        entry = self.entry(key)
        return entry.value if entry else None

    def holds(self, key: str) -> bool:
        query = "SELECT 1 FROM entries WHERE key = ?"
        return bool(self._run(lambda db: db.execute(query, (_storable(key),)).fetchone()))

    def entry(self, key: str) -> CacheEntry | None:
        query = "SELECT value, stored, checksum FROM entries WHERE key = ?"
        match self._run(lambda db: db.execute(query, (_storable(key),)).fetchone()):
            case (bytes(value), float(stored), checksum) if checksum == _checksum(key, value):
                return CacheEntry(value, stored)
        return None

    def put(self, key: str, value: bytes) -> None:
        self._insert([(key, value)])

    def queue(self, key: str, value: bytes) -> None:
        """It is written by the next `flush`. A transaction costs far more than a small entry."""
        self._queued.append((key, value))

    def flush(self) -> None:
        with self._lock:
            entries = [self._queued.popleft() for _ in range(len(self._queued))]
        self._insert(entries)

    def _insert(self, entries: Sequence[tuple[str, bytes]]) -> None:
        small = ((key, value) for key, value in entries if len(value) <= MAX_ENTRY)
        if rows := [(_storable(k), time.time(), _checksum(k, value), value) for k, value in small]:
            self._grown = True
            self._write("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)

    def forget(self, prefix: str) -> None:
        self.flush()
        self._write("DELETE FROM entries WHERE key >= ? AND key < ?", [_bounds(prefix)])

    def count(self, prefix: str) -> int:
        """How many names follow `prefix`, each up to its next slash."""
        query = "SELECT key FROM entries WHERE key >= ? AND key < ?"
        rows = self._run(lambda db: db.execute(query, _bounds(prefix)).fetchall()) or []
        return len({str(key)[len(prefix) :].partition("/")[0] for (key,) in rows})

    def _write(self, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
        def write(db: sqlite3.Connection) -> None:
            with db:
                db.execute("BEGIN IMMEDIATE")
                db.executemany(statement, rows)

        self._run(write, writes=True)

    def _run(self, work: Callable[[sqlite3.Connection], T], *, writes: bool = False) -> T | None:
        with self._lock:
            while self._readable and (self._writable or not writes):
                try:
                    self._connection = self._connection or _connect(self.path)
                    return work(self._connection)
                except (sqlite3.Error, OSError, UnicodeError, MemoryError) as error:
                    self._recover(error, writes)
            return None

    def _recover(self, error: Exception, writes: bool) -> None:
        """Start a damaged file anew, once; otherwise give up on writing, or on everything."""
        if not self._renewed and _is_damage(error, self.path):
            self._renewed = True
            self._disconnect()
            for path in (self.path, self.path.with_name(f"{self.path.name}-journal")):
                with suppress(OSError):
                    path.unlink()
            return
        sys.audit("pinguard.expires", 0)  # A lock or a full disk may be gone by the next run.
        self.trouble = (error.strerror if isinstance(error, OSError) else None) or str(error)
        self._writable = False
        self._readable = writes

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def cache_folder() -> Path:
    return Path(cache_location())


def cache_info() -> CacheInfo:
    folder = cache_folder()
    size = 0
    for path in (*folder.glob(_FILES), *folder.glob(f"{REPODATA}/**/*")):
        with suppress(OSError):
            size += path.stat().st_size
    if not size:
        return CacheInfo(folder, 0, 0, 0)
    with Cache(folder) as cache:
        return CacheInfo(folder, size, cache.count(PAGE), cache.count(FACT))


def clear_cache() -> CacheInfo:
    """Remove the cache's own files and no others, and tell what they held."""
    info = cache_info()
    shutil.rmtree(info.path / REPODATA, ignore_errors=True)
    for path in (*info.path.glob(_FILES), *info.path.glob(RESULT.format("*"))):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise PinguardError(f"cannot remove {path}: {error.strerror}") from error
    return info


def _connect(path: Path) -> sqlite3.Connection:
    if not path.is_absolute():
        raise OSError("there is no home folder")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    db = sqlite3.connect(path, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
    db.text_factory = partial(str, errors="replace")  # Damage can turn a value into text.
    try:
        # A kill is safe without fsync. After a power cut, the checksums catch what was lost.
        db.execute("PRAGMA synchronous = OFF")
        db.execute("PRAGMA page_size = 16384")
        db.execute(_SCHEMA)
    except sqlite3.Error:
        db.close()
        raise
    return db


def _trim(db: sqlite3.Connection) -> None:
    used, free, page = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    if (used - free) * page > MAX_SIZE:
        db.execute(
            "DELETE FROM entries WHERE key IN (SELECT key FROM entries ORDER BY stored"
            " LIMIT (SELECT (count(*) + 1) / 2 FROM entries))"
        )


def _is_damage(error: Exception, path: Path) -> bool:
    if not isinstance(error, sqlite3.OperationalError):
        return not isinstance(error, OSError)
    # A lock, a full disk and a foreign schema share this class, and Python 3.10 has no error codes.
    # So look again: the file is damaged if its header can be read, but not as our table.
    with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=0)) as db:
        db.execute("BEGIN")
        db.execute("PRAGMA schema_version").fetchall()
        with suppress(sqlite3.Error):
            columns = db.execute("SELECT * FROM entries LIMIT 0").description
            return [column[0] for column in columns] != ["key", "stored", "checksum", "value"]
        return True
    return False


def _storable(key: str) -> str:
    return key.encode(errors="backslashreplace").decode()


def _bounds(prefix: str) -> tuple[str, str]:
    return _storable(prefix), _storable(prefix) + "\U0010ffff"


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(_storable(key).encode()))

import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from pinguard.wheels.cache.store import FACT, PAGE, Cache, cache_info, clear_cache
from tests.kit.packed import with_field

WRITER = """
import itertools, sys
from pinguard.wheels.cache.store import Cache
with Cache() as cache:
    for n in itertools.islice(itertools.count(), int(sys.argv[2])):
        for key in (f"{sys.argv[1]}/{n}", f"shared/{n}"):
            cache.put(key, key.encode() * 3000)
            assert cache.get(key) == key.encode() * 3000, cache.trouble
        print(n, flush=True)
"""


def writer(name, count):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, name, str(count)], stdout=subprocess.PIPE
    )


def filled(**entries):
    with Cache() as cache:
        for key, value in entries.items():
            cache.put(key, value)
    return cache.path


def test_queued_entries_are_kept_unless_they_were_forgotten():
    with Cache() as cache:
        cache.queue("old/a", b"1")
        cache.forget("old/")
        cache.queue("new/a", b"2")
    with Cache() as cache:
        assert (cache.get("old/a"), cache.get("new/a")) == (None, b"2")


def test_eight_processes_share_one_cache():
    writers = [writer(str(n), 20) for n in range(8)]
    for process in writers:
        process.communicate()
    assert [process.returncode for process in writers] == [0] * 8
    with Cache() as cache:
        assert all(cache.get(f"{name}/{n}") for name in range(8) for n in range(20))


def test_a_killed_writer_loses_nothing_that_it_had_stored():
    for run in range(4):
        with writer(str(run), 10**9) as process:
            stored = [int(process.stdout.readline()) for _ in range(3 + run)]
            process.kill()
        with Cache() as cache:
            assert all(cache.get(f"{run}/{n}") for n in stored)
            assert cache.trouble is None


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_file_gives_the_right_value_or_none_and_is_started_anew(seed):
    entries = {f"key{n}": bytes([n]) * 2000 for n in range(30)}
    path = filled(**entries)
    chance, data = random.Random(seed), bytearray(path.read_bytes())
    for _ in range(chance.choice([1, 10, 1000])):
        page = chance.randrange(0, len(data), 16384)
        data[page + chance.randrange(chance.choice([120, 16384]))] = chance.randrange(256)
    path.write_bytes(data[: chance.choice([None, None, None, 5000])])
    with Cache() as cache:
        assert all(cache.get(key) in (None, value) for key, value in entries.items())
        cache.put("new", b"value")
        assert cache.get("new") == b"value"


def test_a_file_with_another_table_is_started_anew():
    with closing(sqlite3.connect(filled(a=b"1"))) as db:
        db.executescript("DROP TABLE entries; CREATE TABLE entries (other)")
    filled(b=b"2")
    with Cache() as cache:
        assert cache.get("b") == b"2"


@pytest.mark.parametrize(
    ("pragma", "cause"), [("query_only = ON", "readonly"), ("max_page_count = 1", "full")]
)
def test_a_cache_that_takes_no_more_still_gives_what_it_has(monkeypatch, pragma, cause):
    def connect(*args, real=sqlite3.connect, **options):
        db = real(*args, **options)
        db.execute(f"PRAGMA {pragma}")
        return db

    filled(old=b"kept")
    monkeypatch.setattr(sqlite3, "connect", connect)
    with Cache() as cache:
        cache.put("new", bytes(1 << 20))
        assert (cache.get("new"), cache.get("old")) == (None, b"kept")
        assert cause in cache.trouble


def test_a_file_in_a_format_that_sqlite_does_not_know_is_started_anew():
    path = filled(a=b"1")
    path.write_bytes(with_field(path.read_bytes(), 44, ">I", 99))  # The schema format number.
    filled(b=b"2")
    with Cache() as cache:
        assert cache.get("b") == b"2"


def test_a_locked_file_is_not_taken_for_a_damaged_one(monkeypatch):
    monkeypatch.setattr("pinguard.wheels.cache.store.BUSY_TIMEOUT", 0.01)
    with closing(sqlite3.connect(filled(a=b"1"))) as db, Cache() as cache:
        db.execute("BEGIN EXCLUSIVE")
        assert cache.get("a") is None
    with Cache() as cache:
        assert cache.get("a") == b"1"


def test_a_cache_that_cannot_exist_is_merely_empty(tmp_path):
    (tmp_path / "file").touch()
    with Cache(tmp_path / "file" / "cache") as cache:
        cache.put("a", b"1")
        assert cache.get("a") is None
        assert cache.trouble


def test_without_a_home_nothing_is_written_to_the_working_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("PINGUARD_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    with Cache() as cache:
        cache.put("a", b"1")
    assert "no home" in cache.trouble
    assert not list(tmp_path.iterdir())


def test_past_its_size_the_older_half_goes(monkeypatch):
    monkeypatch.setattr("pinguard.wheels.cache.store.MAX_SIZE", 100_000)
    filled(older=bytes(80_000), newer=bytes(80_000))
    with Cache() as cache:
        assert (cache.get("older"), cache.get("newer")) == (None, bytes(80_000))


def test_another_format_is_left_alone_and_clear_removes_only_caches():
    folder = filled(**{f"{PAGE}a": b"", f"{FACT}w/1": b"", f"{FACT}w/2": b""}).parent
    (folder / "cache-v99.sqlite3").write_text("from a later release")
    (folder / "notes.txt").write_text("the user's")
    assert (cache_info().pages, cache_info().wheels) == (1, 1)
    assert (folder / "cache-v99.sqlite3").read_text() == "from a later release"
    assert clear_cache().size > 0
    assert cache_info().size == 0
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]

"""Against an index that misbehaves, a run is right or it stops with the cause."""

import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from pinguard.model.build import Indexes
from pinguard.model.errors import PinguardError
from pinguard.wheels.metadata import InvalidMetadataError
from pinguard.wheels.repository import Repository
from tests.kit.faults import KINDS, Faults, hurry, storage_for
from tests.kit.index import Index, Served
from tests.kit.native import shared_object, wheel

LIBRARY = "demo/libdemo.so"
NEEDS = {"2.0": "libcudart.so.13", "1.0": "libcudart.so.12"}
CAUSE = re.compile(
    "HTTP [45]|login page|timed out|connection|cut short|changed|does not match its hash"
    "|cannot be parsed"
)


@pytest.fixture(autouse=True)
def _hurried(_isolated, monkeypatch):
    hurry(monkeypatch, timeout=0.2)
    monkeypatch.setenv("PIP_RETRIES", "3")


def build(folder, version, needs, seed):
    files = {
        LIBRARY: shared_object(needs=(needs,)),
        "demo/data": random.Random(seed).randbytes(150_000),
    }
    return wheel(folder, "demo", version, files)


@contextmanager
def misbehaving(folder, seed):
    """Each seed has its own kind of index and its own wheels. A changed wheel swaps its verdict."""
    chance = random.Random(seed)
    options = {name: chance.random() < 0.7 for name in ("hashes", "ranges")}
    options |= {name: chance.random() < 0.4 for name in ("html", "metadata", "compress")}
    paths = [build(folder / str(seed), v, needs, seed) for v, needs in NEEDS.items()]
    swapped = zip(NEEDS, reversed(NEEDS.values()), strict=True)
    others = [build(folder / f"{seed}-changed", v, needs, seed) for v, needs in swapped]
    with (
        Index(*paths, login=f"user{seed}:secret", **options) as index,
        Index(unknown=403) as extra,
        storage_for(index) as storage,
    ):
        variants = {path.name: Served(path.name, path.read_bytes()) for path in others}
        index.fault = Faults(index, seed, variants=variants, elsewhere=storage)
        yield index, Indexes(index.url.replace("//", f"//{index.login}@"), (extra.url,))
    assert not any("authorization" in a.headers for a in storage.requests + extra.requests)


def outcome(run):
    try:
        return run()
    except PinguardError as error:
        failure = error
    assert not isinstance(failure, InvalidMetadataError), "a sound release would be skipped"
    assert CAUSE.search(failure.message), failure.message
    assert "secret" not in failure.message
    return None


def once_healed(run):
    """A loaded machine can miss the short timeout without any fault."""
    return next(filter(None, (outcome(run) for _ in range(5))))


def needs_read(indexes):
    with Repository() as repository:
        releases = repository.releases("demo", indexes)
        found = repository.distributions(files[0] for files in releases.values())
    return {str(each.version): each.libraries[LIBRARY].needed[0] for each in found}


def test_300_runs_on_one_cache_read_the_truth_or_stop_and_poison_nothing(tmp_path):
    def run(seed):
        with misbehaving(tmp_path, seed) as (index, indexes):
            found = outcome(lambda: needs_read(indexes))
            assert found in (None, NEEDS), seed
            faults, index.fault = index.fault, None
            assert once_healed(lambda: needs_read(indexes)) == NEEDS, seed
        return faults.fired + Counter(["right" if found else "stopped"])

    with ThreadPoolExecutor(8) as pool:
        total = sum(pool.map(run, range(300)), Counter())
    assert set(total) == {*KINDS, "right", "stopped"}
    assert total["right"] > total["stopped"]

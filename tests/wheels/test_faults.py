"""Against an index that misbehaves, a run is right or it stops with the cause."""

import os
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from pinguard.api.check import check
from pinguard.api.options import Options
from pinguard.api.pin import pin
from pinguard.cli.main import main
from pinguard.model.build import Indexes
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Verdict
from pinguard.wheels.metadata import InvalidMetadataError
from pinguard.wheels.repository import Repository
from tests.kit.faults import KINDS, Faults, hurry, storage_for
from tests.kit.index import Index, Served
from tests.kit.native import shared_object, wheel

RUNS = int(os.environ.get("PINGUARD_FAULT_RUNS", 100))
"""For each of the three tests."""
IMAGE = "nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04"
LIBRARY = "demo/libdemo.so"
NEEDS = {"1.1": "libcudart.so.13", "1.0": "libcudart.so.12"}
CAUSE = re.compile(
    "HTTP [45]|login page|timed out|connection|cut short|changed|does not match its hash"
    "|cannot be parsed"
)


@pytest.fixture(autouse=True)
def _hurried(_isolated, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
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


def needs_read(indexes, seed):
    with Repository() as repository:
        releases = repository.releases("demo", indexes)
        found = repository.distributions(files[0] for files in releases.values())
    return {str(each.version): each.libraries[LIBRARY].needed[0] for each in found}


def hold_to_the_truth(folder, seeds, run, truth):
    """All runs share one cache. Each is repeated once its index is sound, to show poison."""

    def one(seed):
        with misbehaving(folder, seed) as (index, indexes):
            found = outcome(lambda: run(indexes, seed))
            assert found in (None, truth), seed
            faults, index.fault = index.fault, None
            assert once_healed(lambda: run(indexes, seed)) == truth, seed
        return faults.fired + Counter(["right" if found else "stopped"])

    with ThreadPoolExecutor(8) as pool:
        total = sum(pool.map(one, seeds), Counter())
    assert len(total.keys() & set(KINDS)) >= len(KINDS) - 3  # The rarest may not come up.
    assert total["right"] > total["stopped"] > 0


def options_for(indexes):
    return Options(
        image=IMAGE, index_url=indexes.index_url, extra_index_urls=indexes.extra_index_urls
    )


@pytest.mark.parametrize(
    ("kind", "code", "said"),
    [
        *((status, 2, f"HTTP {status}") for status in ("429", "500", "503")),
        *((wire, 2, "timed out") for wire in ("hang", "stall", "trickle", "slow-headers")),
        *((wire, 2, "connection broke") for wire in ("drop", "reset", "close")),
        ("login-page", 2, "login page"),
        ("short-unframed", 2, "cut short"),
        ("changed", 2, "changed"),
        *((kind, 1, "demo!=1.1") for kind in ("200-for-range", "wrong-range", "wrong-total")),
        *((kind, 1, "demo!=1.1") for kind in ("416", "redirect")),
    ],
)
def test_the_command_outlasts_a_lasting_fault_or_names_it(
    tmp_path, monkeypatch, capsys, kind, code, said
):
    monkeypatch.setenv("PIP_RETRIES", "0")
    monkeypatch.setenv("PIP_TIMEOUT", "0.1" if said == "timed out" else "60")
    paths = [build(tmp_path, version, needs, 0) for version, needs in NEEDS.items()]
    other = build(tmp_path / "changed", "1.1", NEEDS["1.0"], 0)
    variants = {other.name: Served(other.name, other.read_bytes())}
    with Index(*paths) as index, storage_for(index) as storage:
        faults = Faults(index, 0, rate=1, kinds=[kind], variants=variants, elsewhere=storage)
        index.fault = lambda asked, answer: "/files/" in asked.path and faults(asked, answer)
        assert main(["check", "demo", "--image", IMAGE, "--index-url", index.url]) == code
    assert said in "".join(capsys.readouterr())
    assert faults.fired[kind] or said == "timed out"


def test_wheels_are_read_right_or_not_at_all(tmp_path):
    hold_to_the_truth(tmp_path, range(RUNS), needs_read, NEEDS)


def test_check_gives_the_right_verdict_or_none(tmp_path):
    def verdicts(indexes, seed):
        (target,) = check("demo", options_for(indexes)).targets
        no_fix = any(CAUSE.search(note) for note in target.notes)
        assert list(map(str, target.constraints)) == ([] if no_fix else ["demo!=1.1"]), seed
        return [(str(package.version), package.verdict) for package in target.packages]

    hold_to_the_truth(tmp_path, range(RUNS, 2 * RUNS), verdicts, [("1.1", Verdict.FAIL)])


def test_pin_never_lifts_a_pin_that_is_still_needed(tmp_path):
    def pinned(indexes, seed):
        output = tmp_path / f"{seed}.txt"
        output.write_text("# pinguard: it needs CUDA 13\ndemo!=1.1\n")
        try:
            (target,) = pin("demo", options_for(indexes), output=output).targets
        finally:
            assert [line for line in output.read_text().splitlines() if line[:1].isalpha()] == [
                "demo!=1.1"
            ], seed
        return [(str(package.version), package.verdict) for package in target.packages]

    hold_to_the_truth(tmp_path, range(2 * RUNS, 3 * RUNS), pinned, [("1.0", Verdict.OK)])

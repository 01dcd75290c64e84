"""The examples of the pages on indexes and trust, and the claims that no other test holds."""

import random
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from pinguard.cli.main import main
from tests.kit.faults import hurry
from tests.kit.files import write
from tests.kit.harnesses import HARNESSES
from tests.kit.images import gzipped, tar_of
from tests.kit.index import Index
from tests.kit.manual import CHECKOUT, examples, read, steps
from tests.kit.world import SLIM

PKG_INFO = {"engine-1.0/PKG-INFO": "Metadata-Version: 2.2\nName: engine\nVersion: 1.0\n"}


@pytest.fixture(autouse=True)
def _hurried(_isolated, monkeypatch):
    hurry(monkeypatch)


def run(example, index):
    local = example.replace("https://", "http://").replace("example.org", f"127.0.0.1:{index.port}")
    return main(shlex.split(local)[1:])


def test_the_password_in_the_url_opens_a_private_index(world):
    with Index(world.add("engine"), login="ci:s3/cret") as index:
        assert run(examples("use-an-index.md", "sh")[0], index) == 0


def test_netrc_opens_it_too_and_then_it_is_checked_offline(world, monkeypatch):
    (netrc,) = examples("use-an-index.md", "netrc")
    _, offline = examples("use-an-index.md", "sh")
    with Index(world.add("engine"), login="ci:s3/cret") as index:
        assert run(offline.replace("--offline", ""), index) == 2
        monkeypatch.setenv(
            "NETRC", str(write({"netrc": netrc.replace("example.org", "127.0.0.1")}))
        )
        assert run(offline, index) == 2
        assert run(offline.replace("--offline", ""), index) == 0
        index.requests.clear()
        assert (run(offline, index), index.requests) == (0, [])


@pytest.mark.parametrize("size", [0, 900_000])
def test_an_sdist_of_up_to_a_megabyte_is_held_to_its_hash(world, capsys, size):
    files = PKG_INFO | {"engine-1.0/data": random.Random(0).randbytes(size)}
    with Index(write({"engine-1.0.tar.gz": gzipped(tar_of(files))})) as index:
        index.files["engine-1.0.tar.gz"].sha256 = "0" * 64
        assert main(["check", "engine", "--image", SLIM, "--index-url", index.url]) == 2
    assert "does not match its hash" in capsys.readouterr().err


def test_nothing_of_a_build_or_a_package_is_run(world):
    trap = f"open({str(Path('ran').absolute())!r}, 'w')"
    files = {"engine-1.0/setup.py": trap, "engine-1.0/PKG-INFO": "Name: engine\nVersion: 1.0\n"}
    write({"engine-1.0.tar.gz": gzipped(tar_of(files))}, world.wheels)
    world.add("pure", files={"pure/__init__.py": trap, "pure.pth": f"import os; {trap}"})
    steps = "COPY . .\nRUN touch ran && python setup.py && pip install . engine pure $(touch ran)"
    write({"Dockerfile": f"FROM {SLIM}\n{steps}\n", "setup.py": trap})
    report = world.check("Dockerfile", image=None, imports=["pure"])
    assert {package.name for package in report.packages} >= {"engine", "pure"}
    assert not Path("ran").exists()


def test_the_replay_runs_the_corpus(tmp_path):
    [(line, _)] = steps(examples("contributing.md", "console")[0])
    script, *arguments = shlex.split(line)
    command = [sys.executable, CHECKOUT / script, *arguments]
    write({"corpus/fatbin/input": b"CCOB"}, tmp_path)
    assert "fatbin: 10 inputs" in subprocess.check_output(command, cwd=tmp_path, text=True)


def test_every_harness_is_named():
    page = read("contributing.md#fuzzing")
    assert [name for name in HARNESSES if f"`{name}`" not in page] == []

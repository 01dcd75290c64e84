"""A file that contradicts its name or its hash is reported, and nothing of it is stored."""

import hashlib
import random

import pytest

import pinguard
from pinguard import Options, PinguardError
from pinguard.wheels import reader, repository
from tests.kit.index import Index
from tests.kit.native import wheel
from tests.kit.world import CUDA_12, module


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """Too large to be fetched whole, which would check their hashes."""
    monkeypatch.chdir(tmp_path)
    data = {"demo/data": random.Random(0).randbytes(200_000)}
    return [
        wheel(tmp_path, "demo", version, {"demo/core.so": module("core", needs), **data})
        for version, needs in (("1.0", "libcudart.so.12"), ("1.1", "libcudart.so.13"))
    ]


def mix_up(index, good, broken):
    def fault(asked, said):
        if asked.path.endswith(broken.name):
            return index.file_answer(asked, index.files[good.name])
        return None

    index.fault = fault


def check(index):
    return pinguard.check("demo", Options(image=CUDA_12, index_url=index.url, max_age=0))


@pytest.mark.parametrize("metadata", [False, True])
def test_another_releases_bytes_stop_the_run_and_leave_no_trace(wheels, metadata):
    with Index(*wheels, html=True, metadata=metadata) as index:
        mix_up(index, *wheels)
        with pytest.raises(PinguardError, match=r"demo-1\.1.* does not match its hash"):
            check(index)
        index.fault = None
        assert check(index).failed


def test_with_no_hash_the_file_is_passed_over_aloud(wheels):
    with Index(*wheels, html=True, hashes=False) as index:
        mix_up(index, *wheels)
        [warning] = check(index).targets[0].warnings
        assert warning.startswith(f"{wheels[1].name} holds the metadata of demo 1.0")
        index.fault = None
        assert check(index).failed


def test_what_an_older_release_stored_of_such_a_file_is_dropped(wheels, monkeypatch):
    with Index(*wheels, html=True) as index:
        with monkeypatch.context() as older:
            older.setattr(reader, "contradiction", lambda *_: None)
            older.setattr(repository, "contradiction", lambda *_: None)
            mix_up(index, *wheels)
            assert not check(index).failed
        index.fault = None
        assert check(index).failed


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "demo @ URL#sha256=HASH"),
        ("requirements.txt", "./FILE --hash=sha256:HASH"),
        (
            "pylock.toml",
            'lock-version = "1.0"\n[[packages]]\nname = "demo"\n'
            'archive = {path = "FILE", hashes = {sha256 = "HASH"}}',
        ),
    ],
)
def test_a_local_files_declared_hash_is_checked(wheels, tmp_path, name, text):
    good, other = (hashlib.sha256(path.read_bytes()).hexdigest() for path in wheels)
    text = text.replace("URL", wheels[0].as_uri()).replace("FILE", wheels[0].name)
    (tmp_path / name).write_text(text.replace("HASH", good))
    assert pinguard.check(name, Options(image=CUDA_12)).clean
    (tmp_path / name).write_text(text.replace("HASH", other))
    with pytest.raises(PinguardError, match=f"sha256 is {good}, not {other}"):
        pinguard.check(name, Options(image=CUDA_12))

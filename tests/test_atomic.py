"""Several files are replaced together or not at all."""

import os
import stat
from pathlib import Path

import pytest

import pinguard
from pinguard import PinguardError
from pinguard.api.init import init
from pinguard.atomic import FileChange, write_together
from tests.kit.world import CUDA_12, World

DOCKERFILE = f"FROM {CUDA_12}\nRUN pip install demo\n"


@pytest.fixture
def changes(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    (tmp_path / "b").write_bytes(b"old")
    new = FileChange(tmp_path / "folder/deep/new", None, b"new")
    return [new, *(FileChange(tmp_path / name, b"old", b"new") for name in "ab")]


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    Path("Dockerfile").write_text(DOCKERFILE)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_a_file_that_changed_since_it_was_read_stops_all(changes, tmp_path):
    (tmp_path / "b").write_bytes(b"mine")
    with pytest.raises(PinguardError, match="b has changed since it was read"):
        write_together(changes)
    assert contents(tmp_path) == {"a": b"old", "b": b"mine"}


@pytest.mark.parametrize("stop", [OSError("it is a mount point"), KeyboardInterrupt()])
def test_a_last_rename_that_fails_undoes_the_others(changes, tmp_path, monkeypatch, stop):
    def replace(draft, path):
        if path.name == "b":
            raise stop
        os.replace(draft, path)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises((PinguardError, KeyboardInterrupt)):
        write_together(changes)
    assert contents(tmp_path) == {"a": b"old", "b": b"old"}


def test_owner_and_mode_stay_and_a_new_file_is_the_folders_owners(changes, tmp_path):
    # Only root can give a file away.
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path in tmp_path, tmp_path / "a":
        os.chown(path, *owner)
    (tmp_path / "a").chmod(0o640)
    write_together(changes)
    for name in "a", "folder", "folder/deep/new":
        assert ((tmp_path / name).stat().st_uid, (tmp_path / name).stat().st_gid) == owner
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o640


def test_pin_refuses_a_read_only_file(tmp_path):
    world = World(tmp_path)
    world.native("demo", "1.0")
    world.native("demo", "1.1", "libcublas.so.13")
    world.output.write_text("six<2\n")
    world.output.chmod(0o444)
    with pytest.raises(PinguardError, match=r"pins\.txt: it is read-only"):
        pinguard.pin("demo", world.options(), output=world.output)
    assert world.output.read_text() == "six<2\n"


def test_an_init_that_cannot_write_the_dockerfile_leaves_nothing(project):
    Path("Dockerfile").chmod(0o444)
    with pytest.raises(PinguardError, match="Dockerfile: it is read-only"):
        init()
    assert contents(Path()) == {"Dockerfile": DOCKERFILE.encode()}


def test_the_images_user_can_read_a_new_constraint_file_under_any_umask(project):
    usual = os.umask(0o077)
    try:
        init()
    finally:
        os.umask(usual)
    paths = [Path("constraints"), *Path("constraints").iterdir(), Path("pinguard.toml")]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o755, 0o644, 0o600]

"""The bundle, run by Pythons that have nothing of pinguard installed."""

import json
import os
import subprocess
import sys
import venv
import zipfile

import pytest

from pinguard.api.bundle import CARRIED, bundle
from pinguard.cli import bootstrap
from tests.kit.native import shared_object, wheel


@pytest.fixture(scope="module")
def pyz(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "pinguard.pyz"
    bundle(path)
    return path


class Environment:
    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "venv", symlinks=True)
        self.python = folder / "venv" / "bin" / "python"
        (self.site,) = folder.glob("venv/lib/*/site-packages")

    def install(self, name, files):
        with zipfile.ZipFile(wheel(self.folder / "wheels", name, "1.0", files)) as archive:
            archive.extractall(self.site)

    def run(self, *arguments):
        env = {"PATH": os.defpath, "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        command = [self.python, *arguments]
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)


def test_it_finds_what_will_not_load_imports_nothing_and_leaves_nothing(pyz, environment):
    environment.install(
        "broken",
        {
            "broken/__init__.py": "open('imported', 'w')",
            "broken/core.so": shared_object(needs=("libabsent.so.1",), module="core"),
        },
    )
    environment.install("sound", {"sound.so": shared_object(needs=("libc.so.6",), module="sound")})
    before = sorted(environment.folder.rglob("*"))
    done = environment.run(pyz, "check", "--format", "json")
    assert (done.returncode, done.stderr) == (1, "")
    (target,) = json.loads(done.stdout)["targets"]
    assert {p["name"]: p["verdict"] for p in target["packages"]} == {
        "broken": "fail",
        "sound": "ok",
    }
    assert target["findings"][0]["missing"] == ["libabsent.so.1"]
    assert sorted(environment.folder.rglob("*")) == before


def test_the_images_own_copies_of_its_libraries_do_not_matter(pyz, environment):
    for name in CARRIED.values():
        environment.install(name, {f"{name}/__init__.py": "", f"{name}/version.py": "1 / 0"})
    (environment.site / "early.pth").write_text(f"import {', '.join(CARRIED.values())}\n")
    done = environment.run(pyz, "check")
    assert (done.returncode, done.stderr) == (0, "")
    assert f"interpreter: {environment.python}" in done.stdout
    assert done.stdout.endswith("4 ok.\n")
    assert set(bootstrap.CARRIED) == set(CARRIED.values())


def test_finding_no_packages_is_an_error(pyz, environment):
    done = environment.run(pyz, "check")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: ")
    assert "no packages" in done.stderr.lower()


def test_info_runs_and_a_project_is_sent_to_the_full_install(pyz, environment):
    done = environment.run(pyz, "info", "--format", "json", "--gpu", "H100")
    (target,) = json.loads(done.stdout)["targets"]
    assert target["python"] == "{}.{}".format(*sys.version_info)
    refused = environment.run(pyz, "check", "Dockerfile")
    assert refused.returncode == 2
    assert "install pinguard itself" in refused.stderr


def test_an_old_python_is_told_what_to_do(pyz, environment):
    pretend = "sys.version_info = (3, 8); runpy.run_path(sys.argv[1], None, '__main__')"
    done = environment.run("-c", f"import runpy, sys; {pretend}", pyz)
    assert done.returncode == 2
    assert f"--python {environment.python}" in done.stderr


def test_it_is_reproducible_pure_python_and_carries_the_licences(pyz, tmp_path):
    assert bundle(tmp_path / "again.pyz") == pyz.stat().st_size
    assert (tmp_path / "again.pyz").read_bytes() == pyz.read_bytes()
    with zipfile.ZipFile(pyz) as archive:
        names = archive.namelist()
        assert {entry.date_time for entry in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}
    assert not [name for name in names if name.endswith((".so", ".pyd", ".pyc"))]
    licensed = {
        name.split("/")[1].rpartition("-")[0] for name in names if name.startswith("licenses/")
    }
    assert licensed == set(CARRIED)

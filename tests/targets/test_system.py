import json
import os
import platform
import subprocess
import sys
import venv
from importlib import metadata

import pytest
from packaging.utils import canonicalize_name

from pinguard.model.errors import PinguardError
from pinguard.targets.system import read_system
from tests.kit.roots import installed, write_root

MINOR = f"{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture(autouse=True)
def _nothing_active(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONNOUSERSITE", "PYTHONUSERBASE"):
        monkeypatch.delenv(name, raising=False)


def make_venv(folder, **options):
    venv.create(folder, **{"symlinks": True, **options})
    return folder


def test_the_running_python_is_read_as_it_sees_itself():
    target = read_system(python=sys.executable)
    assert str(target.python.version) == platform.python_version()
    assert (target.libc.family, str(target.libc.version)) == platform.libc_ver()
    assert target.arch == platform.machine()
    found = {each.name: str(each.version) for each in target.files.installed(target.python)}
    seen = metadata.distributions(path=list(target.python.site_packages))
    assert found == {canonicalize_name(each.name): each.version for each in reversed(list(seen))}
    assert "pytest" in found


@pytest.mark.parametrize("symlinks", [True, False])
def test_the_import_path_is_the_one_that_python_builds(tmp_path, monkeypatch, symlinks):
    home = make_venv(tmp_path / "venv", system_site_packages=True, symlinks=symlinks)
    site = f"lib/python{MINOR}/site-packages"
    for folder in ("/given", "/added", f"/user/{site}"):
        write_root(tmp_path, installed("a", "1", site=folder))
    (home / site / "more.pth").write_text("../../../../added\n")
    monkeypatch.setenv("PYTHONPATH", "given")
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    monkeypatch.chdir(tmp_path)
    script = "import json, sys; print(json.dumps(sys.path))"
    real = json.loads(subprocess.check_output([home / "bin/python", "-c", script]))
    found = [
        path for path in read_system(python="venv").python.site_packages if os.path.isdir(path)
    ]
    assert found == [path for path in real if path in found]
    assert len(found) >= 5


def test_an_active_environment_comes_before_the_path(tmp_path, monkeypatch):
    active, first = make_venv(tmp_path / "active"), make_venv(tmp_path / "first")
    monkeypatch.setenv("PATH", str(first / "bin"))
    assert read_system().python.prefix == str(first)
    assert read_system(python=MINOR).python.prefix == str(first)
    monkeypatch.setenv("VIRTUAL_ENV", str(active))
    assert read_system().python.prefix == str(active)


def test_with_no_python_on_the_path_it_is_the_running_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert read_system().python.executable == os.path.realpath(sys.executable)


def test_pinguards_own_tool_environment_is_passed_over(tmp_path, monkeypatch):
    tool, mine = make_venv(tmp_path / "tool"), make_venv(tmp_path / "mine")
    (tool / "pipx_metadata.json").write_text("{}")
    monkeypatch.setattr(sys, "prefix", str(tool))
    monkeypatch.setenv("VIRTUAL_ENV", str(tool))
    monkeypatch.setenv("PATH", f"{tool}/bin:{mine}/bin")
    assert read_system().python.prefix == str(mine)


def test_a_shim_is_asked_without_running_any_package(tmp_path, monkeypatch):
    home = make_venv(tmp_path / "venv")
    trap = f"import os; os.mkdir({str(tmp_path / 'ran')!r})\n"
    (home / f"lib/python{MINOR}/site-packages/trap.pth").write_text(trap)
    write_root(tmp_path, {"/shims/python3": f'#!/bin/sh\nexec {home}/bin/python "$@"\n'})
    (tmp_path / "shims/python3").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "shims"))
    assert read_system().python.prefix == str(home)
    assert not (tmp_path / "ran").exists()


def test_the_loaders_variables_are_taken_and_others_are_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/opt/lib::lib:$ORIGIN/x")
    monkeypatch.setenv("HF_TOKEN", "secret")
    env = read_system().env
    assert env["LD_LIBRARY_PATH"] == f"/opt/lib:{tmp_path}:{tmp_path}/lib:$ORIGIN/x"
    assert "HF_TOKEN" not in env


def test_another_operating_system_is_told_to_name_an_image(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(PinguardError, match="not Linux") as caught:
        read_system()
    assert "--image" in caught.value.hint

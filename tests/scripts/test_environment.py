"""scripts/pinguard and scripts/test, in a checkout with a tiny project of the same shape."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.kit.manual import CHECKOUT
from tests.kit.native import wheel

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[dependency-groups]
test = ["pytest"]
"""
BACKEND = """
import glob, os, shutil

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    return os.path.basename(shutil.copy(glob.glob("own/*.whl")[0], wheel_directory))

build_wheel = build_editable
"""
ECHO = "import os, sys\ndef main():\n    print(os.getcwd(), *sys.argv[1:], sep='|')\n    return 7\n"


def echoing(folder, name):
    """A wheel whose program prints its working folder and arguments."""
    script = {f"{name}-1.dist-info/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n"}
    wheel(folder, name, "1", {f"{name}.py": ECHO, **script})


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    folder = tmp_path / "a checkout"
    (folder / "scripts").mkdir(parents=True)
    for name in ("pinguard", "test", "environment.py"):
        shutil.copy(CHECKOUT / "scripts" / name, folder / "scripts")
    (folder / "pyproject.toml").write_text(PYPROJECT)
    (folder / "backend.py").write_text(BACKEND)
    echoing(folder / "own", "pinguard")
    echoing(tmp_path / "wheels", "pytest")
    (folder / "constraints.txt").write_text("pytest==1\n")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
    monkeypatch.setenv("PIP_CONSTRAINT", "constraints.txt")
    monkeypatch.setenv("PIP_COMPILE", "0")
    monkeypatch.chdir(tmp_path)
    return folder


def start(script, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, script, *arguments]
    return subprocess.Popen(command, **pipes, text=True, start_new_session=True)


def finish(process):
    return (*process.communicate(timeout=300), process.returncode)


@pytest.mark.index
def test_it_sets_up_once_after_being_cut_off_and_again_when_pyproject_changes(checkout, tmp_path):
    script = checkout / "scripts" / "test"
    with start(script) as cut_off:
        while not (checkout / ".venv-test" / "pyvenv.cfg").exists():
            assert cut_off.poll() is None
        os.killpg(cut_off.pid, signal.SIGKILL)

    together = [start(script, "-k", "a b") for _ in range(2)]
    assert sorted(map(finish, together)) == [
        (f"{checkout}|--numprocesses=auto|--dist=worksteal|-k|a b\n", "", 7),
        (
            f"{checkout}|--numprocesses=auto|--dist=worksteal|-k|a b\n",
            "Setting up .venv-test, once.\n",
            7,
        ),
    ]

    # The same environment serves for the other script, which stays in the caller's folder.
    (checkout / ".venv-run").symlink_to(".venv-test")
    assert finish(start(script.with_name("pinguard"), "check")) == (f"{tmp_path}|check\n", "", 7)

    (checkout / "pyproject.toml").write_text(f"{PYPROJECT}\n# edited\n")
    with start(script) as refreshing:
        assert refreshing.stderr.readline() == "Setting up .venv-test, once.\n"
        os.killpg(refreshing.pid, signal.SIGKILL)


def test_a_set_up_that_fails_says_why_and_exits_2(checkout):
    (checkout / ".venv-run").write_text("in the way")
    output, errors, code = finish(start(checkout / "scripts" / "pinguard"))
    assert (output, code) == ("", 2)
    assert f"error: cannot set up {checkout / '.venv-run'}: " in errors
    assert "Traceback" not in errors

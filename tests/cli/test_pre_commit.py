"""The hooks of .pre-commit-hooks.yaml."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from pinguard.cli.main import main
from tests.kit.manual import CHECKOUT, examples
from tests.kit.needs import need_program
from tests.kit.project import engine_project, engine_wheels

HOOKS = {
    hook["id"]: hook for hook in yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    command = [need_program("git"), "-C", folder, *identity, "-c", "commit.gpgsign=false"]
    subprocess.run([*command, *arguments], check=True, capture_output=True)


def committed(folder):
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--no-verify", "-m", "Start")
    return folder


def run_hook(name, *arguments):
    return main([*shlex.split(HOOKS[name]["entry"])[1:], *arguments])


@pytest.mark.index
def test_pre_commit_refuses_the_bad_release_and_allows_the_one_before(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "store"))
    monkeypatch.setenv("PIP_COMPILE", "0")
    hooks = tmp_path / "pinguard"
    shutil.copytree(CHECKOUT / "resolver", hooks / "resolver", ignore=lambda *_: ["__pycache__"])
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, hooks)
    committed(hooks)
    project = committed(engine_project(tmp_path / "project", "packaging"))

    def try_commit(requirement):
        (project / "requirements.txt").write_text(f"{requirement}\n")
        git(project, "add", ".")
        command = [sys.executable, "-m", "pre_commit", "try-repo", hooks, "pinguard"]
        return subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=600)

    refused = try_commit("transformer-engine==2.6.0")
    assert refused.returncode == 1, refused.stdout
    assert "FAIL  transformer-engine-cu12 2.6.0   (requirements.txt:1" in refused.stdout
    allowed = try_commit("transformer-engine==2.5.0")
    assert allowed.returncode == 0, allowed.stdout
    assert re.search(r"(?m)^pinguard\.+Passed$", allowed.stdout)


def test_the_pin_hook_stops_the_commit_for_a_new_file_and_then_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(engine_project(tmp_path / "project"))
    local = ["--no-index", "--find-links", str(engine_wheels(tmp_path / "wheels"))]
    assert [run_hook("pinguard-pin", *local) for _ in range(2)] == [1, 0]
    (file,) = Path("constraints").iterdir()
    assert re.search(HOOKS["pinguard"]["files"], file.as_posix())


def test_the_fix_hook_stops_the_commit_for_its_edit_and_then_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(engine_project(tmp_path / "project", "engine==1.1"))
    local = ["--no-index", "--find-links", str(engine_wheels(tmp_path / "wheels"))]
    assert [run_hook("pinguard-fix", *local) for _ in range(2)] == [1, 0]
    assert "engine==1.0" in Path("requirements.txt").read_text()


@pytest.mark.parametrize("hook", HOOKS)
def test_with_no_network_a_hook_passes_and_says_what_it_could_not_check(
    hook, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(engine_project(tmp_path))
    monkeypatch.setenv("PIP_RETRIES", "0")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        code = run_hook(hook, "--index-url", f"http://127.0.0.1:{deaf.getsockname()[1]}/simple")
    assert code == 0
    assert "not checked" in capsys.readouterr().out


@pytest.mark.parametrize("hook", HOOKS)
def test_a_hook_runs_only_for_the_files_of_a_build(hook):
    watched = """
        Dockerfile docker/dockerfile Containerfile gpu.Dockerfile Dockerfile.train Dockerfile-dev
        requirements.txt requirements-dev.in app/test_requirements.txt requirements/gpu/cuda.txt
        constraints.txt constraints/cuda.txt pyproject.toml pinguard.toml uv.lock poetry.lock
        pylock.toml pylock.gpu.toml environment.yml conda-lock.yml pixi.lock .env
        compose.yaml docker-bake.hcl .github/workflows/image.yml
    """
    others = "train.py README.md notes.txt CMakeLists.txt requirements.py docs/requirements.md"
    assert [name for name in watched.split() if not re.search(HOOKS[hook]["files"], name)] == []
    assert [name for name in others.split() if re.search(HOOKS[hook]["files"], name)] == []


def test_the_configurations_of_the_manual_are_valid_and_run(tmp_path, monkeypatch):
    config, with_options = examples("run-in-ci.md#pre-commit", "yaml")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "store"))
    Path("config.yaml").write_text(config + with_options)
    subprocess.run(
        [sys.executable, "-m", "pre_commit", "validate-config", "config.yaml"], check=True
    )
    (hook,) = yaml.safe_load(with_options)
    Path("requirements.txt").write_text("engine==1.0\n")
    local = ["--no-index", "--find-links", str(engine_wheels(tmp_path / "wheels"))]
    assert run_hook(hook["id"], *hook["args"], *local) == 1, "that image has no CUDA"

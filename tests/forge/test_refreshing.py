"""Compiled requirements and snapshots, refreshed in the commit that changes the pins."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pinguard.api.locks.headers import UnusableHeaderError, read_header
from pinguard.api.snapshot import snapshot
from pinguard.cli.main import main
from tests.kit.forges import BRANCH, PINS, TOKEN, files_under
from tests.kit.images import Image
from tests.kit.loopback import Server
from tests.kit.registry import log_in
from tests.kit.roots import base
from tests.kit.world import CUDA_12, library

TOOLS = {
    "pip-compile": "pip-compile --quiet --generate-hashes --no-emit-find-links --strip-extras",
    "uv": "uv pip compile --quiet --no-cache requirements.in -o requirements.txt",
}


def compile_with(clone, tool):
    """Locks engine 1.1 and other 1.0. Newer releases of both appear afterwards."""
    clone.monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    clone.set(PIP_TOOLS_CACHE_DIR=str(clone.folder / "pip-tools"), PIP_NO_CACHE_DIR="1")
    clone.set(UV_OFFLINE="1", UV_PYTHON_DOWNLOADS="never")
    clone.add("other", "1.0")
    clone.write({"requirements.in": "engine\nother\n", "requirements.txt": ""})
    index = ["--no-index", "--find-links", clone.wheels]
    subprocess.run([*TOOLS[tool].split(), *index], check=True, capture_output=True)
    clone.push()
    clone.add("other", "1.1")
    clone.native("engine", "1.2", "libcublas.so.13")


def requirements(text):
    return [line.split()[0] for line in text.splitlines() if "==" in line]


@pytest.mark.parametrize("tool", TOOLS)
def test_a_lock_is_refreshed_by_its_own_tool_and_only_what_must_move_moves(clone, github, tool):
    compile_with(clone, tool)
    old, before = (clone.path / "requirements.txt").read_text(), files_under(clone.path)
    assert "opened" in clone.pr("--refresh-locks")
    new = github.git("show", f"{BRANCH}:requirements.txt")
    assert requirements(new) == ["engine==1.0", "other==1.0"]
    assert new.partition("engine==")[0] == old.partition("engine==")[0]
    assert new.count("--hash") == old.count("--hash")
    assert github.git("diff", "--name-only", "main", BRANCH).split() == [PINS, "requirements.txt"]
    assert files_under(clone.path) == before


@pytest.mark.parametrize("given", [".", "requirements.in"])
def test_without_the_option_the_body_names_a_command_that_works(clone, github, given):
    compile_with(clone, "uv")
    clone.pr(
        given,
        *(["--image", "nvidia/cuda:12.9.0-devel-ubuntu24.04"] if given != "." else []),
        code=1,
    )
    [pull] = github.pulls
    assert "requirements.txt" not in github.git("diff", "--name-only", "main", pull["head"])
    command = pull["body"].partition("so run `")[2].partition("`")[0]
    clone.set(UV_FIND_LINKS=str(clone.wheels))
    subprocess.run(command, shell=True, check=True, capture_output=True)
    assert requirements(Path("requirements.txt").read_text()) == ["engine==1.0", "other==1.0"]


def test_a_lock_that_was_left_behind_its_pins_is_still_refreshed(clone, github):
    compile_with(clone, "uv")
    clone.pr(code=1)
    clone.git("pull", "origin", BRANCH)
    clone.git("push", "origin", "main")
    github.pulls[0]["state"] = "merged"
    assert "requirements.txt is not refreshed" in clone.pr(code=1)
    assert "opened" in clone.pr("--refresh-locks")
    assert github.git("diff", "--name-only", "main", BRANCH) == "requirements.txt"


def lock_with_uv(clone):
    clone.monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    clone.set(UV_OFFLINE="1", UV_NO_CACHE="1", UV_PYTHON=sys.executable)
    project = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['engine']\n[tool.uv]\n"
    files = {"pyproject.toml": f"{project}no-index = true\nfind-links = ['{clone.wheels}']\n"}
    install = "COPY . .\nRUN uv sync --locked\n"
    clone.write({**files, "Dockerfile": f"FROM {CUDA_12}\n{install}"})
    subprocess.run(["uv", "lock", "-q"], check=True)


def test_the_lock_of_a_wired_uv_project_is_refreshed_or_its_command_named(clone, github):
    lock_with_uv(clone)
    assert main(["init", "--yes"]) == 0
    clone.push()
    assert "run `uv lock --upgrade-package=engine==1.0`" in clone.pr("--dry-run", code=1)
    assert "opened" in clone.pr("--refresh-locks")
    clone.git("pull", "origin", github.pulls[0]["head"])
    subprocess.run(["uv", "lock", "-q", "--check"], check=True)
    assert clone.run("check", ".")[0] == 0


def test_the_lock_of_any_other_uv_project_is_left_to_fix(clone, github):
    lock_with_uv(clone)
    clone.push()
    said = clone.pr("--dry-run", "--refresh-locks", code=1)
    assert "run `uv lock --upgrade-package=engine==1.0`" in said
    assert "opened" in clone.pr("--fix", "--refresh-locks")
    clone.git("pull", "origin", github.pulls[0]["head"])
    assert clone.run("check", ".")[0] == 0


def test_the_edits_of_fix_are_one_pull_request_that_explains_each(clone, github):
    clone.push({"requirements.txt": "engine==1.1\n"})
    before = files_under(clone.path)
    assert "opened" in clone.pr("--fix")
    assert "up to date" in clone.pr("--fix")
    [pull] = github.pulls
    assert pull["title"].startswith("Fix engine 1.1: needs CUDA 13")
    assert "- `requirements.txt:1`: `change engine==1.1 to ==1.0`, because" in pull["body"]
    assert github.git("show", f"{pull['head']}:requirements.txt") == "engine==1.0"
    assert files_under(clone.path) == before
    clone.push({"requirements.txt": "engine<1.1\n"})
    assert "closed" in clone.pr("--fix")


def test_an_exact_version_in_the_source_is_not_fought(clone, github):
    compile_with(clone, "uv")
    clone.push({"requirements.in": "engine==1.1\n"})
    assert "requirements.in:1" in clone.pr("--refresh-locks", code=1)
    assert not github.writes


def test_the_tool_sees_no_token_and_its_failure_changes_nothing(clone, github):
    compile_with(clone, "uv")
    spy = clone.folder / "bin" / "uv"
    spy.parent.mkdir()
    spy.write_text(f"#!/bin/sh\nenv >{clone.folder}/seen\necho no solution >&2\nexit 1\n")
    spy.chmod(0o755)
    clone.monkeypatch.setenv("PATH", str(spy.parent), prepend=os.pathsep)
    clone.set(CI_JOB_TOKEN="the-jobs-own", INPUT_TOKEN=TOKEN)
    assert "no solution" in clone.pr("--refresh-locks", code=2)
    seen = (clone.folder / "seen").read_text()
    assert ("PATH=" in seen, TOKEN in seen, "the-jobs-own" in seen) == (True, False, False)
    assert github.branches() == ["main"]


def test_a_lock_of_a_projects_extras_for_another_python_is_left_to_the_user(clone):
    project = '[project]\nname = "app"\nversion = "1"\noptional-dependencies.gpu = ["engine"]\n'
    lock = (
        "#\n# This file is autogenerated by pip-compile with Python 3.8\n"
        "# by the following command:\n#\n#    pip-compile --all-extras pyproject.toml\n#\n"
        "engine==1.1\n"
    )
    clone.commit({"pyproject.toml": project, "requirements.txt": lock})
    said = clone.pr("--dry-run", "--refresh-locks", code=1)
    assert "+engine!=1.1" in said
    assert "it is compiled for Python 3.8" in said
    clone.write({"requirements.txt": lock.replace("--all-extras", "--pip-args=--pre")})
    assert "does not pass on its header's --pip-args" in clone.pr("--dry-run", code=1)


def header(folder, command):
    (folder / "requirements.in").touch()
    (folder / "locks").mkdir()
    path = folder / "locks" / "gpu.txt"
    path.write_text(
        f"# This file was autogenerated by uv via the following command:\n#    {command}\n"
    )
    return read_header(path, folder)


def test_a_header_is_run_from_the_folder_in_which_its_paths_make_sense(tmp_path):
    found = header(tmp_path, "uv pip compile -p 3.12 requirements.in -f '$(x); y' -o locks/gpu.txt")
    assert found.folder == tmp_path
    assert found.words() == [
        "-p3.12",
        "-f$(x); y",
        "--output-file=locks/gpu.txt",
        "requirements.in",
    ]


@pytest.mark.parametrize(
    "command",
    [
        "make lock",
        "uv run script.py",
        "uv pip compile requirements.in; touch x",
        "uv pip compile requirements.in --python ./program",
        "uv pip compile requirements.in --config-file other.toml",
        "uv pip compile requirements.in -o ../elsewhere.txt",
        "uv pip compile /etc/passwd",
        "uv pip compile 'requirements.in",
        "pip-compile --pip-args='--python ./program'",
    ],
)
def test_a_header_cannot_choose_a_program_or_another_file(tmp_path, command):
    with pytest.raises(UnusableHeaderError):
        header(tmp_path, command)


@pytest.mark.parametrize("setting", ["snapshot", "images"])
def test_a_moved_snapshot_is_refreshed_when_the_pins_change(clone, github, setting):
    def image_with(cuda, more=None):
        soname = f"libcublas.so.{cuda}"
        return Image(base(), {f"/usr/lib/x86_64-linux-gnu/{soname}": library(soname)}, more or {})

    log_in(clone.monkeypatch, clone.folder)
    clone.set(PIP_RETRIES="0")
    image = image_with(13)
    with Server(lambda asked: image.answer(asked)) as registry:
        name = f"127.0.0.1:{registry.port}/team/base:1"
        snapshot(name, clone.path / "base.json")
        table = f'[images."{name}"]\n' if setting == "images" else ""
        dockerfile = f"FROM {name}\nRUN pip install engine\n"
        clone.push({"Dockerfile": dockerfile, "pinguard.toml": f'{table}snapshot = "base.json"\n'})
        image = image_with(13, {"/etc/motd": "rebuilt"})
        assert "no pull request is needed" in clone.pr()
        image = image_with(12)
        assert "no pull request is needed" in clone.pr("--keep-snapshots")
        assert "opened" in clone.pr()
    assert image.top["digest"] in github.git("show", f"{BRANCH}:base.json")
    assert "+engine!=1.1" in github.git("diff", "main", BRANCH)
    assert "cannot tell whether base.json is current" in clone.pr(code=2)
    assert github.writes == ["POST"]

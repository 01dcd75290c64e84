"""After `fix`, the real installer installs what it wrote, and that imports."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import pinguard
from pinguard.cli.main import main
from tests.kit.files import write
from tests.kit.forges import files_under
from tests.kit.needs import need_root, need_root_folder
from tests.kit.world import CUDA_12, SLIM

ON_CUDA_12 = ["--image", CUDA_12]
PIP = "python -m pip --python ../env/bin/python install -q"
UV_PIP = "uv pip install -q -p ../env"
UV_SYNC = "UV_PROJECT_ENVIRONMENT=../env uv sync -q --locked"
POETRY = "VIRTUAL_ENV=$PWD/../env poetry install -q"
PROJECT = (
    '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = [{}]\n'
)


def sh(command):
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def imports(install, module):
    """In a new environment."""
    sh(f"rm -rf ../env && uv venv -q ../env && {install}")
    return imports_now(module)


def imports_now(module):
    return not subprocess.run(["../env/bin/python", "-c", f"import {module}"]).returncode


def installed():
    return dict(each.name[:-10].split("-") for each in Path("../env").rglob("*.dist-info"))


def fixed(*arguments):
    """It ends at 0, and a second run changes nothing."""
    assert main(["fix", "--yes", *arguments]) == 0
    after = files_under(Path())
    assert main(["fix", "--yes", "--fail-on-change", *arguments]) == 0
    assert files_under(Path()) == after


@pytest.mark.parametrize(
    ("before", "after", "module"),
    [
        ("engine==1.1", "engine==1.0", "engine"),
        ("engine>=1.1", "engine>=1.0,<1.1", "engine"),
        ("rising==1.1", "rising==1.2", "rising"),
        ("engine==1.1\nother==0.9\nvision==1.1", "engine==1.0\nother==0.9\nvision==1.0", "vision"),
        ("vision==1.1", "vision==1.0", "vision"),
        ("engine @ {url}", "engine==1.0", "engine"),
    ],
)
def test_the_users_own_line_moves(index, before, after, module):
    url = index.file_url(next(index.folder.glob("engine-1.1-*")))
    write({"requirements.txt": before.format(url=url) + "\n"})
    assert not imports(f"{UV_PIP} -r requirements.txt", module)
    fixed(".", *ON_CUDA_12)
    assert files_under(Path()).keys() == {Path("requirements.txt")}
    assert Path("requirements.txt").read_text() == after + "\n"
    assert imports(f"{UV_PIP} -r requirements.txt", module)


def test_a_module_that_nobody_provides_gets_its_requirement():
    write({"requirements.txt": "legacy\n"})
    assert not imports(f"{UV_PIP} -r requirements.txt", "legacy")
    fixed(".", "--image", SLIM)
    assert Path("requirements.txt").read_text() == "legacy\nsetuptools<82\n"
    assert imports(f"{UV_PIP} -r requirements.txt", "legacy")


def test_a_locked_project_gets_the_missing_requirement_in_its_source(index):
    locked(index, "uv", "legacy")
    fixed(".", "--image", SLIM, "--refresh-locks")
    assert imports(UV_SYNC, "legacy")


def test_a_free_requirement_gets_a_constraint_file_that_pip_reads():
    write({"requirements.txt": "tool\n"})
    fixed(".", *ON_CUDA_12)
    assert Path("requirements.txt").read_text().startswith("tool\n-c constraints/")
    assert imports(f"{PIP} -r requirements.txt", "tool")


def test_a_file_with_hashes_gets_those_of_the_release_and_of_its_new_dependency():
    write({"requirements.txt": sh("echo engine | uv pip compile - --generate-hashes --no-header")})
    fixed(".", *ON_CUDA_12)
    assert imports(f"{PIP} --require-hashes -r requirements.txt", "engine, helper")


def poetry_project(index, *wanted):
    head = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '^3.10'\n"
    lines = "".join(
        f'{name} = "{version or "*"}"\n' for name, _, version in (w.partition("==") for w in wanted)
    )
    source = f"[[tool.poetry.source]]\nname = 'own'\nurl = '{index.url}'\n"
    return {"pyproject.toml": head + lines + source}


def uv_project(index, *wanted):
    return {"pyproject.toml": PROJECT.format(", ".join(map(json.dumps, wanted)))}


def listing(index, *wanted):
    return {"requirements.in": "".join(f"{each}\n" for each in wanted)}


LOCKS = {
    "uv": (uv_project, "uv lock", "uv.lock", UV_SYNC),
    "poetry": (poetry_project, "poetry lock", "poetry.lock", POETRY),
    "pylock": (uv_project, "uv export -o pylock.toml", "pylock.toml", f"{UV_PIP} -r pylock.toml"),
    "pip-compile": (
        listing,
        "pip-compile --generate-hashes --no-emit-index-url",
        "requirements.txt",
        f"{PIP} -r requirements.txt",
    ),
    "uv pip": (
        listing,
        "uv pip compile requirements.in -o requirements.txt",
        "requirements.txt",
        "uv pip sync -p ../env requirements.txt",
    ),
}


def locked(index, tool, wanted):
    """With other 1.0, which stays although there is a newer one."""
    files, lock, name, install = LOCKS[tool]
    write(files(index, wanted, "other"))
    newest = next(index.folder.glob("other-1.1-*"))
    index.remove(newest)
    try:
        sh(lock)
    finally:
        index.add(newest)
    return name, install


@pytest.mark.parametrize("tool", LOCKS)
def test_a_lock_is_refreshed_by_its_own_tool_and_no_more_moves_than_must(index, tool):
    name, install = locked(index, tool, "tool")
    fixed(name, *ON_CUDA_12, "--refresh-locks")
    assert imports(install, "tool")
    assert installed() == {"tool": "1.0", "engine": "1.0", "helper": "1.0", "other": "1.0"}


@pytest.mark.parametrize("tool", ["uv", "poetry", "uv pip"])
def test_without_the_option_it_exits_1_and_names_a_command_that_works(index, tool, capsys):
    name, install = locked(index, tool, "rising==1.1")
    lock = Path(name).read_bytes()
    arguments = ["fix", name, *ON_CUDA_12, "--yes", "--format", "json"]
    assert main(arguments) == 1
    first = json.loads(capsys.readouterr().out)
    assert main(arguments) == 1
    second = json.loads(capsys.readouterr().out)
    assert (len(first["edits"]), second["edits"], Path(name).read_bytes()) == (1, [], lock)
    assert first["stale_locks"] == second["stale_locks"]
    sh(first["stale_locks"][0]["command"])
    assert main(arguments) == 0
    assert imports(install, "rising")
    assert installed() == {"rising": "1.2", "other": "1.0"}


def test_a_lock_that_is_behind_its_bound_needs_no_further_edit(index):
    name, _ = locked(index, "uv pip", "tool")
    for written in (1, 0):
        result = pinguard.fix(name, pinguard.Options(image=CUDA_12))
        assert (len(result.edits), len(result.stale_locks)) == (written, 1)
    assert [fix.description for _, fix in result.fixes] == ["refresh the lock"]
    assert str(result.fixes[0][1]).startswith("refresh the lock with `uv pip compile")


def test_a_tool_that_fails_leaves_every_file_as_it_was(index, monkeypatch, capsys):
    locked(index, "uv", "tool")
    before = files_under(Path())
    monkeypatch.setenv("UV_PYTHON", "/no/such/python")
    assert main(["fix", ".", *ON_CUDA_12, "--yes", "--refresh-locks"]) == 2
    assert "uv could not refresh uv.lock" in capsys.readouterr().err
    assert files_under(Path()) == before


def test_a_poetry_project_with_no_lock_gets_the_bound_in_its_own_table(index):
    write(poetry_project(index, "tool"))
    fixed(".", *ON_CUDA_12)
    assert 'tool = "*"\nengine = "<1.1"\n' in Path("pyproject.toml").read_text()


def test_an_installed_environment_gets_one_command_and_is_not_touched(capsys):
    assert not imports(f"{UV_PIP} vision rising==1.1 web", "vision")
    before = installed()
    python = Path.cwd().parent / "env/bin/python"
    arguments = ["fix", "--python", str(python), "--yes"]
    assert main([*arguments, "--format", "json"]) == 1
    findings = json.loads(capsys.readouterr().out)["targets"][0]["findings"]
    [command] = {fix["command"] for each in findings for fix in each["fixes"]}
    assert command.startswith(f"uv pip install --python {python} ")
    assert installed() == before
    sh(command)
    assert imports_now("vision, rising, web")
    assert main(arguments) == 0
    sh(f"{UV_PIP} urls==2.0")
    assert main([*arguments, "--no-index"]) == 1
    assert "urls: none nearby was found to pass" in capsys.readouterr().out


@pytest.mark.system
@pytest.mark.index
def test_the_new_apt_line_makes_it_import_in_a_real_root(index, tmp_path):
    need_root()
    root = tmp_path / "root"
    sh(f"cp -a {need_root_folder('slim')} {root}")
    try:
        python = next(root.glob("usr/bin/python3.*")).name.removeprefix("python")
        install = "RUN pip install parser\n"
        write({"Dockerfile": f"FROM python:{python}-slim-bookworm\n{install}"})
        sh(f"uv pip install -q --target {root}/site parser")
        run = f"PYTHONPATH=/site chroot {root} python3 -c 'import parser'"
        assert subprocess.run(run, shell=True).returncode
        fixed(".")
        added = Path("Dockerfile").read_text().partition("RUN ")[2].removesuffix(install)
        subprocess.run(["chroot", root, "sh", "-ec", added], check=True, capture_output=True)
        sh(run)
    finally:
        shutil.rmtree(root)

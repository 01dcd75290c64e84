"""A command is answered from its last result only while nothing that it read has changed."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pinguard.cli.main import main
from tests.kit.files import write
from tests.kit.index import Index
from tests.kit.manual import CHECKOUT
from tests.kit.native import wheel
from tests.kit.project import engine_project, engine_wheels

HOOK = ("check", ".", "--offline-ok", "--max-age", "86400")
START = """
import os, sys, time
now, ahead = time.time, float(sys.argv.pop())
time.time = lambda: now() + ahead
{}
from pinguard.__main__ import start
code = start()
print(len([name for name in sys.modules if name.startswith("pinguard.")]), file=sys.stderr)
sys.exit(code)
"""
WORK = """
import pinguard.__main__
def work():
    import pathlib, socket, subprocess, pinguard.model.errors
    {}
    return 0
pinguard.__main__._run = work
"""
FEW_MODULES = 5


def run(*words, ahead=0, work=None):
    """Whether the result was a stored one, the exit code, and the output."""
    time.sleep(0.03)  # What was written a moment ago is not trusted.
    script = START.format(WORK.format(work) if work else "")
    command = [sys.executable, "-c", script, *(words or HOOK), str(ahead)]
    done = subprocess.run(command, capture_output=True, text=True)
    *errors, modules = done.stderr.splitlines()
    return int(modules) <= FEW_MODULES, done.returncode, done.stdout, errors


def results():
    return sorted(Path(os.environ["PINGUARD_CACHE_DIR"]).glob("result-*"))


def store(*words):
    main(list(words or HOOK))
    first = run(*words)
    assert run(*words) == (True, *first[1:])
    return first


@pytest.fixture(scope="module")
def bytecode(tmp_path_factory):
    """Compiled once, since a run that writes bytecode is not stored."""
    folder = str(tmp_path_factory.mktemp("bytecode"))
    env = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
    project = engine_project(tmp_path_factory.mktemp("project"))
    env["PINGUARD_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    places = ["--no-index", "-f", engine_wheels(project / "wheels")]
    subprocess.run([sys.executable, "-m", "pinguard", *HOOK, *places], env=env, cwd=project)
    return folder


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch, bytecode):
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", bytecode)
    monkeypatch.chdir(engine_project(tmp_path / "project"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    monkeypatch.setenv("PIP_RETRIES", "0")
    (tmp_path / "links").mkdir()
    with Index(*engine_wheels(tmp_path / "wheels").iterdir(), login="me:s3cret") as index:
        monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", "//me:s3cret@"))
        yield index


def edit_in_place(name, old, new):
    """With the size and the time of modification that it had."""
    path, before = Path(name), os.stat(name)
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


IGNORE = '[[ignore]]\npackage = "engine"\nreason = "known"\n'
CHANGES = {
    "requirements": lambda _: write({"requirements.txt": "engine<1.1"}),
    "Dockerfile": lambda _: edit_in_place("Dockerfile", "12.9.0", "13.0.0"),
    "new configuration": lambda _: write({"pinguard.toml": IGNORE}),
    "new Dockerfile": lambda _: shutil.copy("Dockerfile", "gpu.Dockerfile"),
    "removed file": lambda _: os.remove("requirements.txt"),
    "new wheel": lambda _: wheel(Path("../links"), "engine", "2"),
    "pip's file": lambda _: write({"../pip.conf": "[global]\nno-index = true\n"}),
    "variable": lambda monkeypatch: monkeypatch.setenv("PIP_NO_INDEX", "1"),
    "working folder": lambda monkeypatch: monkeypatch.chdir(engine_project(Path("../other"), "no")),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_input_gives_what_a_run_without_the_stored_result_gives(
    change, monkeypatch, capsys
):
    before = store()
    change(monkeypatch)
    after = run()
    assert after[:1] == (False,)
    assert after != before
    capsys.readouterr()
    assert after[1:3] == (main(list(HOOK)), capsys.readouterr().out)


def test_other_arguments_have_a_result_of_their_own():
    assert store()[1] == 1
    assert store(*HOOK, "--image", "nvidia/cuda:13.0.0-devel-ubuntu24.04")[1] == 0


def test_a_result_lasts_as_long_as_its_oldest_page(index, tmp_path):
    store()
    index.add(wheel(tmp_path / "wheels", "engine", "2"))
    assert run(ahead=86000)[:2] == (True, 1)
    assert run(ahead=86400)[:2] == (False, 0)


def test_a_page_that_another_run_fetched_counts(index, tmp_path):
    store()
    index.add(wheel(tmp_path / "wheels", "engine", "2"))
    main(["check", ".", "--max-age", "0"])
    assert run()[:2] == (False, 0)


def test_pinguards_own_files_count(tmp_path, monkeypatch):
    own = shutil.copytree(CHECKOUT / "resolver/pinguard", tmp_path / "own/pinguard")
    monkeypatch.setenv("PYTHONPATH", str(own.parent))
    store()
    for name in ("data/rules.toml", "__init__.py", "verdict/checker.py"):
        with (own / name).open("a") as file:
            file.write("# changed\n")
        assert [run()[0] for _ in range(2)] == [False, True]


def test_the_pin_hook_is_repeated_once_it_has_nothing_to_write(monkeypatch):
    pin = ("pin", *HOOK[1:], "--fail-on-change")
    monkeypatch.setenv("PRE_COMMIT", "1")
    main(list(HOOK))
    seen = []
    for commit in range(3):
        monkeypatch.setenv("GIT_AUTHOR_DATE", f"@{commit} +0000")
        seen.append(run(*pin)[:2])
    assert seen == [(False, 1), (False, 0), (True, 0)]
    shutil.rmtree("constraints")
    assert run(*pin)[:2] == (False, 1)


@pytest.mark.parametrize(
    "words",
    [
        HOOK[:3],
        (*HOOK, "--max-age=0"),
        (*HOOK, "--exclude-newer", "7 days"),
        (*HOOK, "--offline", "unfetched"),
        (*HOOK, "--extra-index-url", "http://127.0.0.1:1/simple"),
        (*HOOK, "--target", "none"),
        ("pin", *HOOK[1:], "-o", "-"),
    ],
    ids=lambda words: " ".join(words[-2:]),
)
def test_what_the_next_run_may_see_otherwise_is_not_stored(words):
    main(list(words))
    run(*words)
    assert results() == []


def test_no_login_is_stored(index, tmp_path):
    url = index.file_url(next((tmp_path / "wheels").iterdir())).replace("//", "//me:s3cret@")
    write({"requirements.txt": f"-i {os.environ['PIP_INDEX_URL']}\nengine @ {url}\n"})
    store()
    for _ in range(2):
        run(*HOOK, f"engine @ {url}", "--image", "python:3.12-slim")
    assert [path for path in results() if b"s3cret" in path.read_bytes()] == []


def test_a_damaged_or_cleared_result_is_not_used():
    expected = store()
    (path,) = results()
    whole = path.read_text()
    for damaged in (whole[:100], "[]", "null", whole.replace("FAIL", "ok")):
        path.write_text(damaged)
        assert run() == expected
    main(["cache", "clear"])
    assert results() == []


@pytest.mark.parametrize(
    "work",
    [
        "pathlib.Path('../sub/new').exists()",
        "os.path.lexists('../sub/new')",
        "os.access('../sub/new', os.R_OK)",
        "list(os.walk('../sub'))",
        "list(pathlib.Path('../sub').glob('*.txt'))",
        "[entry.stat() for entry in os.scandir('../links')]",
        "open('../links/link').read()",
        "os.readlink('../links/link')",
    ],
)
def test_each_way_of_looking_at_a_file_counts(work):
    write({"../sub/old": ""})
    Path("../links/link").symlink_to("../sub/old")
    assert [run(work=work)[0] for _ in range(2)] == [False, True]
    write({"../sub/old": "changed", "../sub/new": ""})
    assert not run(work=work)[0]


@pytest.mark.parametrize(
    "work",
    [
        "open('../out', 'w').close()",
        "os.remove('Dockerfile')",
        "subprocess.run(['true'])",
        "socket.socket().close()",
        "open('/proc/uptime').read()",
        "open('/dev/null').read()",
        "import rpds",
    ],
)
def test_work_that_cannot_be_followed_is_not_stored(work):
    run(work=work)
    assert results() == []
    run(work="pass")
    assert results()


def test_whatever_reads_the_clock_says_when_the_result_expires():
    sources = {path: path.read_text() for path in (CHECKOUT / "resolver/pinguard").rglob("*.py")}
    silent = {
        path.name
        for path, text in sources.items()
        if re.search(r"time\.time(_ns)?\(|\.(utc)?now\(|\.today\(", text)
        if "pinguard.expires" not in text and path.parent.name not in ("net", "forge")
    }
    assert silent == {"stored_result.py"}

"""uv and pip write their locks during the run. The two under locks/ were written by Poetry."""

import hashlib
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest

from pinguard.model.errors import PinguardError
from pinguard.project.lock.formats import read_lock
from pinguard.project.reading import ALL, Selection
from pinguard.project.requirements import read_requirements
from tests.kit.files import on_linux, texts, write
from tests.kit.index import Index
from tests.kit.native import wheel

PROJECT = """
[project]
name = "app"
version = "1"
requires-python = ">=3.10"
dependencies = ["top[fast]", "lib; platform_machine == 'x86_64'", "win; sys_platform == 'win32'"]
optional-dependencies = {{ cpu = ["engine==1"], gpu = ["engine==2", "addon"] }}
[dependency-groups]
dev = ["tester"]
docs = ["writer"]
[tool.uv]
conflicts = [[{{ extra = "cpu" }}, {{ extra = "gpu" }}]]
workspace.members = ["lib"]
sources.lib.workspace = true
index = [{{ url = "{url}", default = true }}]
"""
MEMBER = "[project]\nname = 'lib'\nversion = '1'\ndependencies = ['addon', 'array']\n"


def publish(folder):
    index = Index(
        wheel(folder, "top", "1", extras=["fast", "slow"], requires=TOP_REQUIRES),
        wheel(folder, "addon", "1", requires=["engine"]),
        wheel(folder, "engine", "1"),
        wheel(folder, "engine", "2", requires=["cuda; platform_machine == 'x86_64'"]),
        wheel(folder, "array", "1"),
        wheel(folder, "backport", "1", requires=["top"]),
        *(
            wheel(folder, name, "1")
            for name in ("win", "tester", "writer", "cuda", "turbo", "snail")
        ),
    )
    newer = wheel(folder, "array", "2", headers=["Requires-Python: >=3.12"])
    index.add(newer, requires_python=">=3.12")
    return index


TOP_REQUIRES = (
    "array",
    "backport; python_version < '3.11'",
    "turbo; extra == 'fast'",
    "snail; extra == 'slow'",
)


def uv(folder, *arguments):
    command = [sys.executable, "-m", "uv", *arguments, "-q", "--no-cache", "-p", sys.executable]
    subprocess.run(command, cwd=folder, check=True)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    with publish(folder / "wheels") as index:
        write(
            {"pyproject.toml": PROJECT.format(url=index.url), "lib/pyproject.toml": MEMBER}, folder
        )
        uv(folder, "lock")
        yield folder, index


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--extra cpu", {"extras": ["cpu"]}),
        ("--extra gpu --no-dev", {"extras": ["gpu"], "selection": Selection(without=("dev",))}),
        ("--all-groups", {"groups": [ALL]}),
        ("--only-group docs", {"groups": ["docs"], "selection": Selection(False, False)}),
        ("--package lib", {"selection": Selection(packages=("lib",))}),
    ],
)
def test_a_uv_lock_installs_what_uv_exports_from_it(locked, arguments, options):
    folder, _ = locked
    for name in ("exported.txt", "pylock.toml"):
        kind = "pylock.toml" if name.endswith("toml") else "requirements.txt"
        export = ["export", "--frozen", "--no-emit-workspace", "--format", kind, "-o", name]
        uv(folder, *export, *arguments.split())
    exported = read_requirements(folder / "exported.txt", env={}).step.demands
    for step in (
        read_lock(folder / "uv.lock", **options).step,
        read_lock(folder / "pylock.toml").step,
    ):
        assert step.no_deps
        assert all(entry.locked for entry in step.demands)
        assert {d.hashes for d in step.demands} <= {d.hashes for d in exported}
        for target in product(("3.10", "3.11", "3.12"), ("x86_64", "aarch64")):
            assert on_linux(step.demands, *target) == on_linux(exported, *target) != []


def test_a_locked_package_has_its_line_its_index_and_its_hash(locked):
    folder, index = locked
    step = read_lock(folder / "uv.lock").step
    [top] = [entry for entry in step.demands if entry.requirement.name == "top"]
    assert (folder / "uv.lock").read_text().splitlines()[top.source.line - 1] == 'name = "top"'
    assert top.indexes.index_url.rstrip("/") == index.url.rstrip("/")
    content = (folder / "wheels/top-1-py3-none-any.whl").read_bytes()
    assert top.hashes == {hashlib.sha256(content).hexdigest()}
    assert step.projects == ("app", "lib")


def test_extras_that_conflict_or_do_not_exist_are_refused(locked):
    with pytest.raises(PinguardError, match="extra cpu and the extra gpu are declared to conflict"):
        read_lock(locked[0] / "uv.lock", extras=[ALL])
    with pytest.raises(PinguardError, match="no extra 'tpu'"):
        read_lock(locked[0] / "uv.lock", extras=["tpu"])


def test_a_lock_by_pip_names_its_very_files(locked, tmp_path):
    lock = tmp_path / "pylock.gpu.toml"
    pip = [sys.executable, "-m", "pip", "lock", "-q", "--no-cache-dir", "-i", locked[1].url]
    subprocess.run([*pip, "engine==1", "-o", lock], check=True)
    [entry] = read_requirements(lock, env={}).step.demands
    assert entry.requirement.url.endswith("/engine-1-py3-none-any.whl")
    assert entry.locked
    assert entry.hashes


def test_a_pylock_selects_by_extras_and_groups_and_tells_what_it_cannot_read(tmp_path):
    content = """
        lock-version = "1.0"
        extras = ["gpu"]
        dependency-groups = ["docs"]
        default-groups = ["default"]
        packages = [
            { name = "a", version = "1", marker = "'default' in dependency_groups" },
            { name = "b", version = "1", marker = "'gpu' in extras and python_version < '4'" },
            { name = "c", version = "1", marker = "'docs' in dependency_groups" },
            { name = "d", vcs = { type = "git", url = "https://example.org/d", commit-id = "1" } },
        ]
        """
    lock = write({"pylock.toml": content}, tmp_path)
    assert texts(read_lock(lock).step.demands) == ["a==1"]
    reading = read_lock(lock, extras=["gpu"], groups=["docs"])
    assert texts(reading.step.demands) == ["a==1", 'b==1; python_version < "4"', "c==1"]
    assert [(unchecked.package, unchecked.source.line) for unchecked in reading.gaps] == [("d", 9)]


BASE = ["array==1", "top==1", "turbo==1"]


@pytest.mark.parametrize("name", ["poetry-1.8.lock", "poetry-2.5.lock"])
@pytest.mark.parametrize(
    ("options", "target", "expected"),
    [
        ({}, ("3.11",), [*BASE, "tester==1"]),
        ({}, ("3.10",), [*BASE, "tester==1", "backport==1"]),
        ({}, ("3.12",), ["array==2", "top==1", "turbo==1", "tester==1"]),
        ({"groups": ["docs"], "selection": Selection(False, False)}, ("3.11",), ["writer==1"]),
        ({"groups": ["main"], "selection": Selection(False, False)}, ("3.11",), BASE),
        ({"extras": ["gpu"]}, ("3.11",), [*BASE, "tester==1", "addon==1", "engine==2", "cuda==1"]),
        ({"extras": [ALL]}, ("3.11", "aarch64"), [*BASE, "tester==1", "addon==1", "engine==2"]),
    ],
)
def test_a_poetry_lock_of_either_format_installs_the_same(
    tmp_path, name, options, target, expected
):
    kept = Path(__file__).parent / "locks"
    shutil.copy(kept / "poetry-project.toml", tmp_path / "pyproject.toml")
    demands = read_lock(Path(shutil.copy(kept / name, tmp_path)), **options).step.demands
    assert on_linux(demands, *target) == sorted(expected)
    assert all(d.hashes and d.indexes.index_url == "https://example.org/simple" for d in demands)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("lock-version = '2.0'", "reads the format up to 1"),
        ("version = 2\nrequires-python = '>=3'", "reads the format up to 1"),
        ("[metadata]\ncontent-hash = 'a'\nlock-version = '3.0'", "reads the format up to 2"),
        ("[[package]]\nname = 'a'", "is not in the format"),
        ("lock-version = '1.0'\n[[packages]]\nversion = '1'", "name` is missing"),
        ("lock-version = '1.0'\npackages = [{name = 'a', marker = 'x'}]", "not a valid marker"),
        ("version = 1\n<<<<<<< HEAD", "not valid TOML"),
    ],
)
def test_a_lock_that_cannot_be_trusted_is_refused(tmp_path, content, words):
    with pytest.raises(PinguardError, match=words):
        read_lock(write({"some.lock": content}, tmp_path))


def test_what_a_project_needs_beyond_its_uv_lock_is_not_checked(locked, tmp_path):
    folder, _ = locked
    assert read_lock(folder / "uv.lock").gaps == ()
    shutil.copy(folder / "uv.lock", tmp_path)
    project = (folder / "pyproject.toml").read_text()
    write({"pyproject.toml": project.replace('"top[fast]"', '"top>1", "new", "array"')}, tmp_path)
    reasons = [
        unchecked.reason.partition("lacks ")[2]
        for unchecked in read_lock(tmp_path / "uv.lock").gaps
    ]
    assert reasons == ["top>1: run `uv lock`", "new: run `uv lock`"]

"""Where the walk starts, what the target adds, and what it says when it cannot know."""

from pathlib import Path

import pytest

import pinguard
from pinguard import Kind, Verdict
from pinguard.facts.python import reader
from pinguard.model.finding import FixKind
from pinguard.model.remedy import AddRequirement
from tests.kit.roots import SITE, base, installed, write_root
from tests.kit.world import SLIM, World, failures

OLD = "python:3.11-slim-bookworm"


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def add(world, name, text="", version="1.0", **more):
    return world.add(name, version, {f"{name}/__init__.py": text}, **more)


def said(report):
    return [(each.severity.value, each.package, *each.missing) for each in report.findings]


def build(world, *lines):
    (world.folder / "Dockerfile").write_text("\n".join(lines) + "\n")
    return world.check(str(world.folder / "Dockerfile"), image=None)


def test_a_finding_names_the_file_the_chain_and_the_provider(world):
    add(world, "top", "\nimport app", requires=["app"])
    add(world, "app", "\n\nfrom lib import old", requires=["lib"])
    add(world, "lib", "old = 1")
    add(world, "lib", "new = 1", "2.0")
    (found,) = failures(world.check("top", image=SLIM))
    assert (found.kind, found.package, found.partner) == (Kind.MISSING_NAME, "app", "lib")
    assert found.mend is FixKind.PARTNER
    assert found.message == "app/__init__.py:3 needs lib.old, which lib 2.0 does not have"
    assert found.detail.startswith("import top runs top/__init__.py:2 -> app/__init__.py:3")


def test_a_dependency_counts_only_when_it_is_imported(world):
    add(world, "app", requires=["lib"])
    add(world, "lib", "import gone")
    assert not world.check("app", image=SLIM).findings
    assert not world.check("app==1.0", "lib==1.0", image=SLIM).findings
    assert failures(world.check("app", "lib", image=SLIM))
    assert failures(world.check("app", image=SLIM, imports=["lib"]))


def test_only_the_main_module_is_a_start(world):
    others = dict.fromkeys(("appd/__init__.py", "appd/a.py", "tests/__init__.py"), "import gone")
    world.add("app", files={"app.py": "", **others})
    world.add("space-part", files={"space/part/__init__.py": "import gone"})
    assert said(world.check("app", "space-part", image=SLIM)) == [("fail", "space-part", "gone")]


def test_an_empty_package_fails_when_most_of_its_modules_do(world):
    add(world, "lib")
    files = {"app/__init__.py": "", "app/a.py": "from lib import gone"}
    world.add("app", "1", files, requires=["lib"])
    world.add("app", "2", {**files, "app/b.py": "x = 1"}, requires=["lib"])
    assert failures(world.check("app==1", image=SLIM))
    assert not failures(world.check("app==2", image=SLIM))


@pytest.mark.parametrize(
    ("module", "last", "remedy"),
    [
        ("distutils", 11, "setuptools"),
        ("pkg_resources", 11, "setuptools<82"),
        ("cgi", 12, "legacy-cgi"),
    ],
)
def test_the_targets_python_decides_what_is_there(world, module, last, remedy):
    add(world, "app", f"import {module}")
    assert not world.check("app", image=f"python:3.{last}-slim-bookworm").findings
    (found,) = world.check("app", image=f"python:3.{last + 1}-slim-bookworm").findings
    assert (found.kind, found.remedies) == (Kind.MISSING_MODULE, (AddRequirement(remedy),))


@pytest.mark.parametrize(
    ("command", "fails"),
    [
        ("python -m venv /v && /v/bin/pip install app", False),
        ("uv venv /v && uv pip install -p /v app", True),
        ("uv venv --seed /v && uv pip install -p /v app", False),
        ("pip install app setuptools", False),
        ("pip install -U app setuptools", True),
        ("pip install app 'setuptools>=80'", True),
    ],
)
def test_setuptools_is_there_until_the_build_leaves_or_replaces_it(world, command, fails):
    add(world, "app", "import pkg_resources")
    add(world, "setuptools", version="82")
    assert bool(failures(build(world, f"FROM {OLD}", f"RUN {command}"))) == fails


@pytest.mark.parametrize(("more", "missing"), [("", [("tkinter",)]), ("python3-tk", [])])
def test_ubuntu_ships_tkinter_apart_and_setuptools_with_pip(world, more, missing):
    add(world, "app", "import pkg_resources, tkinter")
    apt = f"RUN apt-get install -y python3-pip {more}"
    report = build(world, "FROM ubuntu:24.04", apt, "RUN pip install app")
    assert [each.missing for each in failures(report)] == missing


def test_the_slim_images_lack_the_tk_that_tkinter_links(world):
    add(world, "app", "import tkinter")
    (found,) = failures(world.check("app", image=SLIM))
    assert found.hint == "apt-get install -y libtk8.6"
    assert not build(world, f"FROM {SLIM}", f"RUN {found.hint} && pip install app").findings
    assert not world.check("app", image="python:3.12-bookworm").findings


def test_an_unread_neighbour_may_provide_a_module_but_not_a_name(world):
    add(world, "app", "import gone\nfrom lib import old", requires=["lib"])
    add(world, "lib")
    world.sdist("other", "1")
    assert said(world.check("app", "other", image=SLIM)) == [
        ("fail", "app", "lib.old"),
        ("unchecked", "app", "gone"),
        ("unchecked", "other"),
    ]


def test_an_unread_dependency_is_reported_once(world):
    add(world, "app", "import other", requires=["other"])
    world.sdist("other", "1")
    assert said(world.check("app", image=SLIM)) == [("unchecked", "other")]


def test_the_later_of_two_wheels_gives_the_file(world):
    add(world, "app", "from lib import x")
    world.add("full", files={"lib.py": "x = 1"})
    world.add("bare", files={"lib.py": ""})
    steps = "RUN pip install app full", "RUN pip install bare"
    assert [f.partner for f in failures(build(world, f"FROM {SLIM}", *steps))] == ["bare"]
    assert not failures(build(world, f"FROM {SLIM}", *reversed(steps)))


@pytest.mark.parametrize(
    "text",
    [
        "type A[T] = list[T]",
        "class A[T: (int, str),\n U]:\n def f[V](self, a: os.PathLike): pass",
        "def f():\n return f'{x['a']}' + t'{y}'",
        "try: pass\nexcept ValueError, KeyError: pass",
        "lazy import other",
    ],
)
def test_newer_syntax_is_read(world, text):
    add(world, "app", f"{text}\nimport gone")
    (found,) = world.check("app", image=SLIM).findings
    assert f":{text.count(chr(10)) + 2} needs gone" in found.message


@pytest.mark.parametrize(
    "text",
    [
        "print 'x'",
        b"\xff\0",
        "x = " + "-" * 50_000 + "1",
        "x = " + "1+" * 50_000 + "1",
        "#" * (5 << 20),
    ],
    ids=["python-2", "binary", "unary", "sum", "large"],
)
def test_a_file_that_cannot_be_parsed_is_unchecked_and_offers_anything(world, text):
    add(world, "app", "from lib import x", requires=["lib"])
    add(world, "lib", text)
    assert said(world.check("app", image=SLIM)) == [("unchecked", "lib")]


def test_a_chain_past_the_limit_is_unchecked(world):
    files = {f"app/m{n}.py": f"try:\n from . import m{n + 1}\nfinally: pass" for n in range(400)}
    world.add("app", files={"app/__init__.py": "from . import m0", **files})
    (found,) = world.check("app", image=SLIM).findings
    assert found.severity is Verdict.UNCHECKED
    assert "100 nested imports" in found.message


def test_a_second_run_parses_nothing_and_still_sees_a_new_release(world, monkeypatch):
    add(world, "app", "from lib import old", requires=["lib"])
    add(world, "lib", "old = 1")
    assert not world.check("app", image=SLIM).findings
    with monkeypatch.context() as patch:
        patch.delattr(reader, "parse_outline")
        assert not world.check("app", image=SLIM).findings
        assert not world.check("app", image=OLD).findings
    add(world, "lib", "", "2")
    assert failures(world.check("app", image=SLIM))


def test_a_root_and_its_snapshot_give_the_same_answer(tmp_path):
    files = base() | {f"{SITE}/copied/__init__.py": ""}
    files |= installed(
        "app", "1", {"app.py": "import copied, gone, lib\nlib.old"}, requires=["lib"]
    )
    files |= installed("lib", "1", {"lib/__init__.py": "TOKEN = 'hidden'"})
    write_root(tmp_path / "root", files)
    pinguard.snapshot(str(tmp_path / "root"), tmp_path / "it.json")
    for where in ({"root": tmp_path / "root"}, {"snapshot": tmp_path / "it.json"}):
        (report,) = pinguard.check((), pinguard.Options(**where)).targets
        assert said(report) == [("fail", "app", "gone"), ("fail", "app", "lib.old")]
        assert report.findings[1].hint.startswith("install another release of lib")


def test_a_snapshot_of_the_first_release_leaves_imports_unchecked():
    old = Path(__file__).parents[2] / "released/samples/snapshot.json"
    (report,) = pinguard.check((), pinguard.Options(snapshot=old)).targets
    assert any("the imports of" in each.message for each in report.findings)
    assert not {Kind.MISSING_MODULE, Kind.MISSING_NAME} & {each.kind for each in report.findings}


def test_a_fallback_that_a_package_brings_back_is_the_one_named(world):
    add(world, "app", "try:\n import newer\nexcept ImportError:\n import pkg_resources")
    (found,) = world.check("app", image=SLIM).findings
    assert found.remedies == (AddRequirement("setuptools<82"),)


def test_a_step_that_was_not_read_puts_no_name_back(world):
    add(world, "app", "from lib import old", requires=["lib"])
    add(world, "lib")
    unread = "RUN pip install git+http://127.0.0.1:9/other.git", "RUN ./setup.sh"
    report = build(world, f"FROM {SLIM}", *unread, "RUN pip install app")
    assert [each.missing for each in failures(report)] == [("lib.old",)]


def test_releases_tells_those_that_import_from_the_others(world):
    add(world, "lib")
    add(world, "app", "from lib import old", "1", requires=["lib"])
    add(world, "app", "import lib", "2", requires=["lib"])
    found = pinguard.releases("app", world.options(image=SLIM)).targets[0].packages
    assert {str(each.version): each.verdict.value for each in found} == {"1": "fail", "2": "ok"}


@pytest.mark.parametrize("dockerfile", [True, False])
def test_the_projects_own_files_only_warn(world, dockerfile):
    add(world, "lib", "new = 1")
    files = {
        "requirements.txt": "lib",
        "serve.py": "import own.views\nimport undeclared",
        "own/views.py": "from lib import new, old\nfrom . import more",
        "own/plots.py": "import of_an_extra, distutils",
        "tests/test_it.py": "import pytest",
    }
    if dockerfile:
        files["Dockerfile"] = f"FROM {SLIM}\nCOPY . .\nRUN pip install -r requirements.txt"
    project = world.folder / "project"
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    report = world.check(str(project), image=None if dockerfile else SLIM)
    places = {
        (*f.missing, f.source.path.rpartition("/")[2], f.source.line) for f in report.findings
    }
    assert places == {
        ("undeclared", "serve.py", 2),
        ("lib.old", "views.py", 1),
        ("distutils", "plots.py", 1),
    }
    assert {each.severity for each in report.findings} == {Verdict.WARN}

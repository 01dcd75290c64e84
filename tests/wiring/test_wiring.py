import codecs
import json
import os
import subprocess
import sys
from difflib import SequenceMatcher
from pathlib import Path

import pytest

from pinguard.inputs.arguments import read_inputs
from pinguard.model.report import Pin
from pinguard.wiring.dockerfile import IN_IMAGE
from pinguard.wiring.steps import ConstrainedBuild, unwired, wire
from pinguard.wiring.uv import pinned_project, with_pins
from tests.kit.files import texts, write
from tests.kit.index import Index
from tests.kit.native import wheel

PINS = Path("constraints/gpu.txt")
COPY = "COPY constraints/gpu.txt /etc/pinguard/constraints.txt"
PIP = "ENV PIP_CONSTRAINT=/etc/pinguard/constraints.txt"
PIP_TOO = 'ENV PIP_CONSTRAINT="${PIP_CONSTRAINT} /etc/pinguard/constraints.txt"'
UV = "ENV UV_CONSTRAINT=/etc/pinguard/constraints.txt"
UV_PROJECT = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['alpha']\n"
PIN = Pin("alpha", "!=2", "needs CUDA 13")


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write({PINS: "# pinguard: needs CUDA 13\nalpha!=2\n"})


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    with Index(*(wheel(folder, name, v) for name in ("alpha", "beta") for v in "12")) as index:
        yield index


def attempt(name, base_env=()):
    return wire([ConstrainedBuild(build, PINS, dict(base_env)) for build in read_inputs([name])])


def wired(name, base_env=()):
    """Apply the edits, and check that they only add, that they work and that they are final."""
    changes = attempt(name, base_env)
    assert changes.left == []
    for edit in changes.edits():
        before = edit.path.read_bytes()
        blocks = SequenceMatcher(None, before, edit.content, autojunk=False).get_opcodes()
        assert {block[0] for block in blocks} <= {"equal", "insert"}
        edit.path.write_bytes(edit.content)
    assert [step for build in read_inputs([name]) for step in unwired(build, PINS)] == []
    assert attempt(name, base_env).edits() == []
    return Path(name).read_bytes().decode("utf-8", "replace")


@pytest.mark.parametrize(
    "expected",
    [
        f"""FROM python:3.12
        RUN apt-get install -y git
        +{COPY}
        +{PIP}
        # what this installs
        RUN true \\
          && pip install alpha
        RUN pip install beta""",
        f"""FROM python:3.12
        +{COPY}
        +{PIP}
        RUN pip install uv
        +{UV}
        RUN uv pip install --system alpha""",
        f"""FROM python:3.12 AS unused
        RUN pip install beta
        FROM python:3.12 AS Base
        +{COPY}
        +{PIP}
        RUN pip install beta
        FROM base
        RUN pip install alpha""",
        f"""FROM python:3.12 AS build
        +{COPY}
        +{PIP}
        RUN python -m venv /opt/venv && /opt/venv/bin/pip install alpha
        FROM python:3.12-slim
        COPY --from=build /opt/venv /opt/venv
        +{COPY}
        +{PIP}
        RUN /opt/venv/bin/pip install beta""",
        f"""FROM python:3.12
        +{COPY}
        +{PIP}
        RUN pip install beta
        COPY mine.txt /
        ENV PIP_CONSTRAINT=/mine.txt
        +{PIP_TOO}
        RUN <<END
        pip install alpha
        END""",
    ],
    ids=["before the first install", "uv", "inherited", "copied environment", "replaced variable"],
)
def test_a_dockerfile_gets_only_the_lines_that_it_needs(expected):
    lines = [line.removeprefix(" " * 8) for line in expected.split("\n")]
    write({"Dockerfile": "\n".join(s for s in lines if s[0] != "+"), "mine.txt": "beta<2"})
    assert wired("Dockerfile") == "\n".join(line.removeprefix("+") for line in lines)


@pytest.mark.parametrize(
    "command",
    [
        "uv pip install{} --system -c /mine.txt alpha",
        "PIP_CONSTRAINT= pip install{} alpha",
        "unset PIP_CONSTRAINT && \\\n python3 -m pip install{} alpha",
        "sudo pip3 install{} alpha",
    ],
)
def test_a_command_that_would_not_see_the_variable_gets_an_option(command):
    start = "FROM python:3.12\nCOPY mine.txt /\n"
    write({"Dockerfile": f"{start}RUN {command.format('')}", "mine.txt": ""})
    assert (
        wired("Dockerfile")
        == f"{start}{COPY}\nRUN {command.format(' -c /etc/pinguard/constraints.txt')}"
    )


def test_line_endings_the_mark_and_stray_bytes_stay():
    start = codecs.BOM_UTF8 + b"# caf\xe9\r\nFROM python:3.12\r\n"
    write({"Dockerfile": start + b"\tRUN pip install alpha"})
    wired("Dockerfile")
    added = f"\t{COPY}\r\n\t{PIP}\r\n".encode()
    assert Path("Dockerfile").read_bytes() == start + added + b"\tRUN pip install alpha"


@pytest.mark.parametrize("rule", ["*", "constraints/", "**/*.txt"])
def test_an_ignored_constraint_file_is_taken_back_in(rule):
    write({"Dockerfile": "FROM python:3.12\nRUN pip install alpha", ".dockerignore": rule})
    wired("Dockerfile")
    assert Path(".dockerignore").read_text() == f"{rule}\n!constraints/gpu.txt\n"


def pip_would_install(index, *arguments, env=()):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--dry-run", "--no-cache-dir", "-I"]
    command = [*pip, "--report", "-", "-i", index.url, *arguments]
    done = subprocess.run(command, env=os.environ | dict(env), check=True, stdout=subprocess.PIPE)
    chosen = (entry["metadata"] for entry in json.loads(done.stdout)["install"])
    return sorted(f"{each['name']}=={each['version']}" for each in chosen)


def uv(*arguments, env=()):
    command = [sys.executable, "-m", "uv", *arguments, "-q", "--no-cache", "-p", sys.executable]
    subprocess.run(command, env=os.environ | dict(env), check=True)


def test_the_variables_reach_real_pip_and_uv_and_keep_those_of_the_image(index):
    dockerfile = "FROM python:3.12\nRUN pip install alpha beta\nRUN uv pip install --system alpha"
    write({"Dockerfile": dockerfile, "vendor.txt": "beta<2"})
    assert PIP_TOO in wired("Dockerfile", {"PIP_CONSTRAINT": "vendor.txt"})
    [build] = read_inputs(["Dockerfile"])
    env = {
        name: value.replace("${PIP_CONSTRAINT}", "vendor.txt").replace(IN_IMAGE, str(PINS))
        for name, value in build.env.items()
    }
    assert pip_would_install(index, "alpha", "beta", env=env) == ["alpha==1", "beta==1"]
    uv("pip", "install", "--target", "site", "-i", index.url, "alpha", env=env)
    assert Path("site/alpha-1.dist-info").is_dir()


@pytest.mark.parametrize("content", [b"alpha", b"alpha \\\n", "alpha\r\n".encode("utf-16")])
def test_a_requirements_file_takes_the_pins_to_real_pip(index, content):
    write({"my app/requirements.txt": content})
    wired("my app/requirements.txt")
    assert pip_would_install(index, "-r", "my app/requirements.txt") == ["alpha==1"]


def test_a_compiled_file_is_wired_through_its_source():
    write({"requirements.in": "alpha\n", "requirements.txt": "alpha==2\n"})
    assert wired("requirements.txt") == "alpha==2\n"
    assert Path("requirements.in").read_text() == "alpha\n-c constraints/gpu.txt\n"


def test_pins_in_a_uv_project_reach_its_lock(index):
    write({"pyproject.toml": UV_PROJECT})
    uv("lock", "--default-index", index.url)
    assert pinned_project(read_inputs(["."])[0]) is None
    wired("uv.lock")
    uv("lock", "--default-index", index.url, "--locked")
    project = pinned_project(read_inputs(["."])[0])
    project.write_bytes(with_pins(project, [PIN]))
    uv("lock", "--default-index", index.url)
    assert texts(read_inputs(["."])[0].steps[0].demands) == ["alpha==1"]


@pytest.mark.parametrize(
    "settings",
    [
        "[tool.uv]",
        "[tool.uv.sources]\n",
        "[tool.uv.sources]\n[tool.uv]  # mine\npackage = false\n",
        "[tool.uv]\nconstraint-dependencies = ['beta<2']\n",
        "[tool.uv]\r\nconstraint-dependencies = [\r\n  'beta<2'  # a, b\r\n]\r\n",
        "[tool]\nuv = { constraint-dependencies = ['beta<2',] }\n",
    ],
)
def test_pins_come_and_go_in_a_uv_project_beside_the_users_own(settings):
    path = write({"pyproject.toml": (UV_PROJECT + settings).encode()})
    empty = wired("pyproject.toml")
    path.write_bytes(with_pins(path, [PIN, Pin("gamma", "<3", 'a "reason"\nof two lines')]))
    path.write_bytes(with_pins(path, [PIN]))
    assert with_pins(path, [PIN]) == path.read_bytes()
    constraints = read_inputs(["pyproject.toml"])[0].steps[0].constraints
    own = [("beta<2", False)] if "beta" in settings else []
    assert [(str(d.requirement), d.fallback) for d in constraints] == [*own, ("alpha!=2", True)]
    assert with_pins(path, []).decode() == empty


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"pyproject.toml": "[tool.poetry.dependencies]\nalpha = '*'"}, "Poetry takes no"),
        (
            {"pylock.toml": "lock-version='1'\npackages=[{name='a',version='1'}]"},
            "tool that writes",
        ),
        ({"pyproject.toml": UV_PROJECT}, "give `-c constraints/gpu.txt`"),
        ({"pyproject.toml": UV_PROJECT + "[tool]\nuv.package = false"}, "as a table"),
        ({"r.txt": "alpha", "setup.py": "open('r.txt')"}, "setup.py also uses"),
        ({"r.txt": "alpha", "Dockerfile": "COPY r.txt /"}, "Dockerfile also uses"),
        (
            {"app/Dockerfile": "FROM python:3.12\nCOPY r /\nRUN pip install -r /r", "app/r": "a"},
            "outside its build context",
        ),
    ],
)
def test_what_cannot_be_wired_is_said_and_left_alone(files, words):
    changes = attempt(str(write(files)))
    [reason] = changes.left
    assert words in reason
    assert changes.edits() == []


def test_two_targets_are_not_given_each_others_pins():
    write({"Dockerfile": "ARG BASE=python:3.12\nFROM $BASE\nRUN pip install alpha"})
    [build] = read_inputs(["Dockerfile"])
    changes = wire(
        [ConstrainedBuild(build, PINS), ConstrainedBuild(build, Path("constraints/cpu.txt"))]
    )
    assert changes.edits() == []
    assert "build argument" in changes.left[0]

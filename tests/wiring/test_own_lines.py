"""Edits to a requirement and to the final stage change only the words that they must."""

from pathlib import Path

import pytest
from packaging.requirements import Requirement

from pinguard.inputs.arguments import read_inputs
from pinguard.model.remedy import AddOsPackages, SetVariable
from pinguard.model.source import Source
from pinguard.wiring.edits import NotEditableError
from pinguard.wiring.final_stage import FinalStage, with_image
from pinguard.wiring.requirement_text import RequirementText

FROM = "FROM python:3.12-slim\n"
PROJECT = '[project]\nname = "app"\nversion = "1"\n'
POETRY = '[tool.poetry]\nname = "app"\nversion = "1"\n[tool.poetry.dependencies]\n'
LIBGL = AddOsPackages("apt-get install -y", ("libgl1",))
NEW_RUN = (
    "RUN apt-get update \\\n    && apt-get install -y --no-install-recommends libgl1 \\\n"
    "    && rm -rf /var/lib/apt/lists/*\n"
)


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text_of(name, text):
    Path(name).write_bytes(text.encode())
    lines = (line for build in read_inputs([name]) for s in build.steps for line in s.demands)
    return RequirementText(next(d for d in lines if d.requirement.name.lower().startswith("my")))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "requirements.txt",
            "# my-lib==1.1 is new\r\nMy_Lib[gpu] == {}  ; os_name=='posix' # why\r\n",
        ),
        ("requirements.txt", "other==1.1\nmy.lib \\\n  =={}"),
        ("pyproject.toml", PROJECT + "dependencies = ['other==1.1', 'my-lib=={}']  # why\n"),
        ("pyproject.toml", POETRY + 'other = "1.1"\nmy-lib = "{}"  # why\n'),
        ("pyproject.toml", POETRY + 'my-lib = {{ extras = ["gpu"], version = "=={}" }}\n'),
        ("setup.cfg", "[metadata]\nname = app\n[options]\ninstall_requires =\n    my-lib=={}\n"),
        (
            "setup.py",
            "from setuptools import setup\nsetup(name='a', install_requires=['my-lib=={}'])\n",
        ),
        ("Dockerfile", FROM + 'RUN pip install other==1.1 \\\n    "my-lib[gpu]=={}" && true\n'),
        ("Dockerfile", FROM + "ARG VERSION={}\nRUN pip install my-lib==${{VERSION}}\n"),
    ],
)
def test_only_the_version_changes(name, text):
    assert text_of(name, text.format("1.1")).with_specifier("==1.0").after == text.format("1.0")


def test_a_release_gets_its_own_hashes_in_the_layout_of_the_old():
    text = "my-lib=={} \\\r\n  --hash=sha256:{} \\\r\n  --hash=sha256:{}\r\n  # via app\r\n"
    old = text_of("requirements.txt", text.format("1.1", "a" * 64, "b" * 64))
    new = old.with_specifier("==1.0", ["c" * 64, "d" * 64])
    assert new.after == text.format("1.0", "c" * 64, "d" * 64)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("requirements.txt", "my-lib  # why\nz\n", "my-lib  # why\nnew<2\nz\n"),
        (
            "Dockerfile",
            FROM + "RUN pip install my-lib\n",
            FROM + "RUN pip install 'new<2' my-lib\n",
        ),
        (
            "pyproject.toml",
            PROJECT + 'dependencies = [\n  "my-lib",  # why\n]\n',
            PROJECT + 'dependencies = [\n  "my-lib",  # why\n  "new<2",\n]\n',
        ),
        ("pyproject.toml", POETRY + 'my-lib = "*"\n', POETRY + 'my-lib = "*"\nnew = "<2"\n'),
    ],
)
def test_a_requirement_is_added_beside_another(name, before, after):
    assert text_of(name, before).with_sibling(Requirement("new<2")).after == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("RUN apt-get install -y git && true\n", "RUN apt-get install -y git libgl1 && true\n"),
        (
            "RUN apt-get -q install -y \\\n  # why\n  git \\\n && true\n",
            "RUN apt-get -q install -y \\\n  # why\n  git \\\n  libgl1 \\\n && true\n",
        ),
        ("RUN dnf -y install git; true\n", "RUN dnf -y install git libgl1; true\n"),
        ("ENV A=1\nCOPY . .\n", f"ENV A=1\n{NEW_RUN}COPY . .\n"),
        (
            "RUN apt-get install -y git\nFROM debian\n",
            f"RUN apt-get install -y git\nFROM debian\n{NEW_RUN}",
        ),
    ],
)
def test_an_os_package_joins_the_final_stage(before, after):
    Path("Dockerfile").write_text(FROM + before)
    assert next(FinalStage(Path("Dockerfile"), None).with_os_packages(LIBGL)).after == FROM + after


def test_a_new_command_runs_as_root():
    text = "FROM debian AS base\nUSER app\nFROM base\n"
    Path("Dockerfile").write_text(text)
    [edit] = FinalStage(Path("Dockerfile"), None).with_os_packages(LIBGL)
    assert edit.after == f"{text}USER root\n{NEW_RUN}USER app\n"


def test_a_variable_is_set_in_the_named_stage():
    text = 'FROM debian AS run\nRUN true\n{}CMD ["app"]\nFROM run AS test\n'
    Path("Dockerfile").write_text(text.format(""))
    edit = FinalStage(Path("Dockerfile"), "run").with_variable(SetVariable("A", "1"))
    assert edit.after == text.format("ENV A=1\n")


def test_an_image_is_replaced_only_where_it_is_spelt_out():
    Path("Dockerfile").write_text("FROM a:1 AS one\nFROM a:$TAG\n")
    assert with_image(Source("Dockerfile", 1), "a:1", "a:2").after.startswith("FROM a:2 AS one\n")
    with pytest.raises(NotEditableError, match="Dockerfile:2 does not spell out a:1"):
        with_image(Source("Dockerfile", 2), "a:1", "a:2")

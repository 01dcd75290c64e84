"""A report names what the user may have meant and the run left out."""

import shlex

import pytest

import pinguard
from pinguard.cli.main import main
from tests.kit.files import write
from tests.kit.world import CUDA_12, World

PROJECT = """
[project]
name = "app"
version = "1"
dependencies = ["plain"]

[project.optional-dependencies]
docs = ["sphinx"]
fast = ["engine-gpu"]
"""


@pytest.fixture
def world(tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    monkeypatch.chdir(tmp_path / "app")
    world = World(tmp_path)
    world.add("plain", extras=["parquet"])
    world.native("engine-gpu", "1.0", "libcublas.so.13")
    return world


def passed_over(result):
    return [note for note in result.notes if "passed over" in note]


def test_a_folder_names_what_it_passed_over_with_commands_that_work(world):
    write(
        {
            "Dockerfile": f"FROM {CUDA_12}\nCOPY . .\nRUN pip install -r requirements.txt\n",
            "web/Dockerfile": "FROM nginx\n",
            "requirements.txt": "-r requirements/base.txt\n",
            "requirements/base.in": "plain\n",
            "requirements/base.txt": "plain\n",
            "requirements-dev.txt": "pytest\n",
            "train/requirements.txt": "engine-gpu\n",
            "third_party/other/requirements.txt": "torch\n",
            "pyproject.toml": PROJECT,
        }
    )
    notes = passed_over(world.check("."))
    assert [note.partition(";")[0] for note in notes] == [
        "Dockerfiles passed over: web/Dockerfile",
        "requirements files passed over: train/requirements.txt, requirements-dev.txt",
        "GPU extras passed over: fast",
    ]
    for note in notes[1:]:
        _, *command = shlex.split(note.split("`")[1])
        assert main([*command, "--no-index", "-f", str(world.wheels)]) == 1


def test_what_was_checked_is_not_named(world):
    write({"pyproject.toml": PROJECT})
    assert passed_over(world.check(".", extras=["fast"])) == []


def test_the_list_is_bounded(world):
    write({"pyproject.toml": PROJECT, **{f"{n}/requirements.txt": "a\n" for n in range(30)}})
    assert "and 27 more; try" in passed_over(world.check("."))[0]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("plain[parqet]", "plain 1.0 has no extra `parqet`; did you mean `parquet`?"),
        ("plain[cuda]", "plain 1.0 has no extra `cuda`; it has parquet"),
        ("plain[Parquet]", None),
        ("plain\nplain[cuda]; sys_platform == 'win32'", None),
    ],
)
def test_an_extra_that_does_not_exist_is_a_warning(world, line, said):
    write({"requirements.txt": line})
    expected = (f"requirements.txt:1: {said}",) if said else ()
    assert world.check("requirements.txt").warnings == expected
    assert world.pin("requirements.txt").warnings == expected


def test_the_command_names_an_image_for_the_gpu_if_there_is_one(world):
    files = {"Dockerfile": "python:3.12-slim-bookworm", "gpu.Dockerfile": CUDA_12}
    write({name: f"FROM {image}\nRUN pip install plain" for name, image in files.items()})
    write({"train/requirements.txt": "engine-gpu"})
    last = pinguard.check(".", world.options(image=None)).targets[-1]
    assert passed_over(last)[0].endswith(f"--image {CUDA_12}`")

"""The pages on inputs, Dockerfiles and the configuration say what happens."""

import json
import re
import shlex
from pathlib import Path

import pytest

from pinguard.cli.main import main
from pinguard.conda import archives, environment
from pinguard.dockerfile import budget, instructions, stages, tree
from pinguard.dockerfile.shell import interpreter, words
from pinguard.project import conditions, requirements, text
from pinguard.project.config import tables
from pinguard.project.pyproject import installing
from pinguard.targets.hardware import machines
from tests.kit.files import write
from tests.kit.manual import examples, read
from tests.kit.native import wheel
from tests.kit.world import CUDA_12, SLIM

[TARGETS] = examples("configuration.md#targets", "toml")
[IMAGES] = examples("configuration.md#private-images", "toml")
[IGNORES] = examples("configuration.md#ignores", "toml")
BY_ARGUMENT = "ARG CUDA=13.0.2\nFROM nvidia/cuda:${CUDA}-cudnn-devel-ubuntu24.04 AS runtime\n"


@pytest.fixture
def run(world, capsys):
    """A command's exit code and its targets, with the world's wheels as the only index."""

    def run(command):
        index = ["--no-index", "--find-links", str(world.wheels), "--offline", "--format", "json"]
        status = main([*shlex.split(command, comments=True)[1:], *index])
        return status, json.loads(capsys.readouterr().out)["targets"]

    return run


def releases(target):
    return [f"{package['name']} {package['version']}" for package in target["packages"]]


def test_each_input_on_the_page_is_judged(world, run):
    for name, version in ("image", "1"), ("listed", "1"), ("listed", "2"), ("extra", "1"):
        world.add(name, version)
    write(
        {
            "Dockerfile": f"FROM {SLIM}\nRUN pip install image",
            "requirements.txt": "listed",
            "limits.txt": "listed<2",
            "pyproject.toml": "project = { name = 'app', optional-dependencies.gpu = ['extra'] }",
        }
    )
    [commands] = examples("check-a-project.md", "sh")
    judged = [releases(run(command)[1][0]) for command in commands.splitlines()]
    assert judged == [["image 1"], ["listed 1"], ["extra 1"]]


def test_the_options_for_a_dockerfile_choose_its_stage_and_its_base(world, run):
    world.native("engine", "1", "libcublas.so.12")
    lines = "COPY gpu.txt .\nRUN pip install -r gpu.txt\nFROM runtime\nRUN pip install tester"
    world.add("tester", "1")
    write({"docker/gpu.Dockerfile": BY_ARGUMENT + lines, "gpu.txt": "engine"})
    [commands] = examples("check-a-dockerfile.md#choose-the-build", "sh")
    results = [(status, t["cuda"], releases(t)) for status, [t] in map(run, commands.splitlines())]
    assert results == [(1, "13.0", ["engine 1", "tester 1"]), (0, "12.9", ["engine 1"])]


def test_each_configured_target_is_judged_and_gets_its_own_file(world, run):
    wheel(world.wheels, "engine", "1", {"engine.py": ""}, tag="py3-none-any")
    write({"pinguard.toml": TARGETS, "docker/Dockerfile": BY_ARGUMENT + "RUN pip install engine"})
    status, targets = run("pinguard pin .")
    assert status == 0
    assert [(t["cuda"], t["arch"]) for t in targets] == [("12.9", "x86_64"), ("13.0", "aarch64")]
    assert sorted(path.name for path in Path("constraints").iterdir()) == ["arm.txt", "hopper.txt"]


def test_a_described_image_has_the_libraries_of_its_table(world, run):
    world.native("engine", "1", "libcublas.so.12", "libGL.so.1", "libcompany.so.2")
    write({"pinguard.toml": IMAGES})
    status, [target] = run("pinguard check engine --strict --image registry.example.org/ml/base:7")
    assert (status, target["findings"]) == (0, [])


def test_an_ignore_lets_its_finding_pass(world, run):
    world.native("opencv-python", "1", "libGL.so.1")
    command = f"pinguard check opencv-python --image {SLIM}"
    assert run(command)[0] == 1
    write({"pinguard.toml": IGNORES})
    assert run(command)[0] == 0


def test_init_makes_the_edit_that_is_shown(world):
    [diff] = examples("pin-releases.md", "diff")
    before = re.sub(r"(?m)^ |^\+.*\n", "", diff)
    assert CUDA_12 in before
    write({"Dockerfile": before, "pinguard.toml": "[targets.gpu]"})
    assert main(["init", "--yes"]) == 0
    assert Path("Dockerfile").read_text() == re.sub(r"(?m)^[ +]", "", diff)


@pytest.mark.parametrize(
    ("title", "keys"),
    [("targets", ("version", *tables._TARGET_KEYS)), ("private-images", tables._IMAGE_KEYS)],
)
def test_the_tables_list_every_key(title, keys):
    cells = re.findall(r"(?m)^\| (`.*?) \|", read(f"configuration.md#{title}"))
    assert sorted(re.findall(r"[\w-]+", " ".join(cells))) == sorted(keys)


@pytest.mark.parametrize(
    ("page", "limits"),
    [
        (
            "trust.md#project-files",
            [
                *(text.MAX_FILE_BYTES >> 20, requirements.MAX_INCLUDE_DEPTH),
                *(requirements.MAX_INCLUDES, installing.MAX_PROJECT_DEPTH),
                *(conditions.MAX_ALTERNATIVES, environment.MAX_PACKAGES),
                *(archives.MAX_INFO_BYTES >> 20, machines.MAX_MACHINES),
            ],
        ),
        (
            "trust.md#dockerfiles",
            [
                *(instructions.MAX_DOCKERFILE_SIZE, budget.MAX_VALUE_SIZE, budget.MAX_CHARACTERS),
                *(budget.MAX_COMMANDS, budget.MAX_DEPTH, words.MAX_NESTING),
                *(stages.MAX_STAGE_CHAIN, tree.MAX_FILES, interpreter.MAX_ROUNDS),
            ],
        ),
    ],
)
def test_the_stated_limits_are_those_in_force(page, limits):
    stated = re.findall(r"\d[\d,]*", read(page))
    assert [int(number.replace(",", "")) for number in stated] == limits

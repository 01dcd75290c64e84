"""A base image that cannot be seen does not end a check."""

from pathlib import Path

import pytest

import pinguard
from pinguard.cli.main import main
from tests.kit.loopback import Said, Server
from tests.kit.world import SLIM, failures, library, verdicts, versions


@pytest.fixture
def registry():
    with Server(lambda _: Said(wire="drop")) as server:
        yield server


@pytest.fixture
def dockerfile(registry):
    def write(run, base=None, name="Dockerfile"):
        base = base or f"127.0.0.1:{registry.port}/team/base:1"
        Path(name).write_text(f"ARG BASE\nFROM {base}\nRUN {run}\n")
        return name

    return write


def check(world, *inputs, **options):
    return pinguard.check(inputs, world.options(image=None, **options))


def exit_code(world, *arguments):
    return main(["check", *arguments, "--no-index", "--find-links", str(world.wheels)])


@pytest.fixture
def cuda_13(world):
    files = {"gpu/libcudart.so.13": library("libcudart.so.13")}
    world.add("nvidia-cuda-runtime", "13.0", files)
    world.native("framework", "2", "libcudart.so.13", requires=["nvidia-cuda-runtime"])


@pytest.mark.parametrize(("base", "hint"), [(None, "pinguard snapshot"), ("$BASE", "--build-arg")])
def test_what_needs_the_image_is_unchecked_and_the_rest_is_judged(world, dockerfile, base, hint):
    world.native("viewer", "1", "libGL.so.1", "libcublas.so.12")
    world.native("plain", "1", "libm.so.6")
    report = check(world, dockerfile("pip install viewer plain", base))
    (target,) = report.targets
    assert verdicts(target) == {"plain": "ok", "viewer": "unchecked"}
    (unseen,) = [each for each in target.findings if each.package is None]
    assert (str(unseen.source), hint in unseen.hint) == ("Dockerfile:2", True)
    assert (len(report.errors), target.complete) == (1, False)
    assert any("3.12 is assumed" in note for note in target.notes)


@pytest.mark.usefixtures("cuda_13")
@pytest.mark.parametrize(
    ("run", "python", "verdict"),
    [
        ("pip install framework==2", None, "fail"),
        ("pip install framework", "3.11", "unchecked"),
        ("python3 -m venv /v && /v/bin/pip install framework", None, "unchecked"),
        ("python3 -m venv /v && /v/bin/pip install framework", "3.11", "fail"),
    ],
)
def test_only_a_release_that_is_sure_to_be_installed_fails(world, dockerfile, run, python, verdict):
    (target,) = check(world, dockerfile(run), driver="550", python=python).targets
    assert verdicts(target)["framework"] == verdict
    assert [each.kind for each in failures(target)] == ["driver-too-old"] * (verdict == "fail")


def test_another_python_is_tried_when_nothing_fits_the_first_guess(world, dockerfile):
    world.add("old", "1", headers=["Requires-Python: <3.11"])
    (target,) = check(world, dockerfile("pip install old")).targets
    assert (versions(target), target.target.python.minor) == ({"old": "1"}, "3.10")
    assert [note for note in target.notes if "Python" in note] == [
        "nothing says which Python the image has, so 3.10 is assumed; --python names another"
    ]


def test_a_package_that_only_the_image_may_have_is_no_error_of_the_build(world, dockerfile):
    (target,) = check(world, dockerfile("pip install house")).targets
    assert target.verdict == "unchecked"
    assert any("house was not found" in each.message for each in target.findings)


@pytest.mark.usefixtures("cuda_13")
def test_exit_codes(world, dockerfile):
    name = dockerfile("pip install framework==2")
    assert exit_code(world, name) == 2
    assert exit_code(world, name, "--offline-ok") == 0
    assert exit_code(world, name, "--driver", "550") == 1
    dockerfile("pip install framework==2", name="Dockerfile.b")
    assert exit_code(world, ".") == 2
    dockerfile("pip install framework==2", SLIM, "Dockerfile.b")
    assert exit_code(world, ".") == 0


def test_pin_needs_the_image(world, dockerfile):
    world.add("plain")
    with pytest.raises(pinguard.PinguardError, match="unknown image"):
        pinguard.pin(dockerfile("pip install plain"), world.options(image=None))


def test_a_misspelt_image_option_is_still_an_error(world, registry):
    world.add("plain")
    with pytest.raises(pinguard.PinguardError, match="did you mean nvidia/cuda"):
        world.check("plain", image="nvida/cuda:12.9.0-base-ubuntu24.04", offline=True)
    assert verdicts(world.check("plain", image=f"{registry.origin}/base:1")) == {"plain": "ok"}


def test_a_dead_registry_is_given_up_once_a_run(world, dockerfile, registry):
    world.add("plain")
    for name in "abc":
        dockerfile("pip install plain", f"127.0.0.1:{registry.port}/{name}:1", f"Dockerfile.{name}")
    assert len(check(world, ".").targets) == 3
    assert {each.path.split("/")[2] for each in registry.requests} <= {"", "a"}

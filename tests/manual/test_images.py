"""The examples for private images, snapshots and MPI."""

import json
import shlex
from pathlib import Path

import pytest

from pinguard.cli.main import main
from tests.kit import fatbins
from tests.kit.images import Image
from tests.kit.loopback import Server
from tests.kit.manual import examples
from tests.kit.native import shared_object
from tests.kit.registry import log_in
from tests.kit.roots import LIB, base, write_root
from tests.kit.world import CUDA_12

REGISTRY = "registry.example.org"


@pytest.fixture
def pinguard(world, monkeypatch, capsys):
    """Runs a command line on the world's wheels, and gives its exit code and output."""
    log_in(monkeypatch, world.folder)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(world.wheels))
    return lambda line: (main(shlex.split(line)[1:]), "".join(capsys.readouterr()))


def build_on(image, packages):
    Path("Dockerfile").write_text(f"FROM {image}\nRUN pip install {packages}\n")


def verdicts(pinguard):
    (target,) = json.loads(pinguard("pinguard check Dockerfile --offline --format json")[1])[
        "targets"
    ]
    return {package["name"]: package["verdict"] for package in target["packages"]}


def test_the_stated_facts_describe_a_private_image(world, pinguard):
    (facts,) = examples("configuration.md#private-images", "toml")
    Path("pinguard.toml").write_text(facts)
    world.native("stated", "1.0", "libcompany.so.2", "libGL.so.1", "libcudnn.so.9")
    world.native("unlisted", "1.0", "libother.so.1")
    world.native("newer", "1.0", "libcublas.so.13")
    build_on(f"{REGISTRY}/ml/base:2.4", "stated unlisted newer")
    assert verdicts(pinguard) == {"stated": "ok", "unlisted": "unchecked", "newer": "fail"}


def test_a_snapshot_is_taken_used_and_named_in_the_configuration(world, pinguard):
    (commands,) = examples("choose-an-image.md", "sh")
    (settings,) = examples("choose-an-image.md", "toml")
    take, check = commands.splitlines()
    world.native("met", "1.0", "libacme.so.2")
    world.native("unmet", "1.0", "libother.so.1")
    image = Image(base() | {f"{LIB}/libacme.so.2": shared_object("libacme.so.2")})
    with Server(lambda asked: image.answer(asked, tag="2.4")) as server:
        host = f"127.0.0.1:{server.port}"
        assert pinguard(take.replace(REGISTRY, host))[0] == 0
    build_on(f"{host}/ml/base:2.4", "met")
    assert pinguard(check)[0] == 0

    Path("pinguard.toml").write_text(settings.replace(REGISTRY, host))
    build_on(f"{host}/ml/base:2.4", "met unmet")
    assert verdicts(pinguard) == {"met": "ok", "unmet": "fail"}


def test_a_fleet_is_checked_and_pinned(world, pinguard):
    (commands,) = examples("check-gpus.md#a-fleet", "sh")
    check, pin = commands.splitlines()
    for version, targets in ("1.0", ["sm_70", "sm_120"]), ("1.1", ["sm_120"]):
        kernels = fatbins.library(nv=fatbins.container(*targets))
        world.add("kernels", version, {"kernels/libkernels.so": kernels})
    build_on(CUDA_12, "kernels")
    Path("fleet.csv").write_text("Tesla V100-SXM2-32GB, 535.104.05\n")
    code, output = pinguard(check)
    assert (code, "V100@535.104.05" in output) == (1, True)
    assert "kernels!=1.1" in pinguard(pin)[1]


def test_an_mpi_is_shown_and_can_be_required(world, pinguard):
    (commands,) = examples("check-gpus.md#mpi", "sh")
    info, check = commands.splitlines()
    write_root("rootfs", base() | {f"{LIB}/libmpi.so.40": shared_object("libmpi.so.40")})
    code, output = pinguard(info)
    assert (code, "Open MPI" in output) == (0, True)

    world.native("binding", "1.0", "libmpi.so.40")
    build_on(f"{CUDA_12}\nRUN apt-get install -y openmpi-bin", "binding")
    assert pinguard(check.partition(" --require")[0])[0] == 0
    assert pinguard(check)[0] == 1

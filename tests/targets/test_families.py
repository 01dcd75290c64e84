"""Images that are described from their published recipes."""

import pytest

import pinguard
from pinguard.data import table
from pinguard.model.build import PythonChoice
from pinguard.targets.catalogue import UnknownImageError, describe_config
from tests.kit.described import image, state
from tests.kit.world import verdicts, versions


def summary(target):
    system = f"{target.distro.name}{target.distro.release}" if target.distro else "?"
    python = "?" if target.python.guessed else target.python.minor
    return f"{system} {python} {target.cuda or target.rocm or '-'}"


def packages(target):
    return {each.name: str(each.version) for each in target.files.installed(target.python)}


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("tensorflow/tensorflow:2.16.1-gpu", "ubuntu22.04 3.11 12.3"),
        ("tensorflow/tensorflow:2.13.0-gpu-jupyter", "ubuntu20.04 3.8 11.8"),
        ("tensorflow/tensorflow:2.9.1-gpu", "? ? -"),
        ("tensorflow/tensorflow:2.19.0", "ubuntu22.04 3.11 -"),
        ("vllm/vllm-openai:v0.16.0", "ubuntu22.04 3.12 12.9"),
        ("vllm/vllm-openai:v0.15.1-cu130", "ubuntu22.04 3.12 13.0"),
        ("vllm/vllm-openai:v0.10.1.1", "ubuntu22.04 3.12 12"),
        ("vllm/vllm-openai:v0.22.0-x86_64-cu129-ubuntu2404", "ubuntu24.04 3.12 12.9"),
        ("runpod/pytorch:2.0.1-py3.10-cuda11.8.0-devel", "? 3.10 11.8.0"),
        ("ghcr.io/mamba-org/micromamba:1.4-jammy-cuda-12.1.1", "ubuntu22.04 ? 12.1.1"),
        ("ghcr.io/prefix-dev/pixi:0.40.0-noble-cuda-12.6.3", "ubuntu24.04 3.12 12.6.3"),
        ("gcr.io/distroless/python3-debian11", "debian11 3.9 -"),
        ("lmsysorg/sglang:v0.4.9.post5-cu128-b200", "? ? 12.8"),
        ("runpod/pytorch:2.4.0-py3.11-cuda12.4.1-devel-ubuntu22.04", "ubuntu22.04 3.11 12.4.1"),
        ("runpod/pytorch:1.0.7-cu1281-torch280-ubuntu2404", "ubuntu24.04 3.12 12.8.1"),
        ("rayproject/ray:2.48.0-py311-cu121", "ubuntu22.04 3.11 12.1"),
        ("rayproject/ray:2.48.0", "ubuntu22.04 ? -"),
        ("continuumio/miniconda3:23.10.0-1", "debian11 3.11 -"),
        ("condaforge/mambaforge:24.3.0-0", "ubuntu20.04 ? -"),
        ("mambaorg/micromamba:2.3.2-cuda12.8.1-ubuntu24.04", "ubuntu24.04 ? 12.8.1"),
        ("mambaorg/micromamba:1.5.8-jammy", "ubuntu22.04 ? -"),
        ("public.ecr.aws/lambda/python:3.11", "amzn2 3.11 -"),
        ("amazon/aws-lambda-python:3.12", "amzn2023 3.12 -"),
        ("gcr.io/distroless/python3-debian12:nonroot", "debian12 3.11 -"),
        ("opensuse/leap:15.6", "opensuse15 3.6 -"),
    ],
)
def test_a_tag_gives_only_what_its_recipe_states(name, facts):
    target = image(name)
    assert summary(target) == facts
    assert not any("mirror" in note for note in target.notes)


def test_a_gpu_image_may_have_the_rest_of_its_own_toolkit_and_no_other():
    target = image("vllm/vllm-openai:v0.16.0")
    sonames = "libcudart.so.12", "libcublas.so.12", "libcudnn.so.9", "libcudart.so.13"
    assert [state(target, each) for each in sonames] == ["there", "unsure", "unsure", "absent"]
    assert not target.nvcc_known


def test_vllm_comes_with_the_torch_that_it_pins():
    found = packages(image("vllm/vllm-openai:v0.9.2"))
    assert (found["vllm"], found["torch"], found["numpy"]) == ("0.9.2", "2.7.0", "0+unknown")


def test_a_stated_python_settles_a_guess_and_keeps_the_packages():
    target = image("rayproject/ray:2.48.0", version="3.9")
    assert (summary(target), packages(target)["ray"]) == ("ubuntu22.04 3.9 -", "2.48.0")
    assert not any("assumed" in note for note in target.notes)


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("rocm/pytorch:latest", "taken to mean ROCm 10.0"),
        ("pytorch/pytorch", "taken to mean pytorch/pytorch:2.2.1-cuda12.1"),
        ("tensorflow/tensorflow:latest-gpu", "release 2.21, ubuntu22.04, Python 3.11, CUDA 12.3"),
        ("vllm/vllm-openai:v0.99.0", "the catalogue is older than this tag"),
        ("nvcr.io/nvidia/pytorch:29.01-py3", "it knows this image up to 26.12"),
        ("gcr.io/distroless/python3", "taken to mean debian13, Python 3.13"),
    ],
)
def test_without_its_registry_a_moving_or_newer_tag_says_what_it_is_taken_for(name, note):
    with pytest.raises(UnknownImageError):
        image(name)
    (report,) = pinguard.info(options=pinguard.Options(image=name, offline=True)).targets
    assert any(note in each for each in report.target.notes)


@pytest.mark.parametrize(
    ("name", "is_newer"),
    [
        ("pytorch/pytorch:2.40.0-cuda13.0-cudnn9-runtime", True),
        ("pytorch/pytorch:2.9.1-cuda13.0-cudnn9-runtime", False),
        ("nvidia/cuda:13.40.0-base-ubuntu24.04", True),
        ("rocm/pytorch:rocm10.40_ubuntu24.04_py3.12_pytorch_release_2.13.0", True),
        ("python:3.40-slim-trixie", True),
        ("python:3.15.2-slim-trixie", False),
        ("debian:13.2", False),
    ],
)
def test_a_tag_that_its_grammar_reads_may_still_be_newer_than_the_catalogue(name, is_newer):
    assert any("older than this tag" in note for note in image(name).notes) == is_newer


@pytest.mark.parametrize(
    "name",
    [
        "pytorch/pytorch:1.12.1-cuda11.3-cudnn8-runtime",
        "nvcr.io/nvidia/pytorch:22.12-py3",
        "vllm/vllm-openai:gptoss",
    ],
)
def test_a_tag_with_no_recipe_keeps_its_torch_and_fails_no_gpu_library(world, name):
    world.add("torch", "2.7.1")
    world.add("torchvision", "0.22.1", requires=["torch==2.7.1"])
    world.native("user", "1", "libcublas.so.11", requires=["torchvision"])
    report = world.check("user", image=name, offline=True)
    assert versions(report)["torchvision"] == "0+unknown"
    assert verdicts(report)["user"] == "unchecked"


def test_what_a_registry_says_is_joined_with_the_familys_packages():
    name, env = "vllm/vllm-openai:latest", {"CUDA_VERSION": "12.8.1"}
    target = describe_config(name, env, [], {}, arch=None, python=PythonChoice())
    assert (str(target.cuda), packages(target)["torch"]) == ("12.8.1", "2+unknown")


def test_a_newer_tag_fails_no_gpu_library(world):
    world.native("engine", "1", "libcublas.so.12")
    found = [
        world.check("engine", image=f"vllm/vllm-openai:{tag}", offline=True).verdict
        for tag in ("v0.35.0", "v0.99.0")
    ]
    assert found == ["fail", "unchecked"]


@pytest.mark.parametrize("family", table("image-families")["family"], ids=lambda f: f["example"])
def test_each_family_reads_its_own_example(family):
    options = pinguard.Options(image=family["example"], offline=True)
    assert pinguard.info(options=options).targets[0].target.name == family["example"]


@pytest.mark.parametrize(
    "prefix", ["git.example.org/team/dependency_proxy/containers", "harbor.example.org/dockerhub"]
)
def test_a_proxy_of_docker_hub_holds_its_official_images(prefix):
    target = image(f"{prefix}/python:3.11-slim-bookworm")
    assert target.python.minor == "3.11"
    assert "it is taken to be a mirror of library/python" in target.notes

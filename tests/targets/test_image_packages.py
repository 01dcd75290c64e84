"""The Python packages that an image comes with."""

from pathlib import Path

import pytest

from tests.kit.described import image, state
from tests.kit.world import SLIM, failures, verdicts, versions

NGC = "nvcr.io/nvidia/pytorch:25.01-py3"
TORCH_2_3 = "pytorch/pytorch:2.3.1-cuda12.1-cudnn8-runtime"


@pytest.mark.parametrize(
    ("base", "requirement", "chosen"),
    [
        (NGC, "numpy", "0+unknown"),
        (NGC, "numpy[extra]", "0+unknown"),
        (NGC, "numpy>=2", "0+unknown"),
        (NGC, "numpy==2.1", "2.1"),
        (TORCH_2_3, "numpy>=1.20,<3", "1+unknown"),
        (TORCH_2_3, "numpy==1.*", "1+unknown"),
        (TORCH_2_3, "numpy>=2", "2.1"),
    ],
)
def test_an_unknown_release_is_kept_unless_it_cannot_be_meant(world, base, requirement, chosen):
    world.add("numpy", "2.1")
    world.add("user", requires=[requirement])
    report = world.check("user", image=base)
    assert versions(report)["numpy"] == chosen
    assert verdicts(report)["numpy"] == ("ok" if chosen == "2.1" else "unchecked")


@pytest.mark.parametrize(
    ("base", "names"),
    [(NGC, ["apex", "flash-attn", "torchvision"]), (TORCH_2_3, ["torchaudio", "torchvision"])],
)
def test_replacing_torch_names_what_was_compiled_against_it(world, base, names):
    world.add("torch", "2.7.1")
    (finding,) = world.check("torch==2.7.1", image=base).findings
    assert (finding.package, finding.severity) == ("torch", "warn")
    assert all(name in finding.detail for name in names)


@pytest.mark.parametrize(
    ("torch", "asked", "verdict"),
    [
        ("2.7.1", "flash-attn", "fail"),
        ("2.7.1", "trainer", "fail"),
        ("2.7.1", "flash-attn>=2.8", "unchecked"),
        ("2.7.1", "flash-attn==2.8", "warn"),
        ("2.7.1", "torch-tensorrt", "warn"),
        ("2.6.0", "flash-attn", "warn"),
    ],
)
def test_replacing_torch_under_a_package_that_is_needed_fails(world, torch, asked, verdict):
    world.add("torch", torch)
    world.add("flash-attn", "2.8")
    world.add("torch-tensorrt", "2.7", requires=["torch==2.7.1"])
    world.add("trainer", requires=["apex"])
    assert verdicts(world.check(f"torch=={torch}", asked, image=NGC))["torch"] == verdict


def test_a_later_step_breaks_the_torchvision_that_an_earlier_one_kept(world):
    world.add("torch", "2.7.1")
    steps = "RUN pip install torchvision\nRUN pip install torch==2.7.1\n"
    Path("Dockerfile").write_text(f"FROM {TORCH_2_3}\n{steps}")
    (failure,) = failures(world.check("Dockerfile", image=None))
    assert (failure.package, str(failure.source)) == ("torch", "Dockerfile:3")
    assert "asks for torchvision" in failure.detail


def test_companions_that_are_asked_for_move_with_torch(world):
    world.add("torch", "2.7.1")
    world.add("torchvision", "0.22.1", requires=["torch==2.7.1"])
    world.add("torchaudio", "2.7.1", requires=["torch==2.7.1"])
    report = world.check("torch==2.7.1", "torchvision", "torchaudio", image=TORCH_2_3)
    assert (versions(report)["torchvision"], report.findings) == ("0.22.1", ())


@pytest.mark.parametrize(
    ("name", "choice", "complete"),
    [(SLIM, {}, True), (NGC, {}, False), (NGC, {"prefix": "/v", "isolated": True}, True)],
)
def test_a_python_says_whether_its_packages_are_all_known(name, choice, complete):
    assert (image(name, **choice).python.unlisted is None) == complete


@pytest.mark.parametrize(
    ("month", "facts"),
    [
        ("24.05", "12.3.2 3.10 2.3.0a0"),
        ("24.11", "12.6.2 3.10 2.5.0a0"),
        ("25.08", "12.9.0 3.12 2.8.0a0"),
    ],
)
def test_tritons_tensorrt_llm_images_lag_behind_their_month(month, facts):
    target = image(f"nvcr.io/nvidia/tritonserver:{month}-trtllm-python-py3")
    torch = target.files.installed(target.python)[0]
    assert f"{target.cuda} {target.python.minor} {torch.version.public}" == facts


@pytest.mark.parametrize(
    "name",
    [
        "nvidia/cuda:13.1.0-runtime-ubuntu24.04",
        "nvidia/cuda:12.6.0-runtime-amzn2023",
        "pytorch/pytorch:2.10.0-cuda13.0-cudnn9-devel",
    ],
)
def test_some_toolkits_come_without_nccl(name):
    assert state(image(name), "libnccl.so.2") == "absent"


def test_pytorchs_newer_devel_images_have_no_forward_compatibility():
    target = image("pytorch/pytorch:2.10.0-cuda13.0-cudnn9-devel")
    assert (str(target.nvcc), target.files.locate("libcuda.so.1")) == ("13.0", [])

import pytest

from pinguard.data import table
from pinguard.targets.remedies import remedy as remedy_for
from tests.kit.described import image, install, state

SLIM = "python:3.11-slim-bookworm"


def remedy(*arguments):
    found = remedy_for(*arguments)
    return found and str(found)


@pytest.mark.parametrize(
    ("name", "sonames", "hint"),
    [
        (SLIM, "libGL.so.1 libglib-2.0.so.0", "apt-get install -y libgl1 libglib2.0-0"),
        ("ubuntu:24.04", "libglib-2.0.so.0", "apt-get install -y libglib2.0-0t64"),
        ("ubuntu:22.04", "libavcodec.so.58", "apt-get install -y libavcodec58"),
        ("ubuntu:22.04", "libavcodec.so.59", None),
        (SLIM, "libmpi.so.12 libmpi.so.40", "apt-get install -y openmpi-bin"),
        (SLIM, "libacme.so.1", None),
        ("rockylinux:9", "libGL.so.1 libxcb.so.1", "dnf install -y libxcb mesa-libGL"),
        ("python:3.12-alpine", "libstdc++.so.6", "apk add libstdc++"),
        (
            "nvidia/cuda:12.6.3-base-ubuntu22.04",
            "libcublas.so.12 libgomp.so.1",
            "use nvidia/cuda:12.6.3-runtime-ubuntu22.04; apt-get install -y libgomp1",
        ),
        (
            "nvcr.io/nvidia/cuda:12.3.2-base-ubuntu22.04",
            "libcudnn.so.9",
            "use nvcr.io/nvidia/cuda:12.3.2-cudnn9-runtime-ubuntu22.04",
        ),
        (
            "nvidia/cuda:12.6.3-cudnn-runtime-ubuntu22.04",
            "libcupti.so.12",
            "use nvidia/cuda:12.6.3-cudnn-devel-ubuntu22.04",
        ),
        (
            "nvidia/cuda:12.1.1-cudnn8-runtime-ubuntu22.04",
            "libcudnn.so.9",
            "apt-get install -y libcudnn9-cuda-12",
        ),
        ("nvidia/cuda:12.2.0-runtime-ubuntu22.04", "libnccl.so.2", "apt-get install -y libnccl2"),
        (
            "nvidia/cuda:12.9.0-devel-ubuntu24.04",
            "libcublas.so.13",
            "use an image with CUDA 13, such as nvidia/cuda:13.0.2-cudnn-runtime-ubuntu24.04",
        ),
        (
            "rocm/dev-ubuntu-24.04:6.4.1",
            "librocblas.so.4",
            "use rocm/dev-ubuntu-24.04:6.4.1-complete",
        ),
        (
            "rocm/dev-ubuntu-24.04:6.4.1-complete",
            "libamdhip64.so.7",
            "use an image with ROCm 7, such as rocm/dev-ubuntu-24.04:7.2.4-complete",
        ),
    ],
)
def test_a_missing_library_gets_the_change_that_brings_it(name, sonames, hint):
    assert remedy(image(name), sonames.split(), "some-package") == hint


def test_a_headless_twin_is_named_only_where_it_helps():
    hint = remedy(image(SLIM), ["libGL.so.1"], "opencv_python")
    assert hint == "apt-get install -y libgl1, or use opencv-python-headless in its place"
    assert "headless" not in remedy(image(SLIM), ["libgomp.so.1"], "opencv-python")


@pytest.mark.parametrize("name", [SLIM, "debian:11", "debian:13", "ubuntu:22.04", "ubuntu:24.04"])
def test_following_an_apt_hint_brings_the_library(name):
    target = image(name)
    sonames = """libGL.so.1 libEGL.so.1 libgomp.so.1 libxcb.so.1 libsndfile.so.1 libodbc.so.2
    libnuma.so.1 libibverbs.so.1 libportaudio.so.2 libzbar.so.0 libcairo.so.2 libpq.so.5"""
    preferred = table("remedies")["preferred"]["apt"].keys() - {"libjpeg.so.8"}
    for soname in [*sonames.split(), *preferred]:
        package = remedy(target, [soname], "some-package").removeprefix("apt-get install -y ")
        assert state(install(target, package), soname) == "there", soname


def test_the_images_that_hints_name_have_what_they_are_named_for():
    for example in table("remedies")["cuda-images"]:
        target = image(example["image"])
        assert (target.cuda.major, target.cudnn.major) == (example["cuda"], example["cudnn"])
    for major, name in table("remedies")["rocm-images"].items():
        assert state(image(name), f"libamdhip64.so.{major}") == "there"

"""Packages that import, and yet will not use the GPU."""

import pytest

from tests.kit import fatbins
from tests.kit.world import CUDA_12, CUDA_13, SLIM, failures, library, module

RUNTIME = "nvidia/cuda:12.4.1-runtime-ubuntu22.04"
CUDNN_9_1 = "nvidia/cuda:12.4.1-cudnn-runtime-ubuntu22.04"


def told(report):
    return [f"{each.severity.value} {each.kind.value} {each.package}" for each in report.findings]


def build(world, image, *lines, **options):
    (world.folder / "Dockerfile").write_text("\n".join([f"FROM {image}", *lines]))
    return world.check("Dockerfile", **{"image": None} | options)


def torch(world, *parts, **more):
    files = {f"torch/lib/libtorch_{part}.so": library(f"libtorch_{part}.so") for part in parts}
    world.add("torch", files=files, **more)


def test_a_cpu_build_fails_for_a_named_gpu_and_warns_on_a_cuda_image(world):
    torch(world, "cpu")
    assert told(world.check("torch", image=SLIM, gpus=["H100"])) == ["fail no-gpu-code torch"]
    assert told(world.check("torch")) == ["warn no-gpu-code torch"]
    assert told(world.check("torch", image=SLIM)) == []
    torch(world, "cpu", "cuda")
    assert told(world.check("torch", gpus=["H100"])) == []


def test_a_cpu_build_only_warns_beside_a_package_that_uses_the_gpu(world):
    torch(world, "cpu")
    world.native("engine", "1.0", "libcudart.so.12")
    assert told(world.check("torch", "engine", gpus=["H100"])) == ["warn no-gpu-code torch"]


def test_jax_warns_without_a_plug_in_if_it_or_a_gpu_was_asked_for(world):
    world.add("jax", requires=["jaxlib"])
    world.add("app", requires=["jax"])
    world.add("jaxlib")
    world.add("jax-cuda12-pjrt")
    assert told(world.check("jax")) == ["warn no-gpu-code jax"]
    assert told(world.check("app", gpus=["H100"])) == ["warn no-gpu-code jax"]
    assert told(world.check("app")) == told(world.check("jax", "jax-cuda12-pjrt")) == []


def test_the_cudnn_of_the_image_or_of_a_wheel_must_reach_the_minor_of_the_build(world):
    header = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 3\n"
    world.add("tensorflow", files={"tensorflow/include/cudnn/cudnn_version.h": header})
    for version in ("9.1.0.70", "9.10.2"):
        files = {"nvidia/cudnn/lib/libcudnn.so.9": library("libcudnn.so.9")}
        world.add("nvidia-cudnn-cu12", version, files)
    (finding,) = world.check("tensorflow", image=CUDNN_9_1).findings
    assert finding.message == "it was built with cuDNN 9.3, and the image has 9.1"
    assert "add nvidia-cudnn-cu12>=9.3 to the requirements" in finding.hint
    assert not world.check("tensorflow", "nvidia-cudnn-cu12>=9.3", image=CUDNN_9_1).findings
    (finding,) = failures(world.check("tensorflow", "nvidia-cudnn-cu12<9.2", image=RUNTIME))
    assert finding.partner == "nvidia-cudnn-cu12"
    upgrade = "RUN apt-get install -y libcudnn9-cuda-12 python3-pip && pip install tensorflow"
    assert not build(world, CUDNN_9_1, upgrade).findings


@pytest.mark.parametrize(
    ("image", "packages", "missing"),
    [
        (RUNTIME, "python3-pip", ("gcc", "Python.h")),
        (RUNTIME, "python3-pip build-essential", ("Python.h",)),
        (RUNTIME, "python3-pip python3-dev clang", ()),
        (RUNTIME, "python3-pip a-private-package", ()),
        (SLIM, "curl", ("gcc",)),
        (SLIM, "gcc", ()),
    ],
)
def test_triton_needs_a_compiler_and_pythons_headers(world, image, packages, missing):
    world.add("triton")
    install = f"RUN apt-get install -y --no-install-recommends {packages} && pip install triton"
    findings = build(world, image, install, gpus=["H100"]).findings
    assert [each.missing for each in findings] == ([missing] if missing else [])


def test_triton_is_left_alone_without_a_gpu_or_where_only_torch_brings_it(world):
    world.add("triton")
    torch(world, "cpu", "cuda", requires=["triton"])
    world.add("kernels", requires=["triton"])
    assert not world.check("triton", image=SLIM).findings
    assert not world.check("torch", image=RUNTIME).findings
    assert told(world.check("kernels", image=RUNTIME)) == ["warn build-mismatch triton"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("libs = {'cusparse': 'libcusparse.so'}", ["fail missing-symbol nvidia-cusparse-cu12"]),
        ("libs = {'cusparse': ''}\nopen('/proc/self/maps')", []),
        ("", ["warn missing-symbol nvidia-cusparse-cu12"]),
    ],
)
def test_the_framework_decides_whether_ld_library_path_does_harm(world, source, expected):
    link, symbol = "libnvJitLink.so.12", "__nvJitLinkCreate_12_4"
    own = library(link, defines=(f"{symbol}@{link}",))
    world.add("nvidia-nvjitlink-cu12", files={f"jit/{link}": own})
    uses = (f"{symbol}@{link}@{link}",)
    sparse = library("libcusparse.so.12", link, uses=uses, runpath="$ORIGIN/../jit")
    files = {"sparse/libcusparse.so.12": sparse}
    world.add("nvidia-cusparse-cu12", files=files, requires=["nvidia-nvjitlink-cu12"])
    core = module("_C", "libcusparse.so.12", rpath="$ORIGIN/../sparse")
    files = {"torch/__init__.py": source, "torch/_C.so": core}
    world.add("torch", files=files, requires=["nvidia-cusparse-cu12"])
    lines = ["ENV LD_LIBRARY_PATH=/usr/local/cuda/lib64", "RUN pip install torch"]
    assert told(build(world, "nvidia/cuda:12.3.1-runtime-ubuntu22.04", *lines)) == expected


def test_a_rule_for_gpu_builds_passes_over_a_cpu_build_and_sees_the_wheels_major(world):
    (world.folder / "pinguard.toml").write_text(
        '[[rules]]\npackages = ["gpu", "cpu"]\nreason = "it says so"\nwhen = "cuda"\n'
        'elsewhere = "other-major"\nwith-gpu-code = true\nopens = ["libcublas.so.12"]'
    )
    world.add("gpu", files={"gpu/libk.so": fatbins.library(nv=fatbins.container("sm_90"))})
    world.add("cpu", files={"cpu/libk.so": library("libk.so")})
    world.add("blas", files={"blas/libcublas.so.13": library("libcublas.so.13")})
    assert told(world.check("gpu", "cpu", image=CUDA_13)) == ["fail missing-library gpu"]
    assert told(world.check("gpu", "blas", image=SLIM)) == ["warn missing-library gpu"]
    assert told(world.check("gpu", image=SLIM)) == told(world.check("gpu", image=CUDA_12)) == []

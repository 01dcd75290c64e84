"""What later steps do to the files and the bounds of what is installed."""

import subprocess
import sys

import pytest

import pinguard
from pinguard import Kind
from tests.kit.extensions import with_strings
from tests.kit.world import CUDA_12, SLIM, World, library, module


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    for name in ("cpu", "gpu", "twin"):
        files = {"rt/__init__.py": "", "rt/info.py": f"name = {name!r}\n"}
        files["rt/core.so"] = module("core", *(["libm.so.6"] if name == "twin" else []))
        if name == "gpu":
            files["rt/core.so"] = module("core", "libdl.so.2")
            files["rt/libcuda_part.so"] = library("libcuda_part.so", "libcublas.so.12")
        world.add(name, files=files)
    for version in ("1.0", "2.0"):
        world.add("hub", version, {"hub.py": ""})
    world.add("user", files={"user.py": ""}, requires=["hub>=2"])
    return world


def found(report):
    kinds = (Kind.FILE_CONFLICT, Kind.BROKEN_REQUIREMENT)
    return [(f.severity.value, f.package) for f in report.findings if f.kind in kinds]


def after(world, steps, image=CUDA_12):
    path = world.folder / "Dockerfile"
    path.write_text(f"FROM {image}\n" + "".join(f"RUN pip {s}\n" for s in steps.split("; ")))
    return world.check(str(path), image=image)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("install gpu; install cpu", [("fail", "gpu")]),
        ("install gpu; install cpu; install gpu", [("fail", "gpu")]),
        ("install gpu; install cpu; install --force-reinstall gpu", []),
        ("install cpu; install gpu", []),
        ("install gpu cpu", [("warn", "gpu")]),
        ("install cpu; install twin", [("warn", "cpu")]),
        ("install cpu twin; uninstall -y twin", [("fail", "cpu")]),
        ("install cpu twin; uninstall -y twin; install cpu", [("fail", "cpu")]),
        ("install cpu twin; uninstall -y twin; install --force-reinstall cpu", []),
        ("install twin; uninstall -y twin; install cpu", []),
        ("install user; install hub==1.0", [("warn", "user")]),
        ("install user; install hub==2.0", []),
        ("install hub==1.0; install user", []),
        ("install hub==1.0; install --no-deps user", []),
    ],
)
def test_the_order_of_steps_decides(world, steps, expected):
    assert found(after(world, steps)) == expected


def test_without_a_gpu_the_cpu_build_is_no_failure(world):
    assert found(after(world, "install gpu; install cpu", SLIM)) == [("warn", "gpu")]


def test_a_statically_linked_gpu_build_is_not_taken_for_a_cpu_build(world):
    world.add("rt-gpu", files={"rt/core.so": module("core")})
    assert found(after(world, "install gpu; install rt-gpu")) == [("warn", "gpu")]


def test_a_package_that_checks_its_bound_fails_at_the_later_line(world):
    world.add("tqdm", "1.0", {"tqdm.py": ""})
    world.add("tqdm", "2.0", {"tqdm.py": ""})
    files = {"transformers/dependency_versions_check.py": ""}
    world.add("transformers", files=files, requires=["tqdm>=2"])
    report = after(world, "install transformers; install tqdm==1.0")
    assert (found(report), report.findings[0].source.line) == ([("fail", "transformers")], 3)


def test_harmless_overlaps_are_not_reported(world):
    for name in "ab":
        own = dict.fromkeys(["ns/__init__.py", "tests/test_it.py", "LICENSE"], f"# {name}\n")
        world.add(name, files={**own, "ns/equal.py": "", f"ns/{name}.py": ""})
    assert found(after(world, "install a; install b")) == []


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("install gpu; install cpu", [("fail", "gpu")]),
        ("install cpu; install gpu", []),
        ("install cpu twin; uninstall twin", [("fail", "cpu")]),
        ("install user; install hub==1.0", [("warn", "user")]),
    ],
)
def test_a_really_installed_environment_tells_the_same(world, steps, expected):
    python = world.folder / "v/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.folder / "v"], check=True)
    for step in steps.split("; "):
        where = ["--no-index", "-f", world.wheels] if step.startswith("install") else []
        command = [
            sys.executable,
            "-m",
            "uv",
            "pip",
            *step.split(),
            "-q",
            "--no-cache",
            "-p",
            python,
            *where,
        ]
        subprocess.run(command, check=True)
    report = pinguard.check((), pinguard.Options(python=str(python), gpus=["H100"]))
    assert found(report.targets[0]) == expected


@pytest.mark.parametrize(
    ("spelled", "loader", "expected"),
    [
        ("cv2.dnn_Value", "__collect_extra_submodules()", "fail"),
        ("cv2.dnn.Value", "__collect_extra_submodules()", "warn"),
        ("cv2.dnn_Value", "", "warn"),
    ],
)
def test_what_is_left_of_a_twin_must_find_its_types(world, spelled, loader, expected):
    files = {"cv2/__init__.py": loader, "cv2/cv2.so": with_strings("cv2", "cv2.dnn.Value", "new")}
    world.add(
        "opencv-a", files={**files, "cv2/typing/__init__.py": "import cv2\nV = cv2.dnn.Value"}
    )
    world.add("opencv-b", files={**files, "cv2/cv2.so": with_strings("cv2", spelled)})
    assert found(after(world, "install opencv-a; install opencv-b")) == [(expected, "opencv-a")]
    assert found(after(world, "install opencv-b; install opencv-a")) == [("warn", "opencv-b")]

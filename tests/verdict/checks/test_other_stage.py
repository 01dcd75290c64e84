"""Wheels are chosen by the stage that installs them, and judged on the one that runs."""

import pytest

import pinguard
from pinguard import Verdict
from tests.kit.world import World, module

OLD, NEW = "python:3.11-slim-bullseye", "python:3.11-slim-bookworm"
LATER, ALPINE = "python:3.12-slim-bookworm", "python:3.11-alpine3.20"
VENV = "python3 -m venv /v && /v/bin/pip install a", "COPY --from=b /v /v"
PREFIX = "pip install --prefix=/i a", "COPY --from=b /i /usr/local"
USER = "pip install --user a", "COPY --from=b /root/.local /root/.local"
TARGET = "pip install --target /d a", "COPY --from=b /d /app"
WHEELS = "pip wheel -w /w a", "COPY --from=b /w /w\nRUN pip install /w/*.whl"
DOWNLOAD = "pip download -d /w a", "COPY --from=b /w /w\nRUN pip install --no-index -f /w a"
OFFERED = "pip wheel -w /w a", "COPY --from=b /w /w\nRUN pip install -f /w a"
PLATFORMS = ["manylinux_2_17_x86_64", "manylinux_2_17_aarch64", "musllinux_1_2_x86_64"]


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    for python in ("310", "311", "312"):
        for platform in PLATFORMS:
            files = {f"a/core.cpython-{python}.so": module("core")}
            world.add("a", files=files, tag=f"cp{python}-cp{python}-{platform}")
    world.add("pure", files={"pure.py": ""})
    return world


def check(world, builder, final, way, package="a", **options):
    install, copy = (f"{text}\n".replace(" a\n", f" {package}\n") for text in way)
    path = world.folder / "Dockerfile"
    path.write_text(f"FROM {builder} AS b\nRUN {install}FROM {final}\n{copy}")
    options = pinguard.Options(no_index=True, find_links=[str(world.wheels)], **options)
    return pinguard.check([str(path)], options).targets[0]


def said(report, severity=Verdict.FAIL):
    return " ".join(f"{f.message}; {f.detail}" for f in report.findings if f.severity is severity)


@pytest.mark.parametrize("way", [VENV, PREFIX, USER, TARGET, WHEELS, DOWNLOAD])
def test_the_builder_chooses_the_file(world, way):
    world.add("a", files={"a/core.so": module("core")}, tag="cp311-cp311-manylinux_2_34_x86_64")
    report = check(world, NEW, OLD, way)
    assert "manylinux_2_34" in report.packages[0].wheel
    # The file needs nothing of the newer glibc, so only an installer minds its tag.
    assert ("refuses" in said(report)) == (way in (WHEELS, DOWNLOAD)) == bool(said(report))
    assert "chosen for musl" in said(check(world, ALPINE, NEW, way))
    assert said(check(world, OLD, NEW, way)) == ""


def test_beside_an_index_the_last_stage_takes_what_suits_it(world):
    report = check(world, ALPINE, NEW, OFFERED)
    assert (said(report), "manylinux" in report.packages[0].wheel) == ("", True)


def test_wheels_made_without_dependencies_leave_those_to_the_last_stage(world):
    world.add("app", files={"app.py": ""}, requires=["a"])
    way = "pip wheel --no-deps -w /w a", WHEELS[1]
    assert said(check(world, ALPINE, NEW, way, "app")) == ""
    assert "refuses" in said(check(world, ALPINE, NEW, way))


@pytest.mark.parametrize("way", [VENV, PREFIX, USER])
def test_an_environment_without_its_python_fails(world, way):
    assert "has only Python 3.11" in said(check(world, LATER, NEW, way, "pure"))


def test_the_distributions_python_changes_with_its_release(world):
    apt = "apt-get install -y python3-venv"
    way = f"{apt} && {VENV[0]}", f"RUN {apt}\n{VENV[1]}"
    assert "for Python 3.10" in said(check(world, "ubuntu:22.04", "ubuntu:24.04", way))
    assert said(check(world, "ubuntu:22.04", "nvidia/cuda:12.4.1-base-ubuntu22.04", way)) == ""


def test_a_plain_folder_suits_any_python_but_its_extensions_do_not(world):
    world.add("stable", files={"stable.abi3.so": module("stable")}, tag=f"cp39-abi3-{PLATFORMS[0]}")
    assert said(check(world, LATER, NEW, TARGET, "pure stable")) == ""
    assert "chosen for Python 3.12" in said(check(world, LATER, NEW, TARGET))
    with_apt = TARGET[0], f"RUN apt-get install -y python3\n{TARGET[1]}"
    assert "chosen for Python 3.11" in said(check(world, NEW, "ubuntu:24.04", with_apt))


@pytest.mark.parametrize(
    "way",
    [
        ("pip install a", "COPY --from=b /usr/local /usr/local"),
        (VENV[0], f"COPY --from={LATER} /usr/local /usr/local\n{VENV[1]}"),
        (VENV[0], f"RUN uv python install 3.12\n{VENV[1]}"),
        (VENV[0], f"RUN ./install-python.sh\n{VENV[1]}"),
        ("conda create -p /e python=3.12 && /e/bin/pip install a", "COPY --from=b /e /e"),
        (
            "uv venv -p 3.10 /v && uv pip install -p /v a",
            f"COPY --from=b /root/.local /root/.local\n{VENV[1]}",
        ),
    ],
)
def test_an_interpreter_may_come_along(world, way):
    report = check(world, LATER, NEW, way)
    assert (said(report), "cp311" in report.packages[0].wheel) == ("", False)


def test_the_build_machine_is_only_known_if_it_is_given(world):
    builder, arm = f"--platform=$BUILDPLATFORM {NEW}", {"arch": "aarch64"}
    assumed = check(world, builder, NEW, VENV, **arm)
    assert said(assumed) == ""
    assert "if the build machine is x86_64" in said(assumed, Verdict.WARN)
    given = check(world, builder, NEW, VENV, build_args={"BUILDPLATFORM": "linux/amd64"}, **arm)
    assert "chosen for x86_64" in said(given)
    assert check(world, builder, NEW, VENV).findings == ()
    cross = "pip install --platform manylinux2014_aarch64 --target /d a", TARGET[1]
    assert "aarch64" in check(world, builder, NEW, cross, **arm).packages[0].wheel


def test_an_extension_with_python_code_in_its_place_only_warns(world):
    files = {"fast/core.so": module("core"), "fast/core.py": ""}
    world.add("fast", files=files, tag=f"cp311-cp311-{PLATFORMS[2]}")
    report = check(world, ALPINE, NEW, VENV, "fast")
    assert (said(report), "only its Python code" in said(report, Verdict.WARN)) == ("", True)


def test_an_unknown_builder_is_named_and_the_rest_is_judged(world):
    report = check(world, "127.0.0.1:9/team/builder:1", NEW, VENV, offline=True)
    assert "team/builder:1 is unknown" in said(report, Verdict.UNCHECKED)
    assert [package.verdict for package in report.packages] == [Verdict.OK]

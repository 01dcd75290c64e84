"""Fixes that take more than one move, and what is said when there is none."""

import threading

import pytest

import pinguard
from pinguard import Options
from pinguard.solve.restrictions import MAX_WALK
from pinguard.solve.solver import Solver
from pinguard.wheels.reader import WheelReader
from tests.kit.index import Index
from tests.kit.world import CUDA_12, CUDA_12_BASE, failures, library, module, versions
from tests.solve.test_pins import BAD, GOOD, history


def dockerfile(world, *steps):
    lines = [f"FROM {CUDA_12}", *(f"RUN pip install {step}" for step in steps)]
    (world.folder / "Dockerfile").write_text("\n".join(lines) + "\n")


def fixes(report):
    return {each.package: list(map(str, each.remedies)) for each in failures(report)}


def test_a_later_step_that_crosses_a_major_does_not_stop_the_search(world):
    history(world, "demo", ".x")
    history(world, "text", ".")
    history(world, "text", ".", major=2)
    dockerfile(world, "'text<2'", "'text>=2' demo")
    assert world.pins("Dockerfile", image=None) == ["demo!=1.1"]


def test_a_package_goes_back_to_a_release_that_loads_once_another_has_gone_back(world):
    carries = {"base/libcublas.so.12": library(GOOD)}
    world.add("base", "1.0", carries)
    for minor in (1, 2, 3):
        world.native("base", f"1.{minor}", "libcudart.so.13")
    world.native("addon", "1.0", GOOD)
    world.native("addon", "1.1", "libcudart.so.13")
    report = world.pin("addon", "base", image=CUDA_12_BASE)
    assert (versions(report), failures(report)) == ({"addon": "1.0", "base": "1.0"}, [])


@pytest.mark.parametrize("steps", [["torch ext"], ["torch", "ext"]])
def test_a_package_that_passes_goes_back_with_one_that_fails_and_the_fix_names_both(world, steps):
    for minor, symbol in enumerate("ab"):
        core = library("libc10.so", defines=(f"torch_{symbol}",))
        world.add("torch", f"2.{minor}", {"torch/lib/libc10.so": core})
        ops = module("ops", "libc10.so", BAD if minor else GOOD, uses=(f"torch_{symbol}",))
        world.add("ext", f"1.{minor}", {"ext/ops.so": ops})
    dockerfile(world, *steps)
    assert fixes(world.check("Dockerfile", image=None))["ext"] == [
        "ext!=1.1, which gives 1.0 (checked)",
        "torch!=2.1, which gives 2.0 (checked)",
    ]


def test_one_package_without_a_fix_does_not_keep_the_others_from_theirs(world):
    for name, pattern in {"a": ".xxx", "b": "xx", "c": ".x", "d": "x"}.items():
        history(world, name, pattern)
    found = fixes(world.check("a", "b", "c", "d"))
    assert {name: remedies[0] for name, remedies in found.items()} == {
        "a": "a<1.1, which gives 1.0 (checked)",
        "b": "no allowed release of b passes",
        "c": "c!=1.1, which gives 1.0 (checked)",
        "d": "no allowed release of d passes",
    }


def test_a_search_that_stopped_early_says_how_far_it_went(world):
    history(world, "demo", "." + "x" * (MAX_WALK + 2))
    assert fixes(world.check("demo"))["demo"][0] == (
        "no fix was found in demo 1.22 back to 1.2, and older releases were not checked"
    )


def test_a_release_that_could_not_be_read_is_not_said_to_fail(world):
    world.sdist("demo", "1.0")
    world.native("demo", "1.1", BAD)
    assert fixes(world.check("demo"))["demo"][0].startswith("no fix was found in demo 1.1")


def test_a_replacement_that_brings_an_sdist_is_not_called_checked(world):
    world.sdist("enginelibs", "1.0")
    world.add("engine", "1.1", {"engine.py": ""}, requires=["enginelibs"])
    world.native("engine", "1.2", BAD)
    assert fixes(world.check("engine")) == {
        "engine": ["engine!=1.2, which gives 1.1 (not checked: enginelibs)"]
    }


def test_the_number_of_resolutions_does_not_grow_with_independent_failures(world, monkeypatch):
    names = [f"demo{number}" for number in range(12)]
    for name in names:
        history(world, name, ".x")
    calls, solve = [], Solver.solve
    monkeypatch.setattr(Solver, "solve", lambda *a, **k: calls.append(1) or solve(*a, **k))
    assert len(world.check(*names).constraints) == len(names)
    assert len(calls) < 5


@pytest.mark.parametrize(
    ("steps", "line", "chain"),
    [
        (["'demo<1.1' app", "other eager"], 3, ("eager",)),
        (["demo==1.0", "app eager"], 3, ("eager",)),
        (["demo==1.0", "-U demo"], 3, ()),
        (["other", "app", "demo"], 3, ("app",)),
        (["app", "demo==1.1"], 3, ()),
    ],
)
def test_a_finding_names_the_line_that_brought_the_release(world, steps, line, chain):
    history(world, "demo", ".x")
    world.add("other")
    world.add("app", requires=["demo"])
    world.add("eager", requires=["demo>=1.1"])
    dockerfile(world, *steps)
    (failure,) = failures(world.check("Dockerfile", image=None))
    assert (failure.source.line, failure.chain) == (line, chain)


@pytest.mark.parametrize(
    ("oldest", "fix"),
    [
        (12, "torch<2.1, which gives 2.0 (checked)"),
        (13, "no fix was found in torch 2.5 back to 2.0"),
    ],
)
def test_releases_that_bring_the_same_failing_wheel_are_not_opened(world, monkeypatch, oldest, fix):
    for minor in range(6):
        world.add("torch", f"2.{minor}", requires=[f"nvidia-cudnn-cu{13 if minor else oldest}"])
    for cuda in (12, 13):
        world.add(f"nvidia-cudnn-cu{cuda}")
        world.native(f"transformer-engine-cu{cuda}", "3.0", f"libcublas.so.{cuda}")
    needs = ("torch", "transformer-engine-cu12==3.0")
    world.sdist("transformer-engine-torch", "3.0", *needs, dynamic=True)
    opened, read = set(), WheelReader.libraries
    monkeypatch.setattr(WheelReader, "libraries", lambda s, f: opened.add(f) or read(s, f))
    assert fixes(world.check("transformer-engine-torch"))["transformer-engine-cu13"][0] == fix
    assert {str(file.version) for file in opened if file.name == "torch"} == {"2.0", "2.5"}


def test_the_metadata_of_older_releases_is_fetched_ahead_of_a_long_walk(world, monkeypatch):
    world.add("base", "2")
    for minor in range(40):
        world.add("app", f"1.{minor}", requires=["base<2" if minor > 15 else "base"])
    threads, read = {}, WheelReader.metadata

    def note(reader, file):
        threads[str(file.version)] = threading.current_thread()
        return read(reader, file)

    monkeypatch.setattr(WheelReader, "metadata", note)
    with Index(*world.wheels.glob("*.whl")) as index:
        report = pinguard.check(["base==2", "app"], Options(image=CUDA_12, index_url=index.url))
    assert versions(report.targets[0])["app"] == "1.15"
    assert any(threads[f"1.{minor}"] is not threading.main_thread() for minor in range(15, 24))

"""A pin is lifted on evidence, and only then."""

from tests.kit.world import CUDA_13, versions

GOOD, BAD = "libcublas.so.12", "libcublas.so.13"


def pinned(world, *bad):
    world.native("demo", "1.0")
    for version in bad:
        world.native("demo", version, BAD)
    return world.pins("demo")


def test_when_the_image_now_has_the_library(world):
    assert pinned(world, "1.1") == ["demo!=1.1"]
    report = world.pin("demo", image=CUDA_13)
    assert [str(pin) for pin in report.file.lifted] == ["demo!=1.1"]
    assert [(str(m.before), str(m.after)) for m in report.moves] == [("1.0", "1.1")]


def test_when_the_package_is_gone(world):
    pinned(world, "1.1")
    world.add("other")
    assert world.pins("other") == []


def test_a_cap_turns_into_holes_when_a_newer_release_passes(world):
    bad = [f"1.{minor}" for minor in range(1, 9)]
    assert pinned(world, *bad) == ["demo<1.1"]
    world.native("demo", "1.9", GOOD)
    report = world.pin("demo")
    assert [str(pin) for pin in report.constraints] == [f"demo!={version}" for version in bad]
    assert versions(report) == {"demo": "1.9"}


def test_a_hole_stays_however_far_the_releases_move_on(world):
    pinned(world, "1.1")
    for minor in range(2, 10):
        world.native("demo", f"1.{minor}", GOOD)
    assert not world.pin("demo").file.changed


def test_a_hole_grows_into_a_cap(world):
    pinned(world, "1.1")
    world.native("demo", "1.2", BAD)
    report = world.pin("demo")
    assert ([str(pin) for pin in report.constraints], report.file.lifted) == (["demo<1.1"], ())


def test_a_release_that_cannot_be_looked_up_keeps_its_pin(world):
    pinned(world, "1.1")
    next(world.wheels.glob("demo-1.1-*")).unlink()
    assert not world.pin("demo", image=CUDA_13).file.changed


def test_a_release_that_the_requirements_no_longer_allow_keeps_its_pin(world):
    pinned(world, "1.1", "1.2")
    assert world.pins("demo<1.1") == ["demo<1.1"]


def test_a_release_that_is_unchecked_keeps_its_pin(world):
    world.native("demo", "1.0")
    world.native("demo", "1.1", "libxcb.so.1")
    assert world.pins("demo", image="python:3.12-slim-bookworm") == ["demo!=1.1"]
    assert world.pins("demo") == ["demo!=1.1"]

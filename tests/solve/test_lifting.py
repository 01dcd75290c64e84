"""A pin is lifted on evidence, and only then."""

from dataclasses import replace

import pytest

import pinguard
from tests.kit.index import Index
from tests.kit.world import CUDA_12, CUDA_13, failures, versions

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


def test_a_pin_gives_way_to_the_users_own_and_the_line_is_named(world):
    pinned(world, "1.1")
    report = world.pin("demo==1.1")
    assert (report.constraints, len(report.file.lifted)) == ((), 1)
    assert "change demo==1.1" in failures(report)[0].hint


def test_a_cap_is_not_traded_for_holes_when_a_release_drops_out_of_sight(world):
    pinned(world, "1.1", "1.2", "1.3")
    assert not world.pin("demo<1.3").file.changed
    for path in world.wheels.glob("demo-1.[23]-*"):
        path.unlink()
    assert not world.pin("demo").file.changed


def test_a_package_is_not_gone_while_a_script_may_install_it(world):
    pinned(world, "1.1")
    world.add("other")
    steps = "RUN pip install other\nRUN sh /elsewhere/install.sh\n"
    (world.folder / "Dockerfile").write_text(f"FROM {CUDA_12}\n{steps}")
    assert world.pins("Dockerfile") == ["demo!=1.1"]


def test_a_failure_that_became_a_guess_keeps_its_pin(world):
    pinned(world, "1.1")
    world.sdist("glue", "1.0", "demo", dynamic=True)
    assert world.pins("glue") == ["demo!=1.1"]


def test_a_kept_pin_does_not_leave_the_installer_on_a_bad_release(world):
    world.native("demo", "1.0")
    world.native("demo", "1.1", BAD)
    world.sdist("demo", "1.2")
    world.add("other")
    world.output.write_text("# pinguard: from before\ndemo!=1.2\n")
    assert world.pins("demo", "other") == ["demo!=1.1", "demo!=1.2"]
    assert not world.pin("demo", "other").file.changed


@pytest.mark.parametrize("warm", [False, True])
def test_with_no_network_every_pin_stays(world, warm):
    pinned(world, "1.1", "1.2")
    with Index(*world.wheels.iterdir()) as index:
        options = pinguard.Options(image=CUDA_12, index_url=index.url)
        if warm:
            pinguard.check("demo==1.0", options)
        options = replace(options, image=CUDA_13, offline=True, offline_ok=True)
        report = pinguard.pin("demo", options, output=world.output)
    assert (report.failed, report.targets[0].file.changed) == (False, False)


def test_a_pin_stays_when_the_last_good_release_is_withdrawn(world):
    pinned(world, "1.1")
    next(world.wheels.glob("demo-1.0-*")).unlink()
    report = world.pin("demo")
    assert (report.file.changed, len(failures(report))) == (False, 1)


def test_a_pin_stays_when_an_sdist_that_may_need_the_package_cannot_be_fetched(world):
    pinned(world, "1.1")
    world.add("glue", "0.9")
    world.sdist("glue", "1.0", "demo")
    with Index(*world.wheels.iterdir()) as index:
        options = pinguard.Options(image=CUDA_12, index_url=index.url)
        pinguard.check("glue==0.9", options)
        options = replace(options, offline=True, offline_ok=True)
        report = pinguard.pin("glue", options, output=world.output).targets[0]
    assert versions(report) == {"glue": "1.0"}
    assert [str(pin) for pin in report.constraints] == ["demo!=1.1"]

"""The constraints that `pin` arrives at."""

import json
import subprocess
import sys

import pytest

import pinguard
from pinguard.solve.restrictions import MAX_WALK
from tests.kit import roots
from tests.kit.world import CUDA_12, SLIM, failures, library, module, versions

GOOD, BAD = "libcublas.so.12", "libcublas.so.13"


def history(world, name, pattern, major=1):
    """Releases 1.0, 1.1, ... of which each `x` needs the wrong CUDA."""
    for minor, mark in enumerate(pattern):
        world.native(name, f"{major}.{minor}", BAD if mark == "x" else GOOD)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("...", []),
        ("..x", ["demo!=1.2"]),
        (".xx", ["demo<1.1"]),
        (".x.", ["demo!=1.1"]),
        ("x.xx", ["demo!=1.0", "demo<1.2"]),
        ("xx.....", ["demo!=1.1"]),
    ],
)
def test_a_slip_is_a_hole_and_a_move_is_a_cap(world, pattern, expected):
    history(world, "demo", pattern)
    assert world.pins("demo") == expected


def test_releases_that_were_not_judged_are_never_capped(world):
    history(world, "demo", ".xx.")
    assert world.pins("demo<1.3") == ["demo!=1.1", "demo!=1.2"]


def test_a_hole_leaves_the_post_release_allowed(world):
    history(world, "demo", ".x")
    world.native("demo", "1.1.post1", GOOD)
    report = world.pin("demo")
    assert [str(pin) for pin in report.constraints] == ["demo!=1.1"]
    assert versions(report) == {"demo": "1.1.post1"}


def test_a_local_build_is_excluded_alone(world):
    world.native("demo", "1.0+cu12", GOOD)
    world.native("demo", "1.0+cu13", BAD)
    world.native("demo", "1.1+cu13", BAD)
    assert world.pins("demo") == ["demo!=1.0+cu13", "demo!=1.1+cu13"]


def test_the_package_that_was_asked_for_moves_in_lockstep(world):
    history(world, "core", ".x.x")
    for minor in range(4):
        world.add("meta", f"1.{minor}", requires=[f"core==1.{minor}"])
    assert world.pins("meta") == ["core!=1.1", "core!=1.3", "meta!=1.1", "meta!=1.3"]


def test_check_shows_the_fix_and_what_it_gives(world):
    history(world, "demo", ".x")
    report = world.check("demo")
    assert [str(pin) for pin in report.constraints] == ["demo!=1.1"]
    assert [(str(m.before), str(m.after)) for m in report.moves] == [("1.1", "1.0")]
    assert not world.output.exists()


def test_it_never_crosses_a_major_version_unasked(world):
    history(world, "demo", ".")
    history(world, "demo", "x", major=2)
    report = world.pin("demo")
    assert not report.constraints
    assert "--allow-major" in failures(report)[0].hint
    assert world.pins("demo", allow_major=True) == ["demo!=2.0"]


@pytest.mark.parametrize(("bad", "expected"), [(MAX_WALK, ["demo<1.1"]), (MAX_WALK + 1, [])])
def test_it_walks_back_at_most_twenty_releases(world, bad, expected):
    history(world, "demo", "." + "x" * bad)
    assert world.pins("demo") == expected


def test_it_never_falls_back_to_a_release_without_the_extra(world):
    world.native("demo", "1.0", GOOD)
    world.native("demo", "1.1", BAD, extras=["gpu"])
    assert world.pins("demo[gpu]") == []


def test_it_never_falls_back_to_an_empty_placeholder(world):
    world.add("demo", "0.0.0")
    world.native("demo", "1.0", BAD)
    assert world.pins("demo", allow_major=True) == []


def test_a_replacement_has_been_read(world):
    world.native("demo", "1.0", GOOD)
    world.sdist("demo", "1.1")
    world.native("demo", "1.2", BAD)
    assert versions(world.pin("demo")) == {"demo": "1.0"}


def test_a_replacement_may_not_fail_in_another_way(world):
    world.native("demo", "1.0", GOOD)
    world.add("demo", "1.1", {"demo/core.so": module("core", "libtorch.so")})
    world.native("demo", "1.2", BAD)
    report = world.pin("demo")
    assert (versions(report), failures(report)) == ({"demo": "1.0"}, [])


def test_a_users_own_pin_is_named_and_the_rest_is_still_mended(world):
    history(world, "demo", ".x")
    history(world, "other", ".x")
    (world.folder / "requirements.txt").write_text("other\ndemo==1.1\n")
    report = world.pin("requirements.txt")
    assert [str(pin) for pin in report.constraints] == ["other!=1.1"]
    assert "change demo==1.1 at requirements.txt:2" in failures(report)[0].hint


def test_a_missing_system_library_is_pinned_only_as_a_slip_of_one_release(world):
    world.native("demo", "1.0")
    world.native("demo", "1.1", "libxcb.so.1")
    assert world.pins("demo", image=SLIM) == ["demo!=1.1"]
    world.output.unlink()
    world.native("demo", "1.2", "libxcb.so.1")
    report = world.pin("demo", image=SLIM)
    assert not report.constraints
    assert "libxcb1" in failures(report)[0].hint


def pairs(world, frameworks, extensions):
    """Each extension needs one symbol of the framework, which each release defines one of."""
    for minor, symbol in enumerate(frameworks):
        core = library("libc10.so", defines=(f"torch_{symbol}",))
        world.add("torch", f"2.{minor}", {"torch/lib/libc10.so": core})
    for minor, symbol in enumerate(extensions):
        ops = module("ops", "libc10.so", uses=(f"torch_{symbol}",))
        world.add("ext", f"1.{minor}", {"ext/ops.so": ops})


@pytest.mark.parametrize(
    ("frameworks", "extensions", "asked", "expected"),
    [
        ("ab", "ab", ["torch==2.0", "ext"], ("2.0", "1.0")),
        ("ab", "ab", ["torch", "ext==1.0"], ("2.0", "1.0")),
        ("ab", "baaa", ["torch", "ext"], ("2.0", "1.3")),
        ("abbb", "ba", ["torch", "ext"], ("2.3", "1.0")),
        ("ab", "ac", ["torch", "ext"], ("2.0", "1.0")),
    ],
)
def test_a_pair_moves_the_free_side_and_by_the_least(
    world, frameworks, extensions, asked, expected
):
    pairs(world, frameworks, extensions)
    report = world.pin(*asked)
    assert (versions(report)["torch"], versions(report)["ext"]) == expected
    assert not failures(report)


def test_a_pair_across_two_steps_is_mended_too(world):
    pairs(world, "ab", "ab")
    (world.folder / "Dockerfile").write_text(
        f"FROM {SLIM}\nRUN pip install torch==2.0\nRUN pip install ext\n"
    )
    assert world.pins("Dockerfile", image=None) == ["ext!=1.1"]


def pip_installs(world, *asked):
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--report=-"]
    command += ["--ignore-installed", "--no-index", "-f", world.wheels, "-c", world.output]
    done = subprocess.run([*command, *asked], capture_output=True, check=True)
    found = (each["metadata"] for each in json.loads(done.stdout)["install"])
    return {each["name"]: each["version"] for each in found}


def test_a_release_without_the_extra_is_kept_from_pip_too(world):
    world.native("demo", "1.0", GOOD, extras=["gpu"])
    world.native("demo", "1.1", GOOD)
    world.native("demo", "1.2", BAD, extras=["gpu"])
    assert world.pins("demo[gpu]") == ["demo!=1.1", "demo!=1.2"]
    assert pip_installs(world, "demo[gpu]") == {"demo": "1.0"}


def test_a_bad_pre_release_that_the_pins_would_let_in_is_excluded_too(world):
    history(world, "core", ".x")
    world.native("core", "1.2rc1", BAD)
    world.add("app", "1.0", requires=["core"])
    world.add("app", "1.1", requires=["core>=1.1"])
    assert versions(world.pin("app")) == pip_installs(world, "app") == {"app": "1.0", "core": "1.0"}


def test_the_pins_do_not_send_the_installer_across_a_major_version(world):
    history(world, "core", ".")
    history(world, "core", "x", major=2)
    world.add("app", "1.0", {"app.py": ""})
    world.add("app", "1.1", requires=["core"])
    assert world.pins("app") == []


@pytest.mark.parametrize(("older", "files"), [("1.0", {"mid.py": ""}), ("2.0", {})])
def test_a_parent_is_not_sent_to_another_major_or_a_placeholder(world, older, files):
    history(world, "core", "x")
    world.add("mid", older, files)
    world.add("mid", "2.1", requires=["core"])
    world.add("app", requires=["mid"])
    assert world.pins("app") == []


def test_a_release_in_pure_python_is_no_placeholder(world):
    world.add("demo", "1.0", {"demo.py": ""})
    world.native("demo", "1.1", BAD)
    assert world.pins("demo") == ["demo!=1.1"]


def test_an_exact_pin_leaves_the_choice_of_a_local_build(world):
    world.native("demo", "1.0+cu12", GOOD)
    world.native("demo", "1.0+cu13", BAD)
    assert world.pins("demo==1.0") == ["demo!=1.0+cu13"]
    assert pip_installs(world, "demo==1.0") == {"demo": "1.0+cu12"}


def test_an_epoch_and_a_dev_release_are_pinned_like_any_other(world):
    for version, needs in (("1!1.0", GOOD), ("1!1.1.dev1", BAD), ("1!1.1", BAD), ("9.0", GOOD)):
        world.native("demo", version, needs)
    assert world.pins("demo", pre=True) == ["demo!=1!1.1.dev1", "demo!=1!1.1"]


def test_a_release_that_an_earlier_step_insists_on_is_not_pinned_away(world):
    history(world, "demo", "x.")
    history(world, "other", "x.")
    steps = "RUN pip install demo==1.0 other\nRUN pip install -U demo\n"
    (world.folder / "Dockerfile").write_text(f"FROM {CUDA_12}\n{steps}")
    assert world.pins("Dockerfile", image=None) == ["other!=1.0"]


def test_the_hint_names_the_line_that_holds_it_in_any_step(world):
    history(world, "demo", ".x")
    steps = "RUN pip install demo\nRUN pip install demo==1.1\n"
    (world.folder / "Dockerfile").write_text(f"FROM {CUDA_12}\n{steps}")
    assert "change demo==1.1 at Dockerfile:3" in world.check("Dockerfile").findings[0].hint


def test_another_major_is_suggested_only_if_there_is_one(world):
    history(world, "demo", "x")
    assert "--allow-major" not in world.check("demo").findings[0].hint


@pytest.mark.parametrize(("version", "expected"), [("1.1", ["demo!=1.1"]), ("1.1+vendor", [])])
def test_a_broken_stock_release_in_the_image_is_replaced(world, version, expected):
    world.native("demo", "1.0")
    broken = roots.installed("demo", version, {"demo/core.so": module("core", "libz.so.2")})
    zlib = {f"{roots.LIB}/libz.so.1": library("libz.so.1")}
    root = roots.write_root(world.folder / "root", roots.base() | broken | zlib)
    assert world.pins("demo", root=root) == expected


def test_a_wired_uv_project_is_pinned_in_spite_of_its_lock(world):
    history(world, "demo", ".x")
    project = world.folder / "pyproject.toml"
    project.write_text(
        '[project]\nname = "app"\nversion = "1"\ndependencies = ["demo"]\n[tool.uv]\n'
        'no-index = true\nfind-links = ["wheels"]\npackage = false\n'
    )
    lock = [sys.executable, "-m", "uv", "lock", "--offline", "--no-cache", "-p", sys.executable]
    subprocess.run(lock, check=True, capture_output=True)
    python = "{}.{}".format(*sys.version_info)
    assert "lock another release" in failures(world.pin("uv.lock", python=python))[0].hint

    notice = "constraint-dependencies = [\n    # `pinguard pin` keeps its pins in this list.\n]\n"
    project.write_text(project.read_text() + notice)
    assert "run `uv lock`" in world.pin("uv.lock", python=python).warnings[0]
    subprocess.run(lock, check=True, capture_output=True)
    report = world.pin("uv.lock", python=python)
    assert (versions(report), report.file.changed, report.warnings) == ({"demo": "1.0"}, False, ())
    assert not world.check("uv.lock", python=python).findings


def test_a_replacement_that_cannot_be_read_is_named_and_not_taken(world):
    world.add("demo", "1.0", {"demo/core.so": module("core", GOOD)[:200]})
    world.native("demo", "1.1", BAD)
    report = world.pin("demo")
    assert not report.constraints
    assert "demo 1.0, which has a library that cannot be read" in failures(report)[0].hint


def test_a_damaged_old_wheel_stops_neither_pin_nor_releases(world):
    history(world, "demo", ".x")
    (world.wheels / "demo-0.9-py3-none-any.whl").write_bytes(b"junk" * 50)
    assert world.pins("demo") == ["demo!=1.1"]
    rows = pinguard.releases("demo", world.options()).targets[0].packages
    assert [row.verdict.value for row in rows] == ["fail", "ok", "unchecked"]


def test_a_line_that_is_added_during_the_run_is_kept(world):
    history(world, "demo", ".x")
    world.pin("demo", progress=lambda *_: world.output.write_text("other<3\n"))
    lines = world.output.read_text().splitlines()
    assert (lines[0], lines[-1]) == ("other<3", "demo!=1.1")

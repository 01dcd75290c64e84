"""What an installer would pick, for the target and not for this machine."""

import pytest

import pinguard
from pinguard import PinguardError
from tests.kit.index import Index
from tests.kit.world import CUDA_12, SLIM, verdicts, versions


def test_markers_tags_and_requires_python_are_the_targets(world):
    world.add("arm")
    world.add("demo", "1.0", requires=["arm; platform_machine == 'aarch64'"])
    world.add("demo", "1.1", tag="cp313-cp313-manylinux_2_17_x86_64")
    world.add("demo", "1.2", tag="py3-none-manylinux_2_39_x86_64")
    world.add("demo", "1.3", headers=["Requires-Python: >=3.14"])
    assert versions(world.check("demo", image=SLIM)) == {"demo": "1.0"}
    assert versions(world.check("demo", image=SLIM, python="3.13")) == {"demo": "1.1"}
    assert versions(world.check("demo")) == {"demo": "1.2"}
    assert versions(world.check("demo", arch="aarch64")) == {"arm": "1.0", "demo": "1.0"}


def test_a_pre_release_is_taken_when_asked_for_or_when_nothing_else_fits(world):
    for version in ("1.0", "2.0rc1"):
        world.add("demo", version)
    assert versions(world.check("demo"))["demo"] == "1.0"
    assert versions(world.check("demo", pre=True))["demo"] == "2.0rc1"
    assert versions(world.check("demo>1.0"))["demo"] == "2.0rc1"


def test_a_yanked_release_is_taken_only_by_an_exact_pin(world):
    with Index(world.add("demo", "1.0")) as index:
        index.add(world.add("demo", "1.1"), yanked="")
        options = pinguard.Options(image=CUDA_12, index_url=index.url)
        for asked, expected in (("demo", "1.0"), ("demo==1.1", "1.1")):
            assert versions(pinguard.check(asked, options).targets[0])["demo"] == expected
        with pytest.raises(PinguardError, match="yanked"):
            pinguard.check("demo>1.0", options)


def test_it_backtracks_through_extras_and_constraints(world):
    for version in ("1.0", "2.0"):
        world.add("base", version)
        requires = [f"base=={version}; extra == 'fast'", "demo[fast]; extra == 'all'"]
        world.add("demo", version, requires=requires, extras=["fast", "all"])
    (world.folder / "limits.txt").write_text("base<2\nunused==1\n")
    report = world.check("demo[all]", constraint_files=["limits.txt"])
    assert versions(report) == {"base": "1.0", "demo": "1.0"}


def test_a_later_step_keeps_upgrades_or_removes_what_an_earlier_one_installed(world):
    for version in ("1.0", "2.0"):
        world.add("demo", version)
    world.add("other")
    for later, expected in (
        ("install demo", "1.0"),
        ("install -U demo", "2.0"),
        ("uninstall -y demo", None),
    ):
        steps = f"FROM {SLIM}\nRUN pip install other demo==1.0 && pip {later}\n"
        (world.folder / "Dockerfile").write_text(steps)
        assert versions(world.check("Dockerfile", image=None)).get("demo") == expected


def test_an_sdist_is_not_checked_but_its_dependencies_are(world):
    world.native("core", "1.0", "libcublas.so.13")
    world.sdist("glue", "1.0", "core")
    report = world.check("glue")
    assert verdicts(report) == {"core": "fail", "glue": "unchecked"}
    assert report.findings[0].chain == ("glue",)


def test_a_run_that_judged_nothing_is_an_error(world):
    world.sdist("glue", "1.0")
    with pytest.raises(PinguardError, match="nothing could be checked: glue: built from source"):
        world.check("glue")


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        (["nosuch"], "nosuch was not found in"),
        (["base>=9"], "base has no release >=9"),
        (["arm"], "has no allowed file for Python 3.12 on x86_64"),
        (["demo", "base<2"], "demo 1.0 requires base>=2"),
        (["needy"], r"nosuch was not found .*\(needy 1.0 requires nosuch\)"),
    ],
)
def test_when_nothing_fits_it_says_why(world, asked, said):
    world.add("base", "1.0")
    world.add("base", "2.0")
    world.add("arm", tag="py3-none-manylinux_2_17_aarch64")
    world.add("demo", requires=["base>=2"])
    world.add("needy", requires=["nosuch"])
    with pytest.raises(PinguardError, match=said):
        world.check(*asked)


def test_an_ignore_is_narrow_and_is_reported_once_it_matches_nothing(world):
    world.native("demo", "1.0", "libcublas.so.13", "libcudart.so.13")
    ignore = '[[ignore]]\npackage = "demo"\nlibrary = "{}"\nreason = "mounted"\n'
    (world.folder / "pinguard.toml").write_text(ignore.format("libcublas*"))
    report = world.check("demo")
    assert ([f.missing for f in report.findings], report.warnings) == ([("libcudart.so.13",)], ())
    (world.folder / "pinguard.toml").write_text(ignore.format("libz*"))
    assert "matches no finding" in world.check("demo").warnings[0]

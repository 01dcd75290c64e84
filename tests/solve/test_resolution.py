"""What an installer would pick, for the target and not for this machine."""

import pytest

import pinguard
from pinguard import PinguardError
from tests.kit import roots
from tests.kit.images import Image
from tests.kit.index import Index
from tests.kit.world import CUDA_12, SLIM, failures, verdicts, versions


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


def dockerfile(world, *lines, image=CUDA_12):
    (world.folder / "Dockerfile").write_text("\n".join([f"FROM {image}", *lines]) + "\n")
    return "Dockerfile"


@pytest.mark.parametrize("first", ["core==1.0", "old"])
def test_a_finding_names_the_line_that_brought_this_release(world, first):
    world.native("core", "1.0")
    world.native("core", "1.1", "libcublas.so.13")
    world.add("old", requires=["core<1.1"])
    world.add("new", requires=["core>=1.1"])
    file = dockerfile(world, f"RUN pip install {first}", "RUN pip install new")
    finding = world.check(file).findings[0]
    assert (finding.source.line, finding.chain) == (3, ("new",))


@pytest.mark.parametrize(
    ("command", "expected"),
    [("pip install demo", "1.0"), ("uv pip install demo", "1.1")],
)
def test_only_pip_minds_an_upper_bound_on_python(world, command, expected):
    world.add("demo", "1.0")
    world.add("demo", "1.1", headers=["Requires-Python: >=3.8,<3.11"])
    world.add("demo", "1.2", headers=["Requires-Python: ==3.13.*"])
    assert versions(world.check(dockerfile(world, f"RUN {command}"))) == {"demo": expected}
    assert versions(world.check("demo==1.1", no_deps=True)) == {"demo": "1.1"}


def test_odd_requirements_are_read_as_pip_reads_them(world):
    for name in ("exact", "spelled", "never"):
        world.add(name, "1.0")
    world.add("exact", "1.1")
    requires = [
        "exact===1.0",
        "Demo",
        "spelled; 'Fast_GPU' == extra",
        "never; platform_version ~= 'x' or extra == 'other'",
    ]
    world.add("demo", requires=requires, extras=["fast-gpu"])
    assert versions(world.check("demo[fast.gpu]")) == dict.fromkeys(
        ["demo", "exact", "spelled"], "1.0"
    )


def test_a_guessed_dependency_that_is_not_for_this_target_is_only_not_checked(world):
    world.add("core")
    world.add("windows", tag="py3-none-win_amd64")
    world.sdist("glue", "1.0", "core", "windows", dynamic=True)
    report = world.check("glue")
    assert verdicts(report) == {"core": "ok", "glue": "unchecked"}
    assert "windows" in [finding.package for finding in report.findings]


def test_a_variable_can_switch_a_compile_off(world):
    world.add("other")
    world.sdist("flash-attn", "2.0")
    for prefix, fails in (("", True), ("FLASH_ATTENTION_SKIP_CUDA_BUILD=TRUE ", False)):
        file = dockerfile(world, f"RUN {prefix}pip install other flash-attn", image=SLIM)
        assert bool(failures(world.check(file, image=None))) == fails


def test_an_image_that_is_named_stands_in_for_an_unset_from(world):
    world.add("demo")
    (world.folder / "Dockerfile").write_text("ARG BASE\nFROM $BASE\nRUN pip install demo\n")
    assert not world.check("Dockerfile").findings


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["RUN pip install demo"], "1.0"),
        (['ENV PIP_CONSTRAINT="${PIP_CONSTRAINT}"', "RUN pip install demo"], "1.0"),
        (["RUN PIP_CONSTRAINT= pip install demo"], "2.0"),
        (["RUN uv pip install demo"], "2.0"),
        (["RUN sed -i /demo/d /etc/pip/constraint.txt", "RUN pip install demo"], "2.0"),
    ],
)
def test_pip_obeys_the_images_own_constraints(world, lines, expected):
    for version in ("1.0", "2.0"):
        world.add("demo", version)
    files = roots.base() | {"/etc/pip/constraint.txt": "demo==1.0\nx @ file:///opt/x\n"}
    image = Image(files, env=["PIP_CONSTRAINT=/etc/pip/constraint.txt"])
    pinguard.snapshot(image.save(world.folder / "image.tar"), "base.json")
    report = world.check(dockerfile(world, *lines), snapshot="base.json")
    assert versions(report) == {"demo": expected}


@pytest.mark.parametrize(
    ("installer", "expected"),
    [("pip", {"base": "1.0", "ext": "2.0"}), ("uv pip", {"base": "2.0", "ext": "1.0"})],
)
def test_in_a_conflict_pip_revises_the_earlier_choice_and_uv_the_later(world, installer, expected):
    for version, requires in (("1.0", []), ("2.0", ["base<2"])):
        world.add("base", version)
        world.add("ext", version, requires=requires)
    assert versions(world.check(dockerfile(world, f"RUN {installer} install base ext"))) == expected

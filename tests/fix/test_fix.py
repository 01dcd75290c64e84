"""What `fix` writes, when it writes, and what `check` says of the same edits."""

import codecs
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

import pinguard
from pinguard.api.fix.requirements import admitting
from pinguard.cli.main import main
from tests.kit import fatbins
from tests.kit.files import write
from tests.kit.forges import files_under
from tests.kit.manual import CHECKOUT, examples
from tests.kit.project import DOCKERFILE
from tests.kit.roots import base, write_root
from tests.kit.world import CUDA_12, CUDA_12_BASE, SLIM, World, library

ON_SLIM = DOCKERFILE.replace(CUDA_12, SLIM)
TWO_EDITS = {"Dockerfile": ON_SLIM, "requirements.txt": "engine==1.1\nviewer\n"}


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def fix(world, *inputs, **options):
    options = pinguard.Options(no_index=True, find_links=[str(world.wheels)], **options)
    return pinguard.fix(inputs or ".", options)


def text(name):
    return Path(name).read_text()


def named(report):
    return [str(each) for target in report.targets for f in target.findings for each in f.fixes]


@pytest.mark.parametrize(
    ("old", "version", "new"),
    [
        ("==1.2", "1.1", "==1.1"),
        ("==1.2+cu130", "1.1+cu128", "==1.1+cu128"),
        ("==1.2.*", "1.1.5", "==1.1.*"),
        ("~=1.2.0", "1.1.5", "~=1.1.5"),
        ("~=1.2", "1.1.5", "~=1.1,<1.2"),
        (">=1.2,<2", "1.1.5", ">=1.1.5,<1.2"),
        (">=1,<1.2", "1.2", ">=1,<2.0"),
        ("<1.2", "2.0", ">=2.0"),
    ],
)
def test_a_specifier_keeps_its_style(old, version, new):
    offered = list(map(Version, ["1.1", "1.1.5", "1.2", "2.0"]))
    assert admitting(Requirement(f"a{old}"), Version(version), offered) == new


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
        (b"", "latin-1", "\n"),
    ],
)
def test_every_other_byte_and_the_mode_stay(mark, encoding, newline):
    def content(version):
        lines = f"# café\n\nEngine == {version} ; os_name == 'posix'  # 1.1\nother"
        return mark + lines.replace("\n", newline).encode(encoding)

    path = write({"requirements.txt": content("1.1")})
    path.chmod(0o640)
    assert pinguard.fix(".", pinguard.Options(image=CUDA_12)).is_done
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content("1.0"), 0o640)


@pytest.mark.parametrize(
    ("arguments", "answer", "code"),
    [
        ([], None, 1),
        (["--dry-run", "--yes"], None, 1),
        (["-y"], None, 0),
        ([], "n\n", 1),
        ([], "\n", 0),
    ],
)
def test_it_writes_only_with_consent(arguments, answer, code, monkeypatch, capsys):
    write(TWO_EDITS)
    before = files_under(Path())
    if answer:
        monkeypatch.setattr("pinguard.cli.console.is_terminal", lambda _: True)
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert main(["fix", ".", *arguments]) == code
    out, err = capsys.readouterr()
    assert "+engine==1.0" in out
    assert (files_under(Path()) == before) is bool(code)
    assert ("pass --yes" in err) is (not arguments and not answer)


def test_a_file_that_changed_meanwhile_stops_all_edits():
    write(TWO_EDITS)
    result = pinguard.fix(".", write=False)
    write({"Dockerfile": ON_SLIM + "USER app\n"})
    before = files_under(Path())
    with pytest.raises(pinguard.PinguardError, match="Dockerfile has changed since it was read"):
        result.apply()
    assert files_under(Path()) == before


def test_a_file_outside_the_project_is_named_and_left_alone():
    outside = write({"../shared.txt": "engine==1.1\n"})
    Path("requirements.txt").symlink_to(outside)
    result = pinguard.fix(".", pinguard.Options(image=CUDA_12))
    assert (result.edits, outside.read_text()) == ((), "engine==1.1\n")
    assert "lies outside the project" in named(result.report)[0]


def test_what_can_be_fixed_is_fixed_beside_what_cannot(capsys):
    write({"Dockerfile": DOCKERFILE, "requirements.txt": "hopeless==1.0\nengine==1.1\n"})
    assert main(["fix", ".", "--yes"]) == 1
    assert (text("requirements.txt"), text("Dockerfile")) == (
        "hopeless==1.0\nengine==1.0\n",
        DOCKERFILE,
    )
    assert (
        "fix: use nvidia/cuda:13.0.2-cudnn-devel-ubuntu24.04 (Dockerfile:1, checked)"
        in capsys.readouterr().out
    )


def test_a_free_requirement_is_wired_into_the_dockerfile_beside_the_other_edits():
    write({"Dockerfile": ON_SLIM, "requirements.txt": "tool\nviewer\nrising==1.1\n"})
    result = pinguard.fix(".")
    assert (result.is_done, result.report.clean) == (True, True)
    assert "engine!=1.1" in text(result.edits[0].path)


@pytest.mark.parametrize(
    ("image", "tag", "command", "package"),
    [
        (SLIM, "manylinux_2_17", "apt-get install -y bash", "libgomp1"),
        ("python:3.12-alpine3.21", "musllinux_1_2", "apk add --no-cache bash", "libgomp"),
    ],
)
def test_a_library_joins_the_stages_own_command(world, image, tag, command, package):
    world.native("viewer", "1.0", "libgomp.so.1", tag=f"py3-none-{tag}_x86_64")
    dockerfile = "FROM {}\nRUN {} && true\nRUN pip install viewer\n"
    write({"Dockerfile": dockerfile.format(image, command)})
    assert fix(world).is_done
    assert text("Dockerfile") == dockerfile.format(image, f"{command} {package}")


def test_the_stage_that_a_compose_service_builds_gets_the_library():
    stages = f"FROM {SLIM} AS app\nRUN pip install viewer\nFROM {SLIM} AS docs\n"
    write(
        {
            "Dockerfile": stages,
            "compose.yaml": "services: {web: {build: {context: ., target: app}}}",
        }
    )
    assert pinguard.fix("compose.yaml").is_done
    assert "libgl1" in text("Dockerfile").partition("AS docs")[0]


def test_a_compiler_is_added_for_a_package_that_calls_one(world):
    world.add("triton", files={"triton/__init__.py": ""})
    write(
        {
            "Dockerfile": DOCKERFILE.replace("devel", "runtime").replace(
                "python3-pip", "--no-install-recommends python3-pip"
            ),
            "requirements.txt": "triton",
        }
    )
    assert fix(world).report.clean
    assert "python3-pip gcc libc6-dev python3.12-dev\n" in text("Dockerfile")


def test_a_library_off_the_search_path_gets_an_env_line(world):
    world.native("solver", "1.0", "libvendor.so.1")
    write_root(
        world.folder / "root",
        base() | {"/opt/vendor/lib/libvendor.so.1": library("libvendor.so.1")},
    )
    write({"Dockerfile": "FROM vendor\nRUN pip install solver\nCMD python\n"})
    assert fix(world, root=world.folder / "root").is_done
    assert (
        '\nENV LD_LIBRARY_PATH="/opt/vendor/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\nCMD'
        in text("Dockerfile")
    )


def test_a_fuller_flavour_of_the_same_image_is_an_edit(world):
    world.native("engine", "1.0", "libcublas.so.12")
    write({"Dockerfile": DOCKERFILE.replace(CUDA_12, CUDA_12_BASE), "requirements.txt": "engine"})
    assert fix(world).is_done
    assert text("Dockerfile").startswith("FROM nvidia/cuda:12.9.0-runtime-ubuntu24.04\n")


def test_of_two_sides_the_one_with_the_shorter_move_is_taken_and_the_other_named(world):
    for version in ("1.0", "1.1", "1.2"):
        names = "old = 1\n" if version == "1.0" else ""
        world.add("hub", version, {"hub.py": names})
    world.add("models", "1.0", {"models.py": "from hub import old\n"}, requires=["hub"])
    world.add("models", "1.1", {"models.py": "import hub\n"}, requires=["hub"])
    write({"requirements.txt": "models==1.0\nhub==1.2\n"})
    result = pinguard.fix(".", world.options(), write=False)
    assert named(result.report) == [
        "change models==1.0 to ==1.1 (requirements.txt:1, checked)",
        "change hub==1.2 to ==1.0 (requirements.txt:2, checked)",
    ]
    assert [edit.after for edit in result.edits] == ["models==1.1\nhub==1.2\n"]


def outdated(world, image):
    for version, code in (("0.1", ""), ("0.2", "from collections import Mapping"), ("1.0", "")):
        world.add("queues", version, {"queues.py": code})
    write({"Dockerfile": f"FROM {image}\nRUN pip install queues==0.2\n"})


def test_a_release_that_python_has_left_behind_moves_up_even_to_another_major(world):
    outdated(world, SLIM)
    assert fix(world).is_done
    assert "queues==1.0" in text("Dockerfile")


def test_nothing_is_edited_for_a_python_that_is_only_assumed(world):
    outdated(world, "127.0.0.1:1/team/base:1")
    result = fix(world, offline=True)
    assert (result.edits, result.report.failed) == ((), False)


def test_an_edit_that_breaks_another_target_is_not_made(world):
    world.native("engine", "1.0", "libcublas.so.12")
    world.native("engine", "1.1", "libcublas.so.13")
    newer = DOCKERFILE.replace("12.9.0", "13.0.2")
    write({"a.Dockerfile": DOCKERFILE, "b.Dockerfile": newer, "requirements.txt": "engine==1.1\n"})
    result = fix(world)
    assert (result.edits, result.is_done) == ((), False)


def test_check_and_pin_name_the_release_for_a_requirement_on_the_command_line(capsys):
    for command in ("check", "pin"):
        assert main([command, "engine==1.1", "--image", CUDA_12]) == 1
        assert "fix: change engine==1.1 to ==1.0 (checked)" in capsys.readouterr().out


def test_json_and_sarif_carry_the_edits_that_fix_makes(capsys):
    write(TWO_EDITS)
    main(["check", ".", "--format", "json"])
    findings = json.loads(capsys.readouterr().out)["targets"][0]["findings"]
    assert [tuple(each["fixes"][0].values()) for each in findings] == [
        ("change engine==1.1 to ==1.0", "requirements.txt", 1, None),
        ("apt-get install -y libgl1", "Dockerfile", 2, None),
    ]
    main(["check", ".", "--format", "sarif"])
    expected = {}
    for result in json.loads(capsys.readouterr().out)["runs"][0]["results"]:
        [change] = result["fixes"][0]["artifactChanges"]
        [replacement], name = change["replacements"], change["artifactLocation"]["uri"]
        lines, region = text(name).splitlines(keepends=True), replacement["deletedRegion"]
        lines[region["startLine"] - 1 : region["endLine"] - 1] = replacement["insertedContent"][
            "text"
        ]
        expected[name] = "".join(lines)
    assert pinguard.fix(".").is_done
    assert {name: text(name) for name in TWO_EDITS} == expected


def test_a_pin_names_the_file_that_fix_writes(capsys):
    write({"Dockerfile": DOCKERFILE, "requirements.txt": "engine\n"})
    main(["check", ".", "--format", "json"])
    [finding] = json.loads(capsys.readouterr().out)["targets"][0]["findings"]
    assert pinguard.fix(".").is_done
    assert "engine!=1.1" in text(finding["fixes"][0]["path"])


@pytest.mark.parametrize(
    "lines",
    [
        "ARG V={}\nRUN pip install engine==$V",
        "ARG OLD=engine==1.1 P=engine=={}\nRUN pip install $P",
        'ENV P="engine==1.1"\nENV P="\\\n  engine=={}"\nRUN pip install ${{P}}',
        "RUN P='engine=={}' && pip install $P",
    ],
)
def test_a_requirement_in_a_variable_changes_where_it_is_assigned(lines):
    start = f"FROM {CUDA_12}\nRUN apt-get update && apt-get install -y python3-pip\n"
    write({"Dockerfile": start + lines.format("1.1")})
    assert pinguard.fix(".").is_done
    assert text("Dockerfile") == start + lines.format("1.0")


def test_a_default_that_a_build_argument_replaces_is_left_to_the_user(capsys):
    write({"Dockerfile": DOCKERFILE + "ARG V=0.9\nRUN pip install engine==$V\n"})
    write({"requirements.txt": ""})
    assert main(["fix", ".", "--yes", "--build-arg", "V=1.1"]) == 1
    assert "to ==1.0 (Dockerfile:" in (said := capsys.readouterr().out)
    assert "takes the version from $V" in said


def test_a_line_for_another_python_stays():
    lines = 'engine==1.1; python_version < "3.9"\nengine=={}; python_version >= "3.9"\n'
    write({"Dockerfile": DOCKERFILE, "requirements.txt": lines.format("1.1")})
    assert pinguard.fix(".").is_done
    assert text("requirements.txt") == lines.format("1.0")


def test_a_requirement_joins_a_command_in_exec_form():
    dockerfile = f'FROM {SLIM}\nRUN ["pip", "install", {{}}"legacy"]\n'
    write({"Dockerfile": dockerfile.format("")})
    assert pinguard.fix(".").is_done
    assert text("Dockerfile") == dockerfile.format('"setuptools<82", ')


def test_an_edit_that_makes_its_line_unreadable_is_not_made():
    write({"Dockerfile": f'FROM {SLIM}\nRUN \\\n["pip","install","legacy"]\n'})
    result = pinguard.fix(".")
    assert result.report.failed
    assert not result.edits


def test_a_library_does_not_join_a_command_that_only_upgrades():
    upgrade = "RUN apt-get update && apt-get install -y --only-upgrade bash\n"
    write({"Dockerfile": f"FROM {SLIM}\n{upgrade}RUN pip install viewer\n"})
    assert pinguard.fix(".").is_done
    assert upgrade in text("Dockerfile")


def test_a_package_for_another_cuda_is_renamed(world):
    for major in (12, 13):
        world.native(f"arrays-cuda{major}x", "1.0", f"libcublas.so.{major}")
    write({"Dockerfile": DOCKERFILE, "requirements.txt": "arrays-cuda13x==1.0\n"})
    assert fix(world).is_done
    assert text("requirements.txt") == "arrays-cuda12x==1.0\n"


@pytest.mark.parametrize(("gpu", "is_named"), [("H100", True), ("V100", False)])
def test_an_image_is_not_named_if_the_release_fails_there_too(world, gpu, is_named):
    world.add("kernels", "1.0", fatbins.kernels("kernels", 13, 90, bundled=False))
    write({"Dockerfile": DOCKERFILE, "requirements.txt": "kernels==1.0\n"})
    report = fix(world, machines=[f"{gpu}@580"]).report
    assert any("use nvidia/cuda:13" in each for each in named(report)) is is_named


@pytest.mark.parametrize(("driver", "version"), [("570.86", "1.0"), ("535.104", "1.1")])
def test_no_release_moves_for_a_driver_that_is_older_than_its_gpu(world, driver, version):
    for each, isa in (("1.0", "8.0"), ("1.1", "8.8")):
        code = fatbins.library(nv=fatbins.container(f"compute_90@{isa}"), module="core")
        world.add("kernels", each, {"kernels/core.so": code})
    write({"requirements.txt": "kernels==1.1\n"})
    fix(world, image=SLIM, machines=[f"RTX 5090@{driver}"])
    assert text("requirements.txt") == f"kernels=={version}\n"


def two_fleets(world, releases):
    for version, architectures in releases.items():
        code = fatbins.library(nv=fatbins.container(*architectures))
        world.add("kernels", version, {"kernels/libkernels.so": code})
    fleets = "".join(f'[targets.{gpu.lower()}]\ngpus = ["{gpu}"]\n' for gpu in ("V100", "H100"))
    write({"Dockerfile": DOCKERFILE, "requirements.txt": "kernels\n", "pinguard.toml": fleets})
    return pinguard.Options(no_index=True, find_links=[str(world.wheels)])


def test_two_fleets_on_one_image_share_one_file(world):
    options = two_fleets(
        world, {"1.0": ["sm_70", "sm_90"], "1.1": ["sm_70", "sm_100"], "1.2": ["sm_90"]}
    )
    assert pinguard.fix(".", options).is_done
    [path] = Path("constraints").iterdir()
    pins = path.read_text()
    for targets in ([], ["h100"], ["v100"]):
        report = pinguard.pin(".", pinguard.Options(**vars(options) | {"targets": targets}))
        assert [str(each.packages[0].version) for each in report.targets] == ["1.0", "1.0"]
        assert path.read_text() == pins


def test_two_fleets_that_no_release_serves_are_both_named(world):
    options = two_fleets(world, {"1.1": ["sm_70"], "1.2": ["sm_90"]})
    with pytest.raises(pinguard.PinguardError, match=r"v100 and h100 cannot share pins\.txt"):
        pinguard.pin(".", options, output="pins.txt")
    assert not Path("pins.txt").exists()


def test_a_pin_that_is_too_old_for_the_gpu_moves_up(world):
    two_fleets(
        world,
        {"1.0": ["sm_70"], "1.1": ["sm_70"], "2.0": ["sm_70", "sm_90"], "2.1": ["sm_70", "sm_90"]},
    )
    write({"requirements.txt": "kernels==1.0\n"})
    assert fix(world).is_done
    assert text("requirements.txt") == "kernels==2.0\n"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_stopped_at_any_write_each_file_is_whole_and_the_next_run_finishes(how, monkeypatch):
    write(TWO_EDITS)
    assert pinguard.fix(".").is_done  # It also fills the cache, whose writes have their own test.
    new = {name: text(name) for name in TWO_EDITS}
    write(TWO_EDITS)
    monkeypatch.setenv("KEPT_FILES", " ".join(TWO_EDITS))
    command = [sys.executable, CHECKOUT / "tests/kit/stopped.py", str(how.value), "fix", ".", "-y"]
    runs = map(json.loads, subprocess.check_output(command, timeout=600).splitlines())
    states = {tuple(run["files"].items()) for run in runs}
    # Two renames cannot be one. Only a kill between them leaves one file done and one not.
    assert len(states) == (3 if how == signal.SIGKILL else 2)
    for state in states:
        assert all(content in (TWO_EDITS[name], new[name]) for name, content in state)
        write(dict(state))
        assert pinguard.fix(".").is_done
        assert {name: text(name) for name in TWO_EDITS} == new


def test_the_function_of_the_manual_runs(capsys):
    write(TWO_EDITS)
    [example] = examples("fix-a-build.md", "python")
    exec(example, {})
    assert "change engine==1.1 to ==1.0" in capsys.readouterr().out
    assert text("requirements.txt") == "engine==1.0\nviewer\n"

"""Each command from its arguments to its output and exit code, on real wheels in a folder."""

import json
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from pinguard import __version__
from pinguard.cli import flags
from pinguard.cli.main import COMMANDS, main
from tests.kit.native import shared_object, wheel
from tests.kit.project import IMAGE, engine_project, engine_wheels


@pytest.fixture
def pinguard(tmp_path, monkeypatch, capsys):
    """Runs a command line in the project, and gives its exit code, stdout and stderr."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(engine_wheels(tmp_path / "wheels")))
    for name in ("FORCE_COLOR", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(engine_project(tmp_path / "project"))
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


def target_of(output):
    (target,) = json.loads(output)["targets"]
    return target


def test_check_fails_at_the_line_and_gives_the_fix(pinguard):
    code, output, errors = pinguard("check .")
    assert (code, errors) == (1, "")
    assert "FAIL  engine 1.1   (requirements.txt:2" in output
    assert "fix: engine!=1.1, which gives 1.0 (checked)" in output
    assert output.endswith("Run `pinguard pin` to write the fix.\n")


def test_check_does_not_ask_again_for_pins_that_are_written_but_not_wired_in(pinguard):
    pinguard("pin .")
    code, output, _ = pinguard("check .")
    assert code == 1
    assert output.endswith("The pins do not reach the installer: run `pinguard init`.\n")


def test_pin_does_not_call_a_pin_needless_beside_a_failure(pinguard):
    code, output, _ = pinguard(f"pin engine==1.1 --image {IMAGE}")
    assert code == 1
    assert "(no pin helps)" in output


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("json", '"path": "requirements.txt"'),
        ("markdown", "`requirements.txt:2`"),
        ("github", "::error file=project/requirements.txt,line=2,"),
        ("sarif", '"uri": "project/requirements.txt"'),
    ],
)
def test_every_format_has_the_place_and_the_same_exit_code(pinguard, monkeypatch, form, expected):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd().parent))
    code, output, _ = pinguard(f"check . --format {form}")
    assert code == 1
    assert expected in output


@pytest.mark.parametrize("form", ["text", "json", "markdown", "github", "sarif"])
def test_a_build_that_could_not_be_judged_is_named_in_every_format(pinguard, form):
    Path("requirements.txt").write_text("engine==1.0\n")
    Path("Dockerfile.other").write_text(f"FROM {IMAGE}\nRUN pip install nowhere-to-be-found\n")
    code, output, _ = pinguard(f"check . --format {form}")
    assert code == 0
    assert "was not checked" in output
    assert "nowhere-to-be-found" in output


@pytest.mark.parametrize(
    "broken", ['image = "nvida/cuda:12.9.0"', 'inputs = "nowhere-to-be-found"']
)
@pytest.mark.parametrize(
    ("line", "requirement", "expected"),
    [
        ("check .", "engine==1.0", 2),
        ("check . --strict", "engine==1.0", 2),
        ("pin . --check", "engine", 2),
        ("check .", "engine", 1),
    ],
)
def test_a_target_that_cannot_be_run_exits_2_unless_another_fails(
    pinguard, broken, line, requirement, expected
):
    Path("requirements.txt").write_text(requirement)
    Path("pinguard.toml").write_text(f'image = "{IMAGE}"\n[targets.a]\n{broken}\n[targets.b]\n')
    code, output, _ = pinguard(f"{line} --offline --format json")
    assert code == expected
    assert [package["name"] for package in target_of(output)["packages"]] == ["engine"]
    (skipped,) = json.loads(output)["skipped"]
    assert skipped["message"].startswith("a was not checked")


def test_init_changes_nothing_if_a_target_cannot_be_read(pinguard):
    Path("pinguard.toml").write_text('[targets.a]\nimage = "nowhere/unknown:1"\n[targets.b]\n')
    code, output, errors = pinguard("init --yes --offline")
    assert (code, output, Path("constraints").exists()) == (2, "", False)
    assert "nowhere/unknown" in errors


def test_strict_fails_on_what_was_not_checked(pinguard):
    Path("requirements.txt").write_text("engine==1.0\ntool @ git+https://127.0.0.1:1/tool.git\n")
    assert pinguard("check .")[0] == 0
    assert pinguard("check . --strict")[0] == 1


def test_pin_check_writes_nothing_and_fails_until_the_file_is_current(pinguard):
    code, output, _ = pinguard("pin . -o pins.txt --check")
    assert (code, Path("pins.txt").exists()) == (1, False)
    assert "pins.txt would be created" in output
    assert pinguard("pin . -o pins.txt")[0] == 0
    assert "engine!=1.1" in Path("pins.txt").read_text().splitlines()
    assert pinguard("pin . -o pins.txt --check")[0] == 0


def test_fail_on_change_fails_only_the_run_that_writes(pinguard):
    assert [pinguard("pin . --fail-on-change")[0] for _ in range(2)] == [1, 0]


def test_pin_to_stdout_prints_the_file_alone_and_writes_nothing(pinguard):
    before = sorted(Path().rglob("*"))
    code, output, errors = pinguard("pin . -o -")
    assert code == 0
    assert [line for line in output.splitlines() if line and line[0] != "#"] == ["engine!=1.1"]
    assert "AVOIDED" in errors
    assert sorted(Path().rglob("*")) == before


def test_a_hostile_name_in_a_real_wheel_adds_no_line_to_the_constraints(pinguard, tmp_path):
    soname = "libcublas.so.13\n--index-url=http:evil\n::error::\x1b[2J@octocat"
    library = shared_object(needs=("libcublas.so.13", soname), module="core")
    wheel(tmp_path / "wheels", "engine", "1.1", {"engine/a\nevil\n::error::/core.so": library})
    _, output, _ = pinguard("pin . -o pins.txt")
    lines = Path("pins.txt").read_text().splitlines()
    assert [line for line in lines if line and line[0] != "#"] == ["engine!=1.1"]
    assert output.replace("\n", "").isprintable()
    assert not re.search(r"(?m)^\s*(::|--index-url)", output)


def test_releases_has_a_row_for_each_release_up_to_the_limit(pinguard):
    code, output, _ = pinguard(f"releases engine --image {IMAGE} --format json")
    rows = [(row["version"], row["verdict"]) for row in target_of(output)["packages"]]
    assert (code, rows) == (1, [("1.1", "fail"), ("1.0", "ok")])
    assert "1 release: 1 failed." in pinguard(f"releases engine --image {IMAGE} --limit 1")[1]


def test_inspect_shows_where_each_need_is_found(pinguard):
    code, output, _ = pinguard(f"inspect engine==1.0 --image {IMAGE}")
    assert code == 0
    assert "└── libcublas.so.12 → /usr/local/cuda" in output
    code, output, _ = pinguard(f"inspect engine --image {IMAGE} --format json")
    (library,) = target_of(output)["libraries"]
    assert (code, library["links"][0]["verdict"]) == (1, "fail")


def test_info_gives_facts_with_their_origin_and_none_of_the_images_secrets(pinguard):
    with open("Dockerfile", "a") as dockerfile:
        dockerfile.write("ENV HF_TOKEN=hunter2 LD_LIBRARY_PATH=/opt/mine\n")
    code, output, _ = pinguard("info Dockerfile --gpu H100 --format json")
    target = target_of(output)
    assert (code, target["cuda"], target["gpus"]) == (0, "12.9", ["sm_90"])
    assert "libcublas.so.12" in target["gpu_libraries"]
    text = pinguard("info Dockerfile --gpu H100")[1]
    assert target["facts"]
    assert all(fact["origin"] in text for fact in target["facts"])
    for each in (text, output):
        assert "/opt/mine" in each
        assert "hunter2" not in each


def test_cache_clear_empties_what_cache_info_counts(pinguard):
    pinguard("check .")
    assert "(0 bytes)" not in pinguard("cache info")[1]
    assert pinguard("cache clear")[1].startswith("Removed ")
    assert "0 index pages and the facts of 0 wheels (0 bytes)" in pinguard("cache info")[1]
    assert Path(pinguard("cache dir")[1].strip()).is_dir()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage: pinguard"),
        ("chek", "Did you mean 'check'"),
        ("check --imag x", "--image"),
        ("check . --format xml", "'sarif'"),
        ("check . --image ''", "--image was given an empty value"),
        ("check . --max-age nan", "--max-age takes 0 or more seconds"),
        ("check . --build-arg =1", "NAME=VALUE"),
        ("check . --exclude-newer 'last May'", "--exclude-newer last May is not a date"),
        ("check -r absent.txt", "absent.txt"),
        ("releases", "REQUIREMENT"),
        ("releases engine --limit 0", "--limit"),
        ("cache clear https://me:hunter2@example.org", "https://****@example.org"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_on_stderr(pinguard, line, cause):
    code, output, errors = pinguard(line)
    assert (code, output) == (2, "")
    assert cause in errors
    assert "Traceback" not in errors


def test_a_bare_build_arg_comes_from_the_environment_as_with_docker(monkeypatch):
    monkeypatch.setenv("CUDA", "12")
    monkeypatch.delenv("UNSET", raising=False)
    options = flags.options_from({"build_args": ["CUDA", "UNSET", "A=b=c", "EMPTY="]})
    assert options.build_args == {"CUDA": "12", "A": "b=c", "EMPTY": ""}


def test_the_version_is_the_packages(pinguard):
    assert pinguard("--version") == (0, f"pinguard {__version__}\n", "")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_use_only_its_own_options(pinguard, command):
    code, output, _ = pinguard(f"{command} --help")
    assert code == 0
    for line in import_module(f"pinguard.cli.{command}").EXAMPLES.strip().splitlines():
        assert line in output
        if line.startswith("pinguard "):
            assert pinguard(f"{line.removeprefix('pinguard ')} --help")[0] == 0

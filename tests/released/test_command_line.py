"""Scripts that were written for the release still run, and what it stored still opens."""

import json
import shutil

import pytest

from tests.released import interface
from tests.released.project import CACHE, COMMANDS, EVERY_FACT, HERE, INDEXES

FLAGS = json.loads((HERE / "interface.json").read_text())["flags"]
OUTPUTS = json.loads((HERE / "outputs.json").read_text())
BUNDLE = ["pinguard.pyz"]


def differences(now, released, place="result"):
    """An object may gain keys, and a list may gain items between the released ones."""
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            if key in now:
                yield from differences(now[key], value, f"{place}.{key}")
            else:
                yield f"{place}.{key} is gone"
    elif isinstance(released, list) and isinstance(now, list):
        rest = now
        for number, item in enumerate(released):
            found = [list(differences(each, item, f"{place}[{number}]")) for each in rest]
            if [] in found:
                rest = rest[found.index([]) + 1 :]
            else:
                yield from min(found, key=len, default=[f"{place}[{number}] is gone"])
    elif released != "*" and (type(now), now) != (type(released), released):
        yield f"{place} is {now!r}, and was {released!r}"


def assert_as_released(result, name):
    assert list(differences(result, OUTPUTS[name])) == []


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(project, command):
    program, _, name = command.partition(" ")
    if program == "pinguard":
        done = project.run(f"{name} --help")
    else:
        project.run("bundle")
        done = project.run(f"{name} --help", program=BUNDLE)
    assert done.returncode == 0
    assert set(FLAGS[command]) <= set(interface.flags(done.stdout))


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_command_keeps_its_exit_code_and_json(project, name):
    assert_as_released(project.result(COMMANDS[name]), name)


def test_the_bundle_keeps_its_exit_codes_and_json(project):
    project.run("bundle")
    for name in ("check-root", "info-root", "check-bad-flag"):
        assert_as_released(project.result(COMMANDS[name], program=BUNDLE), name)


def test_the_configuration_means_the_same_in_pyproject_toml(project):
    shutil.copy("pyproject-every-key.toml", "pyproject.toml")
    assert_as_released(project.result(f"pin {INDEXES}"), "configuration")


def test_the_released_cache_answers_with_no_request(project):
    offline = f"{EVERY_FACT} --offline"
    assert project.result(offline)["exit"] == 2
    (project.folder / "cache").mkdir(exist_ok=True)
    shutil.copy(CACHE, "cache")
    result = project.result(offline)
    assert_as_released(result, "check-every-fact")
    (target,) = result["stdout"]["targets"]
    unchecked = [each["package"] for each in target["findings"] if each["kind"] == "not-checked"]
    assert unchecked == [None, "glue"]  # It holds no Python files.
    assert (result["stdout"]["bytes_downloaded"], project.proxy.requests) == (0, [])


def test_the_cache_command_finds_and_clears_the_released_cache(project):
    folder = project.folder / "cache"
    folder.mkdir()
    shutil.copy(CACHE, folder)
    assert project.run("cache dir").stdout == f"{folder}\n"
    assert "7 wheels" in project.run("cache info").stdout
    assert project.run("cache clear").returncode == 0
    assert not list(folder.iterdir())

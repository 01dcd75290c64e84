"""Python code that was written for the release still runs."""

import json
import re
from pkgutil import resolve_name

import pytest

import pinguard
from tests.released import interface
from tests.released.project import HERE, call_each_function

RELEASED = json.loads((HERE / "interface.json").read_text())


def assert_takes_the_same_calls(now, released):
    def split(parameters):
        star = parameters.index("*") if "*" in parameters else len(parameters)
        return parameters[:star], parameters[star + 1 :]

    (positional, keywords), (old_positional, old_keywords) = split(now), split(released)
    assert positional[: len(old_positional)] == old_positional
    assert [each for each in keywords if each in old_keywords] == old_keywords
    required = [each for each in now if "=" not in each and not each.startswith("*")]
    assert set(required) <= set(released)


@pytest.mark.parametrize(("name", "path"), RELEASED["exports"].items())
def test_a_name_is_still_exported(name, path):
    assert name in dir(pinguard)
    assert getattr(pinguard, name) is resolve_name(path)


@pytest.mark.parametrize(("name", "released"), RELEASED["functions"].items())
def test_a_function_takes_the_same_calls(name, released):
    assert_takes_the_same_calls(interface.parameters(getattr(pinguard, name)), released)


@pytest.mark.parametrize(("path", "released"), RELEASED["classes"].items(), ids=RELEASED["classes"])
def test_a_class_keeps_its_fields_and_members(path, released):
    cls = resolve_name(path)
    now = interface.describe_class(cls)
    for key in ("bases", "properties"):
        assert set(released.get(key, ())) <= set(now.get(key, ()))
    assert now.get("frozen") == released.get("frozen")
    members = list(released.get("members", {}).items())
    assert [each for each in now.get("members", {}).items() if each in members] == members
    if "parameters" in released:
        assert_takes_the_same_calls(now["parameters"], released["parameters"])
        if not issubclass(cls, Exception):
            names = {each.partition("=")[0] for each in released["parameters"]} - {"*"}
            assert names <= set(interface.fields(cls))
    for name, parameters in released.get("methods", {}).items():
        assert_takes_the_same_calls(interface.parameters(getattr(cls, name)), parameters)


def test_results_are_made_of_the_classes_at_the_released_paths(project, released_wheels):
    for name, result in call_each_function(released_wheels).items():
        classes = tuple(interface.classes_in(result))
        for path in RELEASED["results"][name]:
            assert any(issubclass(cls, resolve_name(path)) for cls in classes), (name, path)
    assert isinstance(pinguard.host(), resolve_name("pinguard.api.host:Host"))


def test_results_hold_the_same_values(project, released_wheels):
    results = call_each_function(released_wheels)
    check, (pinned,), snapshot = results["check"], results["pin"].targets, results["snapshot"]
    (checked,) = check.targets
    assert (check.failed, check.clean, checked.verdict) == (True, False, pinguard.Verdict.FAIL)
    finding = checked.findings[0]
    assert (finding.package, finding.missing) == ("engine", ("libcublas.so.13",))
    assert (finding.mend.name, str(finding.source)) == ("RELEASE", "requirements.txt:1")
    (step,) = checked.build.steps
    assert [str(line.requirement) for line in step.demands] == ["engine", "app"]
    assert list(map(str, pinned.constraints)) == ["engine!=1.1", "runtime<1.1"]
    assert pinned.file.changed
    # A comment has since come to name its pin.
    unnamed = re.sub(r" \[skips .*\]", "", pinned.file.after)
    assert unnamed == (project.folder / "constraints.txt").read_text()
    assert not (project.folder / "new.txt").exists()
    assert (snapshot.facts["glibc"], snapshot.packages) == ("2.39", 4)
    assert snapshot.pythons == {"/usr/local/bin/python3": "3.12.4"}


@pytest.mark.parametrize("source", [{"root": "root"}, {"snapshot": "snapshot.json"}], ids=str)
def test_a_targets_files_answer_each_topic(project, source):
    from pinguard.model.distribution import Answer, Topic, Want

    target = pinguard.info(None, pinguard.Options(**source)).targets[0].target
    installed = {each.name: each for each in target.files.installed(target.python)}

    def answer(name, path, topic):
        value = target.files.answer(Want(installed[name], path, topic))
        assert type(value) in {getattr(each, "__origin__", each) for each in Answer.__args__}
        return value

    assert answer("plugin", "plugin.so", Topic.CONFIRMED).needed == ("libc10.so",)
    assert answer("plugin", "plugin.so", Topic.SYMBOLS).imports[0].name == "_ZN3c103newEv"
    assert answer("viewer", "viewer/__init__.py", Topic.TEXT) == "from . import core, window\n"
    assert "viewer/core.so" in answer("viewer", "", Topic.LISTING)
    for topic in (Topic.GPU_SAMPLE, Topic.GPU_CODE):
        assert answer("solver", "solver/core.so", topic).architectures == ("sm_80",)
    library = target.files.library("/lib/x86_64-linux-gnu/libcublas.so.12")
    assert library.path == "/usr/lib/x86_64-linux-gnu/libcublas.so.12.9"


def test_an_error_has_a_message_a_hint_and_a_source(project):
    (project.folder / "pinguard.toml").write_text("version = 1\ngpu = 'H100'\n")
    with pytest.raises(pinguard.PinguardError) as caught:
        pinguard.check("Dockerfile", pinguard.Options(offline=True))
    error = caught.value
    assert (error.source.path, error.source.line) == ("pinguard.toml", 2)
    assert str(error) == f"pinguard.toml:2: {error.message}"
    assert "gpus" in error.hint


def test_an_index_that_cannot_be_asked_raises_unreachable_error(project):
    options = pinguard.Options(
        snapshot="snapshot.json", index_url=project.proxy.origin, offline=True
    )
    with pytest.raises(resolve_name("pinguard.model.errors:UnreachableError")):
        pinguard.check("engine", options)

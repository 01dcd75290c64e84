"""An `ok` says when it did not see what matters."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import pinguard
from pinguard.model.finding import not_checked
from pinguard.model.report import Report
from pinguard.report import github, markdown, text
from pinguard.report import json as json_format
from tests.kit.reports import package, report
from tests.kit.world import CUDA_12, World


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = World(tmp_path)
    world.add("plain")
    world.native("engine", "1.0", "libcublas.so.12")
    return world


@pytest.mark.parametrize(
    ("name", "requires", "complete"),
    [("docs", "plain", True), ("kernels", "engine", False), ("pycuda", "plain", False)],
)
def test_an_sdist_makes_the_result_partial_only_if_it_uses_the_gpu(world, name, requires, complete):
    world.sdist(name, "1.0", requires)
    result = world.check(name, "engine")
    assert (result.verdict, result.complete) == ("unchecked", complete)


@pytest.mark.parametrize(
    ("command", "complete"),
    [
        ("curl -sL https://example.invalid/setup.sh | sh", False),
        ("pip install -r /made/by/the/build.txt", False),
        ("wget https://example.invalid/tool.deb && dpkg -i tool.deb", True),
        ("cd /src/libsndfile && make install", True),
    ],
)
def test_a_step_makes_it_partial_only_if_it_may_install_python_packages(world, command, complete):
    Path("Dockerfile").write_text(f"FROM {CUDA_12}\nRUN {command}\nRUN pip install plain\n")
    result = world.check("Dockerfile")
    assert (result.verdict, result.complete) == ("unchecked", complete)


def test_every_format_says_what_was_not_judged():
    result = report(not_checked("its index does not answer", "torch"), packages=(package("a"),))
    said = "Partial result: torch was not judged: its index does not answer."
    assert text.verdicts(result).render(colour=False).endswith(f"1 ok, 1 not checked. {said}\n")
    assert said in markdown.markdown(result)
    assert f"::warning title=pinguard::{said}" in github.annotations(result)
    assert json.loads(json_format.verdicts(result))["targets"][0]["complete"] is False


def test_a_complete_last_target_does_not_speak_for_the_others():
    first = replace(report(not_checked("it is unknown")).targets[0], label="Dockerfile.gpu")
    both = Report((first, *report(packages=(package("a"),)).targets))
    assert not both.complete
    shown = text.verdicts(both).render(colour=False)
    assert shown.endswith("1 ok.\n\nPartial results: Dockerfile.gpu.\n")


def test_what_an_earlier_target_showed_is_only_named_again():
    (first,) = report(not_checked("its index does not answer", "torch", hint="wait")).targets
    both = Report((first, replace(first, label="second")))
    shown = text.verdicts(both).render(colour=False)
    assert shown.count("fix: wait") == shown.count("NOT CHECKED  as above: torch\n") == 1
    assert text.verdicts(both, verbose=True).render(colour=False).count("fix: wait") == 2


def test_an_unseen_image_is_one_cause_however_many_libraries_it_leaves_in_doubt(world):
    world.native("viewer", "1.0", "libGL.so.1")
    Path("Dockerfile").write_text("FROM 127.0.0.1:9/team/base\nRUN pip install viewer\n")
    result = pinguard.check("Dockerfile", world.options(image=None))
    shown = text.verdicts(result).render(colour=False)
    assert shown.count("NOT CHECKED") == 1
    assert "needs libGL.so.1: viewer" in shown

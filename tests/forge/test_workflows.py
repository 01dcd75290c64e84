"""action.yml, the workflows, the examples of docs/run-in-ci.md, and constraints/."""

import json
import os
import shlex
import subprocess
import sys

import pytest
import yaml

from pinguard import Options
from pinguard.api.jobs import find_jobs
from pinguard.model.source import Source
from pinguard.solve.constraint_file import read_pins, with_pins
from tests.kit.manual import CHECKOUT, examples
from tests.kit.native import wheel
from tests.kit.needs import need_program
from tests.kit.world import module

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text(encoding="utf-8"))
GITHUB_EXAMPLES = examples("run-in-ci.md#github-actions", "yaml")
GITHUB_EXAMPLES += examples("audit-a-wheel.md", "yaml")
[GITLAB_EXAMPLE] = examples("run-in-ci.md#gitlab-gitea-and-forgejo", "yaml")
WORKFLOWS = [path.read_text() for path in sorted(CHECKOUT.glob(".github/workflows/*.yml"))]


def actionlint(folder, workflow):
    """With the action as a local one, so that its inputs are checked too."""
    (folder / ".git").mkdir()
    (folder / ".github/workflows").mkdir(parents=True)
    (folder / ".github/workflows/it.yml").write_text(workflow.replace("OWNER/pinguard@main", "./"))
    (folder / "action.yml").write_text(yaml.safe_dump(ACTION))
    done = subprocess.run([need_program("actionlint")], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.system
@pytest.mark.parametrize(
    "workflow", WORKFLOWS + GITHUB_EXAMPLES, ids=lambda text: text.split("\n")[0]
)
def test_actionlint_passes_each_workflow(tmp_path, workflow):
    assert actionlint(tmp_path, workflow) == (0, "")


@pytest.mark.system
def test_actionlint_passes_the_actions_own_steps(tmp_path):
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    assert actionlint(tmp_path, yaml.safe_dump(workflow)) == (0, "")


@pytest.mark.system
def test_actionlint_knows_the_actions_inputs(tmp_path):
    assert "verb" in actionlint(tmp_path, GITHUB_EXAMPLES[1].replace("command:", "verb:"))[1]


def test_no_script_of_the_action_has_an_expression_in_it():
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    assert scripts
    assert not any("${{" in script for script in scripts)


def run_action(clone, command, arguments):
    python = clone.folder / "pinguard/bin/python"
    python.parent.mkdir(parents=True)
    note = 'echo "$LD_LIBRARY_PATH" > "$RUNNER_TEMP/path"'
    python.write_text(f'#!/bin/sh\n{note}\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    [step] = [step for step in ACTION["runs"]["steps"] if step.get("name") == "Run pinguard"]
    given = {
        "PYTHON": "/tools/Python/3.12/x64/bin/python",
        "PINGUARD_COMMAND": command,
        "PINGUARD_ARGUMENTS": f"{arguments}\n--no-index -f '{clone.wheels}'",
    }
    assert given.keys() <= step["env"].keys()
    env = {**os.environ, **given, "RUNNER_TEMP": str(clone.folder)}
    env["GITHUB_OUTPUT"] = str(clone.folder / "outputs")
    return subprocess.run(["bash", "-ec", step["run"]], env=env, capture_output=True, text=True)


def test_the_action_annotates_and_expands_nothing(clone):
    done = run_action(clone, "check", '. --build-arg "A=$(touch expanded) b"')
    assert done.returncode == 1
    assert "::error file=requirements.txt,line=2" in done.stdout
    assert not (clone.path / "expanded").exists()
    assert (clone.folder / "outputs").read_text() == "complete=true\n"
    assert (clone.folder / "path").read_text().startswith("/tools/Python/3.12/x64/lib")


def test_the_action_audits_the_wheels_that_a_pattern_names(clone):
    wheel("dist", "engine-cu12", "1.0", {"core.so": module("core", "libcublas.so.13")})
    done = run_action(clone, "audit", "dist/*.whl")
    assert done.returncode == 1
    assert "::error file=dist/engine_cu12-1.0-py3-none-manylinux" in done.stdout
    assert (clone.folder / "outputs").read_text() == "complete=true\n"


def test_the_action_opens_a_pull_request(clone, github):
    assert run_action(clone, "pr", ".").returncode == 0
    assert github.writes == ["POST"]


def test_the_action_runs_no_other_command(clone):
    assert "`command` is check, audit or pr" in run_action(clone, "cache", "clear").stderr


def test_the_scan_writes_its_summary_and_its_sarif_although_something_fails(clone):
    steps = yaml.safe_load(GITHUB_EXAMPLES[2])["jobs"]["scan"]["steps"]
    lines = [step["run"] for step in steps if step.get("run", "").startswith("pinguard ")]
    command = f'pinguard() {{ {shlex.quote(sys.executable)} -m pinguard "$@"; }}'
    clone.set(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(clone.wheels), GITHUB_STEP_SUMMARY="summary")
    subprocess.run(["bash", "-ec", "\n".join([command, *lines])], check=True)
    assert "### Fails" in (clone.path / "summary").read_text(encoding="utf-8")
    sarif = json.loads((clone.path / steps[-1]["with"]["sarif_file"]).read_text())
    assert [result["level"] for result in sarif["runs"][0]["results"]] == ["error"]


def test_the_gitlab_jobs_run_as_written(clone, forge):
    jobs = yaml.safe_load(GITLAB_EXAMPLE)
    lines = [line for job in jobs.values() for line in job.get("script", ())]
    assert [clone.run(*line.split()[1:])[0] for line in lines] == [1, 0]
    assert forge.writes == ["POST"]


def test_each_configured_target_has_a_file_that_pinguard_wrote():
    folder = CHECKOUT / "constraints"
    outputs = [job.output for job in find_jobs([str(folder)], Options(offline=True)).jobs]
    assert {path.resolve() for path in outputs} == {p.resolve() for p in folder.glob("cuda-*.txt")}
    for path in outputs:
        text = path.read_text()
        assert with_pins(None, read_pins(text, Source(path.name))) == text

"""Cases drawn from public bug reports and Dockerfiles, on the real wheels.

A case runs `pinguard check ARGS --format json` in a folder that holds its `files`.

fails     exit 1, and a failure has this text in its `missing` or `kind`
passes    exit 0
clear_of  no failure has this text in its `missing` or `kind`
warns     a warning or failure contains this text
unsaid    no finding contains this text
says      the output contains this text
at        a finding names this place
package   this package was checked
exit      the exit code
complete  the target's `complete`
"""

import json
import shlex
from pathlib import Path

import pytest
import tomli

from pinguard.api.fix.search import FixSearch
from pinguard.cli.main import main
from tests.kit.files import write

CASES = {
    f"{path.stem}: {case['why']}: {number}": case
    for path in sorted((Path(__file__).parent / "cases").glob("*.toml"))
    for number, case in enumerate(tomli.loads(path.read_text())["case"], 1)
}
DESCRIBING = {"why", "args", "files", "truth", "issue"}


@pytest.mark.usefixtures("without_pytorchs_index")
@pytest.mark.index
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_check_gives_the_known_answer(case, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "files" in case:
        write(case["files"])
    if "says" not in case:
        # The search for an edit can read several releases of torch, and changes no verdict.
        monkeypatch.setattr(FixSearch, "run", lambda _, report: report)
    code = main(["check", *shlex.split(case["args"]), "--format", "json"])
    output = capsys.readouterr()
    assert output.out, output.err
    (target,) = json.loads(output.out)["targets"]
    findings = target["findings"]
    failures = [each for each in findings if each["severity"] == "fail"]
    warnings = [each for each in findings if each["severity"] == "warn"]
    named = " ".join(text for each in failures for text in (each["kind"], *each["missing"]))
    sources = [each["source"] for each in findings if each["source"]]
    verdicts = {package["name"]: package["verdict"] for package in target["packages"]}

    holds = {
        "fails": lambda text: code == 1 and text in named,
        "passes": lambda _: (code, failures) == (0, []),
        "clear_of": lambda text: code in (0, 1) and text not in named,
        "warns": lambda text: text in json.dumps([*warnings, *failures]),
        "unsaid": lambda text: text not in json.dumps(findings),
        "says": lambda text: text in output.out + output.err,
        "at": lambda place: place in [f"{each['path']}:{each['line']}" for each in sources],
        "package": lambda name: verdicts.get(name, "unchecked") != "unchecked",
        "exit": lambda expected: code == expected,
        "complete": lambda expected: target["complete"] is expected,
    }
    asked = case.keys() - DESCRIBING
    assert asked - {"package"}
    assert [key for key in asked if not holds[key](case[key])] == [], (code, findings, output.err)

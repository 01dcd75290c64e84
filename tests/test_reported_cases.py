"""Cases drawn from public bug reports, on the real wheels."""

import json
import shlex
from pathlib import Path

import pytest
import tomli

from pinguard.cli.main import main

CASES = tomli.loads((Path(__file__).parent / "cases/reports.toml").read_text())["case"]


@pytest.mark.index
@pytest.mark.parametrize("case", CASES, ids=[case["why"] for case in CASES])
def test_check_gives_the_known_answer(case, capsys):
    code = main(["check", *shlex.split(case["args"]), "--format", "json"])
    output = capsys.readouterr()
    assert code in (0, 1), output.err
    (target,) = json.loads(output.out)["targets"]
    failures = [finding for finding in target["findings"] if finding["severity"] == "fail"]
    named = " ".join(text for each in failures for text in (each["kind"], *each["missing"]))

    if "fails" in case:
        assert code == 1
        assert case["fails"] in named
    elif "clear_of" in case:
        assert case["clear_of"] not in named
    else:
        assert (code, failures) == (0, [])
    if "package" in case:
        verdicts = {package["name"]: package["verdict"] for package in target["packages"]}
        assert verdicts[case["package"]] != "unchecked"

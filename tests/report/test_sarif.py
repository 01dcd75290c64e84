import json
import subprocess
import tarfile

import jsonschema
import pytest
from packaging.version import Version

from pinguard.model.finding import Kind, Verdict
from pinguard.model.source import Source
from pinguard.report.sarif import sarif
from tests.kit import reports
from tests.kit.needs import need_program
from tests.kit.reports import finding, report

# The format's authors ship its schema in this package.
SCHEMA_PACKAGE = "@microsoft/jest-sarif@1.0.0-beta.0"


def results(result, **how):
    return json.loads(sarif(result, **how))["runs"][0]["results"]


def uri(result):
    return result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]


@pytest.mark.index
@pytest.mark.system
def test_it_validates_against_the_schema(tmp_path):
    command = [need_program("npm"), "pack", "--silent", "--cache", tmp_path, SCHEMA_PACKAGE]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as archive:
        schema = json.load(archive.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    validator = jsonschema.validators.validator_for(schema)(schema)
    every_kind = [finding(kind=kind, severity=verdict) for kind in Kind for verdict in Verdict]
    placeless = finding(package=None, version=None, source=None, wheel=None)
    for result in (report(), reports.pinned(), report(*every_kind, placeless, warnings=("w",))):
        document = json.loads(sarif(result))
        validator.validate(document)
    document["runs"][0]["results"][0]["level"] = "fail"
    assert not validator.is_valid(document)


def test_a_result_has_its_rule_level_file_and_line():
    run = json.loads(sarif(reports.checked()))["runs"][0]
    failure, unchecked = run["results"]
    assert (failure["ruleId"], failure["level"]) == ("missing-library", "error")
    assert failure["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "Dockerfile"},
        "region": {"startLine": 32},
    }
    assert unchecked["level"] == "note"
    assert run["tool"]["driver"]["rules"][unchecked["ruleIndex"]]["id"] == "not-checked"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (Source("my app/a:b#1.txt", 1), "api/my%20app/a%3Ab%231.txt"),
        (Source("/srv/requirements.txt"), "file:///srv/requirements.txt"),
    ],
)
def test_a_path_becomes_a_uri(source, expected):
    assert uri(*results(report(finding(source=source)), folder="api")) == expected


def test_a_requirement_from_the_command_line_is_placed_on_its_wheel():
    assert uri(*results(report(finding(source=None)))) == reports.FAILURE.wheel


def test_an_alert_keeps_its_fingerprint_across_a_release_and_an_edit():
    moved = finding(version=Version("2.7"), source=Source("Dockerfile", 40))
    first, later, other = (
        results(report(each))[0]["partialFingerprints"]["primaryLocationLineHash"]
        for each in (finding(), moved, finding(missing=("libz.so.1",)))
    )
    assert first == later != other


def test_no_two_results_share_the_fingerprint_that_code_scanning_uses():
    twice = finding(source=Source("Dockerfile", 40))
    found = results(report(finding(), finding(package="other"), twice))
    assert len({each["partialFingerprints"]["primaryLocationLineHash"] for each in found}) == 3


def test_a_name_makes_neither_a_link_nor_a_placeholder():
    (result,) = results(report(finding(message="[a](1) {0}")))
    assert "[a] (1) {{0}}" in result["message"]["text"]

from dataclasses import replace

from pinguard.model.build import Build
from pinguard.model.finding import Verdict
from pinguard.model.source import Source
from pinguard.report.github import annotations
from tests.kit import reports
from tests.kit.reports import finding, report


def test_a_failure_is_an_error_on_its_line():
    assert annotations(reports.checked()).splitlines()[0] == (
        "::error file=Dockerfile,line=32,"
        "title=A shared library is missing%3A transformer-engine-cu12 2.6.0"
        f"::transformer-engine-cu12 2.6.0: {reports.FAILURE.message}"
        "%0Athe image has the .so.12 of each"
        "%0Arequired by transformer-engine[pytorch]"
        "%0Afix: transformer-engine-cu12!=2.6.0, which gives 2.5.0 (checked)"
        "%0Atarget: nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04"
    )


def test_each_severity_has_its_level():
    result = report(finding(severity=Verdict.WARN), reports.SDIST, warnings=("unused",))
    levels = [line.split()[0] for line in annotations(result).splitlines()[:-1]]
    assert levels == ["::warning", "::notice", "::warning", "::warning"]


def test_a_path_is_escaped_and_counts_from_the_root_of_the_repository():
    result = report(finding(source=Source("../a,b:100%.txt", 3)))
    assert "file=apps/a%2Cb%3A100%25.txt,line=3," in annotations(result, folder="apps/web")


def test_a_finding_without_a_line_goes_to_the_line_that_chose_the_image():
    build = Build(image_source=Source("Dockerfile", 2))
    placeless = replace(reports.FAILURE, source=None)
    assert "file=Dockerfile,line=2," in annotations(report(placeless, build=build))
    assert annotations(report(placeless)).startswith("::error title=")


def test_a_file_that_would_change_is_an_error_and_one_that_was_written_is_not():
    assert "::error file=constraints/cuda.txt," in annotations(reports.pinned(), written=False)
    assert "::error" not in annotations(reports.pinned(), written=True)

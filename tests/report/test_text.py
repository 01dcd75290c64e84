from dataclasses import replace

import pytest
from packaging.version import Version

from pinguard.model.finding import Kind, Verdict
from pinguard.model.remedy import AddOsPackages, MoveRelease, UseImage
from pinguard.model.report import Move, Pin, Report
from pinguard.model.source import Source
from pinguard.report import text
from tests.kit import reports
from tests.kit.reports import finding, package, report

HEADING = (
    "nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04"
    "  CUDA 12.9 · cuDNN 9 · Python 3.12 · glibc 2.39 · x86_64\n\n"
)


def shown(result, **how):
    return text.verdicts(result, **how).render()


def test_a_failure_is_shown_with_its_cause_and_ends_with_the_fix():
    assert shown(reports.checked()) == HEADING + (
        "FAIL  transformer-engine-cu12 2.6.0   (Dockerfile:32 → transformer-engine[pytorch])\n"
        "      libtransformer_engine.so needs libcublas.so.13, libcublasLt.so.13, libcudart.so.13\n"
        "      the image has the .so.12 of each\n"
        "      fix: transformer-engine-cu12!=2.6.0, which gives 2.5.0 (checked)\n"
        "\n"
        "40 ok, 1 failed, 1 not checked (built from source: transformer-engine-torch)."
        " Run `pinguard pin` to write the fix.\n"
    )


def test_pin_is_not_offered_where_no_pin_helps():
    output = shown(report(finding(hint="apt-get install libgl1")))
    assert "fix: apt-get install libgl1" in output
    assert "pinguard pin" not in output


def test_a_checked_move_has_a_line_of_its_own_and_the_other_remedies_share_one():
    found = finding().with_remedies(
        MoveRelease("engine", "!=2.0", Version("1.0")),
        AddOsPackages("apk add", ("libgomp",)),
        UseImage("alpine:3.22"),
    )
    assert [line.strip() for line in shown(report(found)).splitlines() if "fix:" in line] == [
        "fix: engine!=2.0, which gives 1.0 (checked)",
        "fix: apk add libgomp; or use alpine:3.22",
    ]


def test_packages_with_one_cause_are_shown_together():
    def needs(name, soname):
        return finding(
            package=name,
            message=f"{name}.so needs {soname}",
            missing=(soname,),
            detail=None,
            hint=f"install {soname}",
            source=None,
            chain=(),
        )

    result = report(needs("a", "libGL.so.1"), needs("b", "libz.so.1"), needs("c", "libGL.so.1"))
    assert shown(result).split("\n\n")[1].splitlines() == [
        "FAIL  a 2.6.0",
        "      a.so needs libGL.so.1",
        "FAIL  c 2.6.0",
        "      c.so needs libGL.so.1",
        "      fix: install libGL.so.1",
    ]


def test_failures_come_before_warnings():
    output = shown(report(finding(package="a", severity=Verdict.WARN), finding(package="b")))
    assert output.index("FAIL  b") < output.index("WARN  a")


def test_a_long_list_of_symbols_is_cut_unless_verbose():
    symbols = tuple(f"symbol_{number:03}" for number in range(200))
    result = report(finding(message=f"a.so needs {', '.join(symbols)}", missing=symbols))
    assert "symbol_004 and 195 more\n" in shown(result)
    assert "symbol_199" not in shown(result)
    assert all(symbol in shown(result, verbose=True) for symbol in symbols)


@pytest.mark.parametrize(("severity", "named"), [(Verdict.WARN, 9), (Verdict.FAIL, 30)])
def test_a_crowd_under_one_cause_is_cut_unless_it_fails(severity, named):
    result = report(*(finding(package=f"p{n}", severity=severity) for n in range(30)))
    assert shown(result).count(" 2.6.0   (") == named
    assert shown(result, verbose=True).count(" 2.6.0   (") == 30


def test_an_optional_part_is_one_line_under_verbose_and_otherwise_silent():
    part = finding(severity=Verdict.OK, message="trt.so needs libnvinfer.so.10")
    result = report(packages=(package("a"),), optional=(part,))
    assert shown(result) == f"{HEADING}1 ok.\n"
    assert [line for line in shown(result, verbose=True).splitlines() if "trt" in line] == [
        "optional: transformer-engine-cu12 2.6.0: trt.so needs libnvinfer.so.10"
    ]


def test_a_build_step_that_was_not_checked_is_shown_and_counted():
    gap = replace(reports.SDIST, package=None, version=None, source=Source("Dockerfile", 7))
    output = shown(report(replace(gap, message="it runs a script"), packages=(package("a"),)))
    assert "NOT CHECKED  Dockerfile:7\n      it runs a script\n" in output
    assert output.endswith(
        "1 ok; of the image and its build, 1 not checked. "
        "Partial result: Dockerfile:7 was not judged: it runs a script.\n"
    )


def test_a_failure_of_the_target_never_ends_in_a_plain_ok():
    lacking = finding(kind=Kind.MISSING_CAPABILITY, package=None, version=None, source=None)
    assert "1 failed" in shown(report(lacking, packages=(package("a"),))).splitlines()[-1]


def test_an_unchecked_package_with_a_long_reason_gets_a_block_of_its_own():
    reason = "its wheel could not be read, because the index at example.org gave no answer"
    packages = (package(reports.SDIST.package, "unchecked", reason),)
    output = shown(report(replace(reports.SDIST, message=reason), packages=packages))
    assert f"NOT CHECKED  transformer-engine-torch 2.6.0\n      {reason}\n" in output


def test_the_interpreter_notes_and_warnings_are_shown():
    python = replace(reports.TARGET.python, executable="/usr/bin/python3.12")
    target = replace(reports.TARGET, python=python, notes=("the tag floats",))
    output = shown(report(target=target, warnings=("an ignore matches nothing",)))
    assert output.splitlines()[1:3] == ["interpreter: /usr/bin/python3.12", "note: the tag floats"]
    assert "warning: an ignore matches nothing" in output


def test_each_target_has_its_own_heading_and_closing_line():
    (one,), (two,) = report(label="train").targets, report(finding(), label="serve").targets
    lines = shown(Report((one, two))).splitlines()
    assert [line.split(":")[0] for line in lines if "CUDA" in line] == ["train", "serve"]
    assert lines[2:4] == ["No packages.", ""]


def test_pin_says_what_was_avoided_written_lifted_and_what_moves():
    lifted = Pin("old", "<2", "it is no longer installed")
    moves = (reports.MOVE, Move("new", None, Version("1.0")), Move("old", Version("1.9"), None))
    assert shown(reports.pinned(before="", lifted=(lifted,), moves=moves)) == HEADING + (
        "AVOIDED  transformer-engine-cu12 2.6.0   (Dockerfile:32 → transformer-engine[pytorch])\n"
        "      libtransformer_engine.so needs libcublas.so.13, libcublasLt.so.13, libcudart.so.13\n"
        "      the image has the .so.12 of each\n"
        "\n"
        "Updated constraints/cuda.txt\n"
        "  + transformer-engine-cu12!=2.6.0  needs CUDA 13, the image has 12.9\n"
        "  - old<2                           lifted: it is no longer installed\n"
        "\n"
        "What moves\n"
        "    transformer-engine-cu12  2.6.0 → 2.5.0\n"
        "    added: new 1.0\n"
        "    removed: old 1.9\n"
        "\n"
        "1 ok, 1 not checked (built from source: transformer-engine-torch)."
        " Partial result: transformer-engine-torch was not judged."
        " Install with `-c constraints/cuda.txt`.\n"
    )


@pytest.mark.parametrize(
    ("before", "written", "said"),
    [
        (None, True, "Wrote constraints/cuda.txt"),
        (None, False, "constraints/cuda.txt would be created"),
        ("", False, "constraints/cuda.txt would change"),
        (f"{reports.PIN}\n", True, "constraints/cuda.txt is up to date"),
    ],
)
def test_pin_claims_to_have_written_only_what_it_wrote(before, written, said):
    assert said in shown(reports.pinned(before=before), written=written).splitlines()


def test_releases_are_one_row_each():
    rows = (
        package("a", "fail", "needs CUDA 13", version="2.10.0", architectures=("sm_90",)),
        package("a", version="2.9", architectures=("sm_80", "sm_90")),
    )
    assert text.releases(report(packages=rows)).render() == HEADING + (
        "a 2.10.0  fail  sm_90        needs CUDA 13\n"
        "a 2.9     ok    sm_80 sm_90\n"
        "\n"
        "2 releases: 1 ok, 1 failed.\n"
    )

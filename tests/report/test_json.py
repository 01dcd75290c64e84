import json
from dataclasses import replace

from packaging.version import Version

from pinguard.model.finding import Verdict
from pinguard.model.target import Libc
from pinguard.report import json as as_json
from tests.kit import reports
from tests.kit.reports import finding, report


def target_of(result, **how):
    (target,) = json.loads(as_json.verdicts(result, **how))["targets"]
    return target


def test_the_keys_of_the_contract_have_their_values():
    document = json.loads(as_json.verdicts(reports.checked()))
    (target,) = document["targets"]
    assert document.items() >= {"schema": 1, "bytes_downloaded": 1968864}.items()
    expected = {
        "name": "nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04",
        "cuda": "12.9",
        "rocm": None,
        "python": "3.12",
        "glibc": "2.39",
        "arch": "x86_64",
        "constraints": ["transformer-engine-cu12!=2.6.0"],
    }
    assert target.items() >= expected.items()
    core = {"name": "transformer-engine-cu12", "version": "2.6.0", "verdict": "fail"}
    assert target["packages"][40].items() >= core.items()
    expected = {
        "kind": "missing-library",
        "severity": "fail",
        "package": "transformer-engine-cu12",
        "version": "2.6.0",
        "file": "transformer_engine/wheel_lib/libtransformer_engine.so",
        "missing": ["libcublas.so.13", "libcublasLt.so.13", "libcudart.so.13"],
        "message": reports.FAILURE.message,
        "hint": "transformer-engine-cu12!=2.6.0, which gives 2.5.0 (checked)",
        "source": {"path": "Dockerfile", "line": 32},
    }
    assert target["findings"][0].items() >= expected.items()


def test_what_was_avoided_or_is_optional_is_not_among_the_findings():
    target = target_of(reports.pinned(optional=(finding(package="a", severity=Verdict.OK),)))
    assert [each["kind"] for each in target["findings"]] == ["not-checked"]
    assert [each["package"] for each in target["avoided"]] == [reports.CORE]
    assert [each["package"] for each in target["optional"]] == ["a"]


def test_pin_tells_of_its_file_and_of_what_moves():
    target = target_of(reports.pinned(), written=False)
    assert target["moves"] == [{"name": reports.CORE, "before": "2.6.0", "after": "2.5.0"}]
    assert target["file"] == {
        "path": "constraints/cuda.txt",
        "changed": True,
        "written": False,
        "added": [{"constraint": str(reports.PIN), "reason": reports.PIN.reason}],
        "lifted": [],
    }


def test_a_long_list_of_symbols_is_whole():
    symbols = tuple(f"symbol_{number}" for number in range(500))
    assert target_of(report(finding(missing=symbols)))["findings"][0]["missing"] == list(symbols)


def test_musl_is_not_passed_off_as_glibc():
    target = target_of(report(target=replace(reports.TARGET, libc=Libc("musl", Version("1.2")))))
    assert (target["glibc"], target["musl"]) == (None, "1.2")

"""Verdicts against what the real loader did. scripts/score-imports runs every row."""

from pathlib import Path

import pytest

from pinguard import Finding, Kind, Verdict
from tests.kit.needs import need_root_folder
from tests.kit.recorded_imports import findings_on, read_rows, score

# One row for each way in which a verdict has gone wrong, or easily could.
SAMPLE = {
    "opencv-python-headless==4.13.0.90",
    "opencv-python-headless==4.13.0.92",
    "lightgbm==3.3.5",
    "numba==0.61.2",
    "PyQt5",
    "mpi4py==4.1.0",
    "vtk==9.3.1",
    "implicit",
    "glfw",
    "debugpy",
    "xpress",
    "soundfile",
    "python-magic",
    "openslide-python",
    "openslide-python openslide-bin",
    "nvidia-cufile-cu12",
    "torch==2.10.0 torchaudio==2.10.0 numpy",
    "torch==2.11.0 onnxruntime-gpu==1.27.0",
    "transformer-engine[core_cu12]==2.14.0",
    "transformer-engine[core_cu12]==2.21.0",
    "ctranslate2==4.4.0 setuptools<80",
    "psycopg",
    "psycopg[binary]",
    "gpt4all",
    "pin",
    "rmm-cu12",
    "flask-login==0.6.2",
    "flask-wtf==1.2.1",
    "sanic==22.9.1",
    "onnxconverter-common==1.13.0",
    "ray==2.5.0",
}
CASES = sorted((Path(__file__).parent / "cases").glob("*imports.jsonl"))
ROWS = {row["wanted"]: row for row in read_rows(CASES)}
NO_FILE = "cannot open shared object file: No such file or directory"
NO_STACK = "cannot enable executable stack as shared object requires: Invalid argument"


@pytest.mark.parametrize(
    ("error", "kind", "right", "wrong"),
    [
        (f"OSError: libcudart.so.13: {NO_FILE}", "library", "libcudart.so.13", "libcudart.so.12"),
        (f"libcairo-2.dll: {NO_FILE}", "library", "libcairo.so.2", "libGL.so.1"),
        ("OSError: PortAudio library not found", "library", "libportaudio.so.2", "libaudio.so.2"),
        ("a.so: version `GLIBC_2.38' not found", "version", "GLIBC_2.38", "GLIBC_2.3"),
        ("a.so: undefined symbol: f, version V1", "symbol", "f", "g"),
    ],
)
def test_only_the_recorded_cause_counts_as_caught(error, kind, right, wrong):
    def scored(missing, kind=f"missing-{kind}", severity=Verdict.FAIL):
        finding = Finding(Kind(kind), severity, "a", None, "", missing=(missing,))
        return score({"loads": False, "error": error}, [finding])

    assert scored(right) == "caught"
    assert scored(wrong) == scored(right, "no-gpu-code") == "caught for another reason"
    assert scored(right, severity=Verdict.WARN) == "missed"


def test_an_executable_stack_must_be_that_of_the_recorded_file():
    row = {"loads": False, "error": f"ImportError: /venv/a/core.so: {NO_STACK}"}
    for file, expected in (("a/core.so", "caught"), ("a/more.so", "caught for another reason")):
        finding = Finding(Kind.EXECUTABLE_STACK, Verdict.FAIL, "a", None, "", file=file)
        assert score(row, [finding]) == expected


@pytest.mark.index
@pytest.mark.system
@pytest.mark.parametrize("wanted", sorted(SAMPLE))
def test_it_fails_exactly_where_the_import_did(wanted):
    row = ROWS[wanted]
    findings = findings_on(row, need_root_folder(row["root"]), max_age=3600)
    if row["loads"]:
        assert not findings
    else:
        assert score(row, findings) == "caught", (row["error"], findings)

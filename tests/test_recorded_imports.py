"""Verdicts against what the real loader did. scripts/score-imports runs every row."""

import json
from pathlib import Path

import pytest

import pinguard
from tests.kit.needs import need_root_folder
from tests.kit.world import failures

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
}
ROWS = {
    row["wanted"]: row
    for path in sorted((Path(__file__).parent / "cases").glob("*.jsonl"))
    for row in map(json.loads, path.read_text().splitlines())
}


@pytest.mark.index
@pytest.mark.system
@pytest.mark.parametrize("wanted", sorted(SAMPLE))
def test_it_fails_exactly_where_the_import_did(wanted):
    row = ROWS[wanted]
    options = pinguard.Options(root=need_root_folder(row["root"]), no_deps=True, max_age=3600)
    (report,) = pinguard.check(row["pins"], options).targets
    if row["loads"]:
        assert not report.findings
    else:
        assert failures(report)

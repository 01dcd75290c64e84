"""Verdicts against what the real loader did. scripts/score-imports runs every row."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pinguard
from tests.kit.manual import CHECKOUT, examples
from tests.kit.needs import need_root, need_root_folder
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
    "pin",
    "rmm-cu12",
}
ROWS = {
    row["wanted"]: row
    for path in sorted((Path(__file__).parent / "cases").glob("*imports.jsonl"))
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


@pytest.mark.index
@pytest.mark.system
def test_the_manuals_commands_record_a_case_and_score_it(tmp_path):
    need_root()
    (tmp_path / "roots").symlink_to(Path(need_root_folder("slim")).parent)
    (tmp_path / "scripts").symlink_to(CHECKOUT / "scripts")
    (tmp_path / "tests/cases").mkdir(parents=True)
    building, *commands = examples("accuracy.md", "sh")[0].splitlines()
    assert building == "scripts/build-roots roots"  # .ci/run has done that.
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = ["sh", "-ec", "\n".join(commands)]
    assert subprocess.check_output(script, cwd=tmp_path, env=env, text=True) == "1 caught\n"

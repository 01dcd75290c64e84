"""The opening examples of the pages on accuracy and speed, which read the real index."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kit.manual import CHECKOUT, examples, read, steps
from tests.kit.needs import need_root, need_root_folder

pytestmark = pytest.mark.index


def run(command, folder):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.check_output(["sh", "-ec", command], cwd=folder, env=env, text=True).rstrip()


@pytest.mark.system
def test_a_case_is_recorded_and_scored(tmp_path):
    need_root()
    (tmp_path / "roots").symlink_to(Path(need_root_folder("slim")).parent)
    (tmp_path / "scripts").symlink_to(CHECKOUT / "scripts")
    (tmp_path / "tests/cases").mkdir(parents=True)
    [session] = examples("accuracy.md", "console")
    assert [(command, run(command, tmp_path)) for command, _ in steps(session)] == steps(session)


def test_the_benchmark_prints_the_rows_that_are_shown(tmp_path):
    (tmp_path / "scripts").symlink_to(CHECKOUT / "scripts")
    (tmp_path / "docs").mkdir()
    [command] = examples("speed.md", "sh")
    # The other groups download 10 GB a round.
    header, _, *rows = run(f"{command.strip()} --only scale --runs 1", tmp_path).splitlines()
    shown = read("speed.md").partition(header)[2].partition("\n\n")[0].splitlines()
    assert [row.split("|")[1] for row in rows] == [row.split("|")[1] for row in shown[-3:]]

"""docs/check-imports.md opens with real releases."""

import shlex
import subprocess
import sys

import pytest

from tests.kit.manual import examples, steps


@pytest.mark.index
def test_the_opening_command_prints_what_is_shown():
    [command], [shown] = examples("check-imports.md", "sh"), examples("check-imports.md", "text")
    words = [sys.executable, "-m", *shlex.split(command)]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 1
    assert shown in done.stdout


@pytest.mark.index
def test_the_numpy_example_prints_what_is_shown():
    [(command, shown)] = steps(*examples("check-imports.md", "console"))
    words = [sys.executable, "-m", *shlex.split(command)]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
    assert done.stdout.rstrip() == shown

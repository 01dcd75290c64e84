"""What happens before a command runs."""

import subprocess
import sys

import pytest

from pinguard.cli import bundled
from pinguard.cli.main import main
from tests.kit.world import CUDA_12, SLIM, World

INTERRUPT_AT_IMPORT = """
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
name = sys.argv.pop()
sys.addaudithook(lambda e, a: e == "import" and a[0] == name and signal.raise_signal(signal.SIGINT))
runpy.run_module("pinguard", run_name="__main__")
"""


@pytest.mark.parametrize("name", ["pinguard.cli.main", "typer", "pinguard.api.check"])
def test_ctrl_c_during_start_up_prints_no_traceback(name):
    command = [sys.executable, "-c", INTERRUPT_AT_IMPORT, "check", name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (f"--image={SLIM}", f"--image takes one value: the last counts, not {SLIM}"),
        ("--format json --format text", "--format takes one value: the last counts, not json"),
        ("-ihttp://me:s3cret@127.0.0.1/s3cret --index-url http://127.0.0.1", "URL on 127.0.0.1"),
        ("-i http://me:s3cret/x@127.0.0.1 -i http://127.0.0.1", "not another URL"),
        (f"--image {CUDA_12} --gpu H100 --gpu A100 -v -v", None),
    ],
)
def test_a_flag_for_one_value_that_is_given_twice_warns(tmp_path, capsys, words, said):
    world = World(tmp_path)
    world.add("demo")
    rest = ["--no-index", "-f", str(world.wheels), "--image", CUDA_12]
    assert main(["check", "demo", *words.split(), *rest]) == 0
    output = capsys.readouterr()
    assert output.out.startswith(CUDA_12)
    assert said in output.err if said else not output.err
    assert "s3cret" not in output.out + output.err


def test_the_bundle_warns_too(tmp_path, capsys):
    bundled.main(["check", "--root", "first", "--root", str(tmp_path)])
    assert "--root takes one value: the last counts, not first" in capsys.readouterr().err

"""The real command, stopped or starved: the constraint file is the old one or the new one."""

import os
import random
import signal
import subprocess
import sys
import threading

import pytest

from tests.kit.faults import hurry
from tests.kit.index import Index
from tests.kit.loopback import Said
from tests.kit.native import shared_object, wheel

IMAGE = "nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04"
OLD = "other<3\n"


@pytest.fixture
def index(_isolated, monkeypatch, tmp_path):
    hurry(monkeypatch, timeout=600)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pins.txt").write_text(OLD)
    with Index() as index:
        for version, major in (("1.0", 12), ("1.1", 13)):
            files = {
                "demo/libdemo.so": shared_object(needs=(f"libcudart.so.{major}",)),
                "demo/data": random.Random(0).randbytes(200_000),
            }
            index.add(wheel(tmp_path, "demo", version, files))
        yield index


def start_pin(index, *, prefix=()):
    arguments = ["pin", "demo", "--image", IMAGE, "--index-url", index.url, "-o", "pins.txt"]
    command = [*prefix, sys.executable, "-m", "pinguard", *arguments]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process):
    with process:
        try:
            return process.communicate(timeout=120)[0], process.returncode
        finally:
            process.kill()


def stop_at_request(index, number, how):
    reached, start = threading.Event(), len(index.requests)

    def hang(asked, said):
        return len(index.requests) - start >= number and (reached.set() or Said(wire="hang"))

    index.fault = hang
    process = start_pin(index)
    assert reached.wait(120)
    process.send_signal(how)
    index.fault = lambda asked, said: Said(wire="hang")
    return finish(process)


def test_ctrl_c_ends_a_run_that_waits_for_the_network(index, tmp_path):
    assert stop_at_request(index, 3, signal.SIGINT) == ("interrupted\n", 130)
    assert (tmp_path / "pins.txt").read_text() == OLD


def test_after_runs_that_were_killed_the_next_is_right(index, tmp_path):
    for _ in range(3):
        stop_at_request(index, 2, signal.SIGKILL)
        assert (tmp_path / "pins.txt").read_text() == OLD
    index.fault = None
    assert finish(start_pin(index))[1] == 0
    assert "demo!=1.1" in (tmp_path / "pins.txt").read_text()


def test_a_full_disk_leaves_the_old_file(index, tmp_path):
    output, code = finish(start_pin(index, prefix=["sh", "-c", 'ulimit -f 0; exec "$@"', "sh"]))
    assert (code, (tmp_path / "pins.txt").read_text()) == (2, OLD)
    assert "cannot write pins.txt" in output
    assert not [name for name in os.listdir(tmp_path) if name.endswith(".tmp")]

"""The real command, stopped or starved: the constraint file is the old one or the new one."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from pinguard.cli.main import main
from tests.kit.faults import hurry
from tests.kit.index import Index
from tests.kit.loopback import Said
from tests.kit.manual import CHECKOUT
from tests.kit.native import shared_object, wheel
from tests.kit.needs import need_program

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


def pin(index):
    return ["pin", "demo", "--image", IMAGE, "--index-url", index.url, "-o", "pins.txt"]


def pinned_anew(index):
    Path("pins.txt").write_text(OLD)
    assert main(pin(index)) == 0
    return Path("pins.txt").read_text()


def cache_files():
    return [path for path in Path(os.environ["PINGUARD_CACHE_DIR"]).rglob("*") if path.is_file()]


def start_pin(index, *more, prefix=()):
    command = [*prefix, sys.executable, "-m", "pinguard", *pin(index), *more]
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


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_run_that_is_stopped_at_any_write_leaves_a_whole_file_and_a_sound_cache(
    index, monkeypatch, how, code
):
    new = pinned_anew(index)
    Path("pins.txt").write_text(OLD)
    command = [sys.executable, CHECKOUT / "tests/kit/stopped.py", str(how.value), *pin(index)]
    *stopped, last = map(json.loads, subprocess.check_output(command, timeout=600).splitlines())
    assert (last["code"], last["files"]["pins.txt"]) == (0, new)
    assert {run["code"] for run in stopped} == {code}
    assert {run["files"]["pins.txt"] for run in stopped} == {OLD, new}
    assert how == signal.SIGKILL or not list(Path().glob(".*.tmp"))
    for run in stopped:
        monkeypatch.setenv("PINGUARD_CACHE_DIR", run["cache"])
        assert pinned_anew(index) == new


def test_eight_runs_at_once_share_a_cache_and_a_file(index):
    results = [finish(process) for process in [start_pin(index) for _ in range(8)]]
    assert [code for _, code in results] == [0] * 8, results
    written, asked = Path("pins.txt").read_text(), len(index.requests)
    assert (pinned_anew(index), len(index.requests)) == (written, asked)


def test_a_damaged_cache_changes_no_answer(index):
    new, chance = pinned_anew(index), random.Random(0)
    sound = {path: path.read_bytes() for path in cache_files()}
    asked = len(index.requests)
    for damage in (1, 3, 10, 30, 100, 300) * 3:
        for path, content in sound.items():
            data = bytearray(content)
            for at in chance.choices([n for n, byte in enumerate(data) if byte], k=damage):
                data[at] ^= 1 << chance.randrange(8)
            path.write_bytes(data)
        assert pinned_anew(index) == new
    assert len(index.requests) > asked, "no damage was noticed"


def test_a_read_only_cache_still_serves_and_what_it_lacks_is_fetched(index, tmp_path):
    new = pinned_anew(index)
    index.add(wheel(tmp_path, "demo", "0.9"))
    Path("pins.txt").write_text(OLD)
    before = {path: path.read_bytes() for path in cache_files()}
    for path in (*before, *(path.parent for path in before)):
        path.chmod(0o555)
    # Root would write there all the same.
    prefix = [] if os.geteuid() else [need_program("setpriv"), "--bounding-set=-dac_override"]
    asked = len(index.requests)
    output, code = finish(start_pin(index, "--max-age", "0", prefix=prefix))
    assert (code, Path("pins.txt").read_text()) == (0, new)
    assert "is not being kept" in output
    assert not [each.path for each in index.requests[asked:] if "demo-1." in each.path]
    assert {path: path.read_bytes() for path in cache_files()} == before

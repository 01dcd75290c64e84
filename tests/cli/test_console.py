"""How the process behaves towards terminals, pipes, locales and signals."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from pinguard.cli.console import guarded
from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from tests.kit.index import Index
from tests.kit.loopback import Said
from tests.kit.project import IMAGE, engine_wheels

pty = pytest.importorskip("pty")

PINGUARD = [sys.executable, "-m", "pinguard"]


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    wheels = engine_wheels(tmp_path_factory.mktemp("wheels"))
    return [*PINGUARD, "check", "engine", "--image", IMAGE, "--no-index", "-f", wheels]


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "FORCE_COLOR", "PRE_COMMIT"):
        monkeypatch.delenv(name, raising=False)


def raising(error):
    def run():
        raise error

    return run


def read_all(terminal):
    output = b""
    with suppress(OSError):  # Linux ends a terminal with EIO.
        while chunk := os.read(terminal, 65536):
            output += chunk
    os.close(terminal)
    return output


def test_a_users_error_gives_its_place_cause_and_hint_without_a_traceback(capsys):
    error = PinguardError("no such\x1b[2J thing", hint="try this", source=Source("a.txt", 3))
    assert guarded(raising(error)) == 2
    assert capsys.readouterr() == ("", "error: a.txt:3: no such\\x1b[2J thing\n hint: try this\n")


def test_a_refusal_of_the_system_names_the_file(capsys):
    assert guarded(raising(PermissionError(13, "Permission denied", "a.txt"))) == 2
    assert capsys.readouterr().err == "error: a.txt: Permission denied\n"


def test_a_bug_exits_2_with_a_traceback_that_holds_no_password(capsys):
    secret = "hunter2"
    assert guarded(raising(KeyError(f"https://me:{secret}@example.org/"))) == 2
    output, errors = capsys.readouterr()
    assert "Traceback" in errors
    assert "fault of its own" in errors
    assert secret not in errors
    assert output == ""


def test_a_closed_pipe_is_quiet_and_keeps_the_verdict(failing):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(failing, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_full_disk_is_not_taken_for_a_verdict():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*PINGUARD, "--version"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr == b"error: cannot write the result: No space left on device\n"


def test_an_ascii_locale_gets_ascii(failing):
    env = {**os.environ, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = subprocess.run(failing, env=env, capture_output=True, encoding="ascii")
    assert (done.returncode, done.stderr) == (1, "")
    assert "CUDA 12.9 - cuDNN 9" in done.stdout


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(failing, no_color, coloured):
    ours, theirs = pty.openpty()
    with subprocess.Popen(failing, stdout=theirs, env={**os.environ, "NO_COLOR": no_color}):
        os.close(theirs)
        output = read_all(ours)
    assert b"FAIL" in output
    assert (b"\x1b[" in output) is coloured


def test_slow_work_shows_a_bar_on_a_terminal_and_ctrl_c_ends_it_with_130():
    with socket.create_server(("127.0.0.1", 0)) as silent_index:
        silent_index.settimeout(60)
        url = f"http://127.0.0.1:{silent_index.getsockname()[1]}/simple"
        ours, theirs = pty.openpty()
        with subprocess.Popen(
            [*PINGUARD, "check", "engine", "--image", IMAGE, "--index-url", url],
            stdout=subprocess.PIPE,
            stderr=theirs,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            os.close(theirs)
            with silent_index.accept()[0]:
                shown = b""
                while b"0:00:" not in shown:
                    shown += os.read(ours, 65536)
                process.send_signal(signal.SIGINT)
                shown += read_all(ours)
            assert process.stdout.read() == b""
    assert process.returncode == 130
    assert shown.endswith(b"interrupted\r\n")
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor is back"


def test_a_terminal_shows_the_verdict_while_the_fix_is_searched_for(tmp_path):
    def hold_the_older_release(asked, said):
        return Said(wire="hang") if "engine-1.0" in asked.path else None

    with Index(*engine_wheels(tmp_path).glob("*.whl"), fault=hold_the_older_release) as index:
        ours, theirs = pty.openpty()
        command = [*PINGUARD, "check", "engine", "--image", IMAGE, "--index-url", index.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as process:
            os.close(theirs)
            shown = b""
            while b"searching for a fix" not in shown:
                shown += os.read(ours, 65536)
            process.kill()
            os.close(ours)
    assert b"engine 1.1 needs CUDA 13" in shown


def test_a_check_off_a_terminal_imports_nothing_slow(failing):
    done = subprocess.run([failing[0], "-X", "importtime", *failing[1:]], capture_output=True)
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "pinguard.report.text" in imported
    assert not imported & {"rich", "httpx", "piptools", "tomlkit", "pinguard.api.bundle"}

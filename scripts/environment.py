"""The virtual environments of scripts/pinguard and scripts/test.

This runs on Pythons older than the project's, far enough to look for a newer one.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
OLDEST_PYTHON = (3, 10)
PIP = "pip>=25.1"
"""The first that installs a dependency group."""


class SetupError(Exception):
    pass


def prepared(name, groups=()):
    """The folder of programs of `.venv-NAME`, made anew if it is unfinished or out of date."""
    folder = CHECKOUT / f".venv-{name}"
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    stamp = folder / "finished"
    # An environment holds absolute paths, so it does not survive a move of the checkout.
    state = hashlib.sha256(bytes(CHECKOUT) + (CHECKOUT / "pyproject.toml").read_bytes()).hexdigest()

    def current():
        usable = shutil.which("python", path=str(programs)) and stamp.is_file()
        return usable and stamp.read_text() == state

    try:
        if not current():
            with _locked() as lock:
                if not current():
                    _build(folder, programs / "python", groups, lock)
                    stamp.write_text(state)
    except (SetupError, OSError) as error:
        print(f"error: cannot set up {folder}: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    return programs


def become(program, arguments):
    command = [str(program), *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


@contextmanager
def _locked():
    """Gives the descriptors that a child must hold too, in case it outlives this process."""
    if os.name == "nt":
        yield ()
        return
    import fcntl

    with open(__file__) as file:
        with suppress(OSError):  # Not every network file system has locks.
            fcntl.flock(file, fcntl.LOCK_EX)
        yield (file.fileno(),)


def _build(folder, python, groups, lock):
    def run(*command, may_fail=False):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=CHECKOUT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=lock,
        )
        if done.returncode and not may_fail:
            raise SetupError(f"this failed:\n{done.stdout.decode(errors='replace').rstrip()}")
        return done.returncode == 0

    base = _recent_python()
    print(f"Setting up {folder.name}, once.", file=sys.stderr, flush=True)
    with suppress(FileNotFoundError):
        (folder / "finished").unlink()
    install = ["-m", "pip", "install", "--quiet", "--no-user", "--disable-pip-version-check"]
    if run(base, "-I", "-m", "venv", "--clear", folder, may_fail=True):
        run(python, "-I", *install, PIP)
    else:
        # Debian and Ubuntu ship `venv` without the pip that it would put in.
        run(base, "-I", "-m", "venv", "--clear", "--without-pip", folder)
        if not run(base, "-m", "pip", "--version", may_fail=True):
            raise SetupError(f"{base} has no pip\n hint: apt-get install python3-venv")
        run(base, *install, "--target", next(folder.glob("lib/*/site-packages")), PIP)
    run(
        python,
        "-I",
        *install,
        "--editable",
        ".[conda]" if "test" in groups else ".",
        *(f"--group={group}" for group in groups),
    )
    # Under PYTHONDONTWRITEBYTECODE, every start would otherwise compile the sources again.
    run(python, "-I", "-m", "compileall", "-q", "resolver", may_fail=True)


def _recent_python():
    if sys.version_info >= OLDEST_PYTHON:
        return sys.executable
    for minor in range(OLDEST_PYTHON[1], 30):
        found = shutil.which(f"python3.{minor}")
        if found and subprocess.call([found, "-c", ""], stderr=subprocess.DEVNULL) == 0:
            return found
    raise SetupError(f"it needs Python 3.10 or newer, and python3 is {sys.version.split()[0]}")

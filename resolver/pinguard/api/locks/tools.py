"""Run the tool that owns a lock. It may run a package's build code, so the user must ask for it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from pinguard.api.jobs import Job
from pinguard.api.locks.headers import PIP_COMPILE
from pinguard.api.locks.lock import Lock, LockChange
from pinguard.atomic import write_atomically
from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line
from pinguard.project.text import shown

TIMEOUT = 1800
"""Seconds for one run of a tool, which may download whole wheels."""

_LINES_SHOWN = 8
_LARGEST_COPY = 1 << 20
# With `-m`, a `piptools` folder in the project would shadow the tool.
_START_PIP_COMPILE = (
    "import sys; sys.path[:] = filter(None, sys.path);"
    "from piptools.scripts.compile import cli; cli()"
)
# With these, a package's build code could act as the CI job.
_JOB_CREDENTIALS = ("ACTIONS_", "CI_JOB_TOKEN", "CI_REPOSITORY_URL", "CI_REGISTRY_PASSWORD")


def obstacle(lock: Lock, *, allowed: bool) -> str | None:
    """Why its tool is not run. `allowed`: the user gave --refresh-locks."""
    running = "{}.{}".format(*sys.version_info)
    if not allowed:
        return "--refresh-locks was not given"
    if lock.tool == "pip":
        return "pip locks only for the system on which it runs"
    if lock.tool != PIP_COMPILE:
        program = lock.tool.split()[0]
        return None if shutil.which(program) else f"{program} is not on the PATH"
    if (wanted := lock.compiled and lock.compiled.python) not in (None, running):
        return f"it is compiled for Python {wanted} and pinguard ran on {running}"
    return None


def refreshed(
    change: LockChange, job: Job, root: Path, files: Iterable[Path], edited: Mapping[Path, bytes]
) -> bytes:
    """The new lock. Its tool runs in a copy of `files`, with `edited` laid over them."""
    with TemporaryDirectory(prefix="pinguard-") as folder:
        copy = Path(folder).resolve() / root.name
        for path in files:
            twin = copy / path.relative_to(root)
            twin.parent.mkdir(parents=True, exist_ok=True)
            # Links become files, so that the tool cannot write through one.
            if path.is_file() and (path.stat().st_size < _LARGEST_COPY or path == change.lock.path):
                shutil.copyfile(path, twin)
            elif path.is_file():
                twin.symlink_to(path)
        for path, content in edited.items():
            if path.resolve().is_relative_to(root):
                (twin := copy / path.resolve().relative_to(root)).unlink(missing_ok=True)
                write_atomically(twin, content)
        _run(change, job, copy / change.lock.folder.relative_to(root))
        content = (copy / change.lock.path.relative_to(root)).read_bytes()
    # pip-compile writes `-e .` as an absolute URL.
    return content.replace(copy.as_uri().encode(), root.as_uri().encode())


def _run(change: LockChange, job: Job, folder: Path) -> None:
    lock, words = change.lock, change.words()
    if lock.tool == PIP_COMPILE:
        words[:1] = [sys.executable, "-c", _START_PIP_COMPILE]
    elif lock.compiled and not lock.compiled.values("python"):
        words.append(f"--python-version={job.target.python.minor}")
    failure = f"{lock.tool} could not refresh {shown(lock.path)}"
    env = _environment(lock, job)
    try:
        done = subprocess.run(
            words, cwd=folder, env=env, input=b"", capture_output=True, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        raise PinguardError(f"{failure} in {TIMEOUT} s") from None
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip().splitlines()
        raise PinguardError(
            "\n".join([failure, *map(one_line, said[-_LINES_SHOWN:])]),
            hint="it ran in a copy of the project's files, and nothing was changed; without "
            "--refresh-locks, the command is named instead",
        )


def _environment(lock: Lock, job: Job) -> dict[str, str]:
    env = {name: v for name, v in os.environ.items() if not name.startswith(_JOB_CREDENTIALS)}
    compiled, options = lock.compiled, job.options
    if compiled and compiled.tool == PIP_COMPILE:
        return {**env, "CUSTOM_COMPILE_COMMAND": compiled.command}
    settings = {"POETRY_VIRTUALENVS_CREATE": "false", "UV_PYTHON_DOWNLOADS": "never"}
    if compiled:
        # uv leaves its indexes out of the header, and would otherwise ask the public one.
        links = (url if "://" in url else os.path.abspath(url) for url in options.find_links)
        settings |= {
            "UV_CUSTOM_COMPILE_COMMAND": compiled.command,
            "UV_DEFAULT_INDEX": options.index_url or "",
            "UV_EXTRA_INDEX_URL": " ".join(options.extra_index_urls),
            "UV_FIND_LINKS": ",".join(links),
        }
    return env | {name: value for name, value in settings.items() if value}

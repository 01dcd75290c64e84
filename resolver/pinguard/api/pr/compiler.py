"""Refresh a compiled requirements file with its own tool, in a copy of the tracked files."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pinguard.api.fix.locks import locked_versions
from pinguard.api.options import Options
from pinguard.api.pr.headers import PIP_COMPILE, CompileCommand
from pinguard.api.pr.locks import CompiledLock, read_locked
from pinguard.atomic import write_atomically
from pinguard.forge.git import Checkout
from pinguard.model.errors import PinguardError
from pinguard.model.report import Move, TargetReport
from pinguard.model.text import listed, one_line
from pinguard.project.text import shown
from pinguard.report.wording import minor

TIMEOUT = 1800
"""Seconds for one run of a tool, which may download whole wheels."""

_LINES_SHOWN = 8
# With `-m`, a `piptools` folder in the project would shadow the tool.
_START_PIP_COMPILE = (
    "import sys; sys.path[:] = filter(None, sys.path);"
    "from piptools.scripts.compile import cli; cli()"
)
# With these, a package's build code could act as the CI job.
_JOB_CREDENTIALS = ("ACTIONS_", "CI_JOB_TOKEN", "CI_REPOSITORY_URL", "CI_REGISTRY_PASSWORD")


@dataclass(frozen=True)
class Compiler:
    checkout: Checkout
    options: Options
    report: TargetReport
    allowed: bool
    """The user gave --refresh-locks."""

    def refresh(
        self, locks: Sequence[CompiledLock], files: Mapping[Path, bytes]
    ) -> tuple[dict[Path, bytes], list[str]]:
        """The refreshed files, and a note on each lock. The tools see `files` as written."""
        refreshed: dict[Path, bytes] = {}
        notes = []
        for lock in locks:
            compiled, root = lock.compiled, self.checkout.root
            name = self.checkout.place(compiled.path)
            if reason := self._why_not_runnable(compiled):
                advice = f"It holds a release that the pins bar, so run `{self._by_hand(lock)}`"
                notes.append(f"{name} is not refreshed, as {reason}. {advice}")
                continue
            with _copy(self.checkout, {**files, **refreshed}) as copy:
                self._run(lock, copy / compiled.folder.relative_to(root))
                result = copy / compiled.path.relative_to(root)
                refreshed[compiled.path] = result.read_bytes()
                unchecked = _unchecked_releases(lock, result, self.report)
            notes.append(f"{name} was refreshed by {compiled.tool}{unchecked}")
        return refreshed, notes

    def _why_not_runnable(self, compiled: CompileCommand) -> str | None:
        running = "{}.{}".format(*sys.version_info)
        if not self.allowed:
            return "--refresh-locks was not given"
        if compiled.tool != PIP_COMPILE:
            return None if shutil.which("uv") else "uv is not on the PATH"
        if compiled.python not in (None, running):
            return f"it is compiled for Python {compiled.python} and pinguard ran on {running}"
        return None

    def _by_hand(self, lock: CompiledLock) -> str:
        compiled = lock.compiled
        words = [*compiled.tool.split(), *compiled.words(), *_upgrades(lock.moves(self.report))]
        return from_root(self.checkout, compiled.folder, words)

    def _run(self, lock: CompiledLock, folder: Path) -> None:
        compiled = lock.compiled
        failure = f"{compiled.tool} could not refresh {shown(compiled.path)}"
        try:
            done = subprocess.run(
                [*self._program(compiled), *_upgrades(lock.moves(self.report)), *compiled.words()],
                cwd=folder,
                env=self._environment(compiled),
                input=b"",
                capture_output=True,
                timeout=TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise PinguardError(f"{failure} in {TIMEOUT} s") from None
        if done.returncode:
            lines = done.stderr.decode(errors="replace").strip().splitlines()[-_LINES_SHOWN:]
            raise PinguardError(
                "\n".join([failure, *map(one_line, lines)]),
                hint="it sees only files that git tracks; without --refresh-locks, the pull "
                "request names the command instead",
            )

    def _program(self, compiled: CompileCommand) -> list[str]:
        if compiled.tool == PIP_COMPILE:
            return [sys.executable, "-c", _START_PIP_COMPILE]
        python = [f"--python-version={minor(self.report.target.python.version)}"]
        return [*compiled.tool.split(), *(() if compiled.values("python") else python)]

    def _environment(self, compiled: CompileCommand) -> dict[str, str]:
        env = {name: v for name, v in os.environ.items() if not name.startswith(_JOB_CREDENTIALS)}
        if compiled.tool == PIP_COMPILE:
            return {**env, "CUSTOM_COMPILE_COMMAND": compiled.command}
        # uv leaves its indexes out of the header, and would otherwise ask the public one.
        links = (url if "://" in url else os.path.abspath(url) for url in self.options.find_links)
        settings = {
            "UV_CUSTOM_COMPILE_COMMAND": compiled.command,
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_DEFAULT_INDEX": self.options.index_url,
            "UV_EXTRA_INDEX_URL": " ".join(self.options.extra_index_urls),
            "UV_FIND_LINKS": ",".join(links),
        }
        return env | {name: value for name, value in settings.items() if value}


def from_root(checkout: Checkout, folder: Path, words: Sequence[str]) -> str:
    """A command to paste at the root of the repository."""
    place, command = checkout.place(folder) or ".", shlex.join(words)
    return command if place == "." else f"cd {shlex.quote(place)} && {command}"


def _upgrades(moves: Sequence[Move]) -> list[str]:
    """Left to itself the tool would take the newest release, which may not have been checked."""
    return [f"--upgrade-package={move.name}=={move.after}" for move in moves]


@contextmanager
def _copy(checkout: Checkout, files: Mapping[Path, bytes]) -> Iterator[Path]:
    with TemporaryDirectory(prefix="pinguard-") as folder:
        copy = Path(folder)
        for name in checkout.git.names("ls-files", "--recurse-submodules"):
            original = checkout.root / name
            # Links become files, so that the tool cannot write through one.
            if original.is_file():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(original, copy / name)
        for path, content in files.items():
            write_atomically(copy / path.resolve().relative_to(checkout.root), content)
        yield copy


def _unchecked_releases(lock: CompiledLock, result: Path, report: TargetReport) -> str:
    before = locked_versions(lock.lines)
    checked = {(package.name, package.version) for package in report.packages}
    unchecked = [
        f"{name} {version}"
        for name, versions in sorted(locked_versions(read_locked(result)).items())
        for version in sorted(versions - before.get(name, set()))
        if (name, version) not in checked
    ]
    return f", which also chose {listed(unchecked)}; that was not checked" if unchecked else ""

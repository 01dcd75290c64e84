"""Running git, and reading the user's checkout. Nothing here writes to it."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pinguard.forge.server import Remote, parse_remote
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line

TIMEOUT = 900
"""Seconds for one call of git."""

_FIXED = {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
_LINES_SHOWN = 6


class GitError(PinguardError):
    pass


@dataclass(frozen=True)
class Git:
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    settings: tuple[str, ...] = ()

    def __call__(self, *arguments: str, feed: bytes = b"", descriptors: Sequence[int] = ()) -> str:
        options = [word for setting in self.settings for word in ("-c", setting)]
        try:
            done = subprocess.run(
                ["git", *options, *arguments],
                cwd=self.folder,
                env={**os.environ, **_FIXED, **self.env},
                input=feed,
                capture_output=True,
                pass_fds=descriptors,
                timeout=TIMEOUT,
            )
        except FileNotFoundError:
            raise PinguardError("`pinguard pr` needs git, which is not on the PATH") from None
        except subprocess.TimeoutExpired:
            raise UnreachableError(f"git {arguments[0]} did not end in {TIMEOUT} s") from None
        if done.returncode:
            lines = [line.strip() for line in done.stderr.decode(errors="replace").splitlines()]
            said = [one_line(line) for line in lines if line and not line.startswith("hint:")]
            raise GitError("\n".join([f"git {arguments[0]} failed", *said[-_LINES_SHOWN:]]))
        return os.fsdecode(done.stdout).removesuffix("\n")

    def names(self, command: str, *arguments: str) -> list[str]:
        return [name for name in self(command, "-z", *arguments).split("\0") if name]


class Checkout:
    def __init__(self, folder: Path) -> None:
        try:
            self.root = Path(Git(folder)("rev-parse", "--show-toplevel")).resolve()
        except GitError as error:
            raise PinguardError(error.message, hint="run `pinguard pr` in a git clone") from None
        self.git = Git(self.root)

    def place(self, path: Path | str) -> str | None:
        """`path` relative to the root, with links resolved; None outside the work tree."""
        real = Path(path).resolve()
        return real.relative_to(self.root).as_posix() if real.is_relative_to(self.root) else None

    def setting(self, key: str) -> str:
        return self.git("config", "--default=", "--get", key)

    def internal(self, name: str) -> Path:
        """A file of the git folder, which a linked work tree may share with others."""
        return self.root / self.git("rev-parse", "--git-path", name)

    def remote(self, name: str) -> Remote:
        names = self.git("remote").split()
        if name not in names:
            hint = f"choose one with --remote: {', '.join(names)}" if names else "try --dry-run"
            raise PinguardError(f"this clone has no remote named {name}", hint=hint)
        return parse_remote(name, self.git("remote", "get-url", "--", name))

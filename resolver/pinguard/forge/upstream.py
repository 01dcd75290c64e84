"""The remote repository: its refs, and pushes that never overwrite someone else's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pinguard.forge.git import GitError
from pinguard.forge.pulls import Forge
from pinguard.forge.remote import Remote
from pinguard.forge.scratch import Scratch
from pinguard.forge.site import Site
from pinguard.model.errors import PinguardError
from pinguard.net.urls import origin_of

HEADS = "refs/heads/"


class Upstream:
    def __init__(self, scratch: Scratch, remote: Remote, site: Site, forge: Forge) -> None:
        self._scratch = scratch
        self._remote = remote
        self._token = site.token
        self._forge = forge
        # Windows cannot hand a pipe to git's helper. There, as for SSH, git logs in by itself.
        on_the_forge = remote.url and origin_of(remote.url) == origin_of(site.server)
        url = remote.url if on_the_forge and os.name == "posix" else None
        self._url = url and url.replace("://", f"://{forge.git_user}@", 1)

    def default_branch(self) -> str | None:
        words = self._git(["ls-remote", "--symref"], "HEAD").split()
        return words[1].removeprefix(HEADS) if words[:1] == ["ref:"] else None

    def tip(self, ref: str) -> str | None:
        rows = (line.split("\t") for line in self._git(["ls-remote"], ref).splitlines())
        return next((commit for commit, name in rows if name == ref), None)

    def fetch(self, commit: str) -> None:
        if not self._scratch.has(commit):
            options = ["--quiet", "--depth=1", "--no-tags", "--recurse-submodules=no"]
            self._git(["fetch", *options], commit)

    def push(self, branch: str, commit: str | None, *, seen: str | None) -> None:
        """Move the branch from `seen` to `commit`. None stands for no branch."""
        lease = f"--force-with-lease={HEADS}{branch}:{seen or ''}"
        options = [lease, "--no-signed", "--no-follow-tags", "--recurse-submodules=no"]
        try:
            self._git(["push", *options], f"{commit or ''}:{HEADS}{branch}")
        except GitError as error:
            if self._has_moved(branch, seen, commit):
                message = f"someone pushed to {branch} during this run, so it is left as it is"
                raise PinguardError(message, hint="run it again") from None
            hint = f"{branch} must take forced pushes"
            hint += f", and {self._forge.permissions}" if self._url else " from git's own login"
            raise PinguardError(error.message, hint=hint) from None

    def _has_moved(self, branch: str, seen: str | None, pushed: str | None) -> bool:
        try:
            tip = self.tip(HEADS + branch)
        except GitError:
            return False
        # A push can fail after it has moved the branch, if the connection breaks.
        return tip != seen and (tip is None or tip != pushed)

    def _git(self, command: list[str], ref: str) -> str:
        try:
            if not self._url:
                return self._scratch.git(*command, "--", self._remote.name, ref)
            with _piped(f"password={self._token}\n") as pipe:
                git = self._scratch.git
                git = replace(git, settings=(*git.settings, *self._login(pipe)))
                return git(*command, "--", self._url, ref, descriptors=[pipe])
        except GitError as error:
            raise GitError(error.message.replace(self._token, "****")) from None

    def _login(self, pipe: int) -> list[str]:
        """Git reads the token from a pipe, which no process list or environment shows."""
        helper = f'!f() {{ test "$1" != get || cat /dev/fd/{pipe}; }}; f'
        return [
            "credential.helper=",  # The user's own helpers would store the token.
            f"credential.{self._remote.server}.helper={helper}",
            f"http.{self._url}.extraHeader=",  # actions/checkout leaves its own login there.
        ]


@contextmanager
def _piped(text: str) -> Iterator[int]:
    reading, writing = os.pipe()
    try:
        with open(writing, "w", encoding="ascii") as stream:
            stream.write(text)
        yield reading
    finally:
        os.close(reading)

"""Update a branch and its pull request to match a proposal."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from pinguard.forge import proposal as marks
from pinguard.forge.git import GitError
from pinguard.forge.proposal import Change, Proposal
from pinguard.forge.pulls import Forge, Gitea, GitHub, GitLab, Pull, PullState
from pinguard.forge.scratch import Scratch
from pinguard.forge.server import ForgeKind, Remote
from pinguard.forge.session import RefusedError
from pinguard.forge.site import Site
from pinguard.model.errors import PinguardError
from pinguard.net.client import Client
from pinguard.net.urls import origin_of

_FORGES: dict[ForgeKind, Callable[[Client, Site], Forge]] = {
    ForgeKind.GITHUB: GitHub,
    ForgeKind.GITLAB: GitLab,
    ForgeKind.GITEA: Gitea,
}
HEADS = "refs/heads/"


class PublishAction(str, Enum):
    NONE = "none"
    PROPOSED = "proposed"
    """Only in a dry run."""
    OPENED = "opened"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    CLOSED = "closed"
    DECLINED = "declined"
    """A person closed a pull request for the same pins."""
    BLOCKED = "held"
    """The change is needed, but the branch has someone else's commits."""
    UNDECIDED = "undecided"
    """The pull request stays open, since its packages fail or were not checked."""


@dataclass(frozen=True)
class PublishResult:
    action: PublishAction
    branch: str | None = None
    url: str | None = None


class _Tip(NamedTuple):
    commit: str | None = None
    edits: str | None = None
    """Their digest, if the commit is pinguard's."""


class Publisher:
    def __init__(self, client: Client, scratch: Scratch, remote: Remote, site: Site) -> None:
        self._scratch = scratch
        self._forge = _FORGES[site.kind](client, site)
        self._upstream = _Upstream(scratch, remote, site, self._forge)
        try:
            default = self._upstream.default_branch()
        except PinguardError as error:
            hint = f"see the address of {remote.name}, and the token in {site.token_variable}"
            raise PinguardError(error.message, hint=hint) from None
        base = site.base or default
        commit = base and self._upstream.tip(HEADS + base)
        if not (base and commit):
            what = f"branch {base}" if base else "default branch"
            raise PinguardError(f"{remote.name} has no {what}", hint="name one with --base")
        self._upstream.fetch(commit)
        self._base, self._base_commit = base, commit
        self._suffix = "" if base == default else f"--{base.replace('/', '-')}"

    def require_as_on_base(self, paths: Collection[str]) -> None:
        """The pins were worked out from the work tree, and are committed on top of the base."""
        if differing := paths and self._scratch.differing(self._base_commit, paths):
            raise PinguardError(
                f"the work tree differs from the remote's {self._base} in {', '.join(differing)}",
                hint=f"push that first or run in a clean, current checkout of {self._base}; "
                "--base names another branch, and --dry-run takes the work tree as it is",
            )

    def publish(self, proposal: Proposal) -> PublishResult:
        branch = proposal.branch + self._suffix
        pulls = self._forge.pulls(branch)
        current = _open_one(pulls)
        if current and marks.has_newer_mark(current.body):
            raise PinguardError(f"a newer pinguard keeps {current.url}", hint="upgrade pinguard")
        if proposal.change is None:
            return self._close(branch, current, proposal)
        if current is None and (declined := _declined(pulls, proposal.change)):
            return PublishResult(PublishAction.DECLINED, branch, declined.url)
        return self._propose(branch, pulls, proposal.change)

    def _close(self, branch: str, current: Pull | None, proposal: Proposal) -> PublishResult:
        mark = current and marks.read_mark(current.body)
        if not (current and mark):
            return PublishResult(PublishAction.NONE, branch)
        if not proposal.settles(mark):
            return PublishResult(PublishAction.UNDECIDED, branch, current.url)
        tip = self._tip(branch)
        self._forge.close(current, marks.closed_body(current.body))
        if tip.edits:
            self._upstream.push(branch, None, seen=tip.commit)
        return PublishResult(PublishAction.CLOSED, branch, current.url)

    def _propose(self, branch: str, pulls: list[Pull], change: Change) -> PublishResult:
        current, tip = _open_one(pulls), self._tip(branch)
        described = current is not None and marks.read_mark(current.body) == change.mark
        if tip.commit and not tip.edits and not self._was_merged(tip.commit, pulls):
            action = PublishAction.UNCHANGED if described else PublishAction.BLOCKED
            return PublishResult(action, branch, current.url if current else None)
        committed = tip.edits == marks.digest_of_edits(change.edits)
        if current and committed and described:
            return PublishResult(PublishAction.UNCHANGED, branch, current.url)
        # With no open pull request, push anyway: this commit may have been merged and reverted.
        if not (current and committed):
            self._upstream.push(branch, self._commit(change), seen=tip.commit)
        if current is None:
            try:
                created = self._forge.create(branch, self._base, change.title, change.body)
                return PublishResult(PublishAction.OPENED, branch, created.url)
            except RefusedError as error:
                current = self._opened_meanwhile(branch, error)
        self._forge.edit(current, change.title, change.body)
        return PublishResult(PublishAction.UPDATED, branch, current.url)

    def _opened_meanwhile(self, branch: str, error: RefusedError) -> Pull:
        """A duplicate is a 409. GitHub says 422, as it does for any invalid field."""
        if error.status in (409, 422) and (pull := _open_one(self._forge.pulls(branch))):
            return pull
        if error.status == 409:
            message = f"the forge says that {branch} has a pull request, and lists none"
            raise PinguardError(message, hint="run it again") from error
        raise error

    def _tip(self, branch: str) -> _Tip:
        commit = self._upstream.tip(HEADS + branch)
        if commit is None:
            return _Tip()
        self._upstream.fetch(commit)
        return _Tip(commit, marks.edits_in_commit(*self._scratch.read(commit)))

    def _was_merged(self, commit: str, pulls: list[Pull]) -> bool:
        merged = [pull for pull in pulls if pull.state is PullState.MERGED]
        last = max(merged, key=lambda pull: pull.number, default=None)
        return last is not None and self._upstream.tip(last.ref) == commit

    def _commit(self, change: Change) -> str:
        files = {path: edit.after for path, edit in change.edits.items()}
        tree = self._scratch.tree(self._base_commit, files)
        return self._scratch.commit(tree, self._base_commit, marks.commit_message(change, tree))


def _open_one(pulls: list[Pull]) -> Pull | None:
    return next((pull for pull in pulls if pull.state is PullState.OPEN), None)


def _declined(pulls: list[Pull], change: Change) -> Pull | None:
    for pull in pulls:
        mark = marks.read_mark(pull.body)
        if pull.state is PullState.CLOSED and mark and mark.pins == change.mark.pins:
            return pull
    return None


class _Upstream:
    """The remote repository: its refs, and pushes that never overwrite someone else's."""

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
        """Move the branch from `seen` to `commit`. None means no branch."""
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

"""Update a branch and its pull request to match a proposal."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum

from pinguard.forge import proposal as marks
from pinguard.forge.github import Gitea, GitHub
from pinguard.forge.gitlab import GitLab
from pinguard.forge.proposal import Change, Proposal
from pinguard.forge.pulls import Forge, Pull, PullState
from pinguard.forge.remote import Remote
from pinguard.forge.scratch import Scratch
from pinguard.forge.server import ForgeKind
from pinguard.forge.session import RefusedError
from pinguard.forge.site import Site
from pinguard.forge.upstream import HEADS, Upstream
from pinguard.model.errors import PinguardError
from pinguard.net.client import Client

_FORGES: dict[ForgeKind, Callable[[Client, Site], Forge]] = {
    ForgeKind.GITHUB: GitHub,
    ForgeKind.GITLAB: GitLab,
    ForgeKind.GITEA: Gitea,
}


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


@dataclass(frozen=True)
class _Tip:
    commit: str | None = None
    edits: str | None = None
    """Their digest, if the commit is pinguard's."""


class Publisher:
    def __init__(self, client: Client, scratch: Scratch, remote: Remote, site: Site) -> None:
        self._scratch = scratch
        self._forge = _FORGES[site.kind](client, site)
        self._upstream = Upstream(scratch, remote, site, self._forge)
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

"""Pull requests on GitHub, on Gitea and Forgejo, whose API follows GitHub's, and on GitLab."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar, Protocol
from urllib.parse import quote

from pinguard.forge.session import ForgeSession, RefusedError
from pinguard.forge.site import Site
from pinguard.model.errors import PinguardError
from pinguard.net.client import Client


class PullState(Enum):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    state: PullState
    body: str
    ref: str
    """The ref of its last commit, which outlives the branch."""


class Forge(Protocol):
    git_user: str
    """The user name that git sends with the token over HTTP."""
    permissions: str
    """What a token needs, as a hint."""

    def pulls(self, branch: str) -> list[Pull]:
        """In any state, from this branch of the repository itself and not of a fork."""

    def create(self, branch: str, base: str, title: str, body: str) -> Pull: ...

    def edit(self, pull: Pull, title: str, body: str) -> None: ...

    def close(self, pull: Pull, body: str) -> None: ...


@contextmanager
def _parsing(forge: str) -> Iterator[None]:
    """A response of the wrong shape usually comes from another kind of server."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError):
        raise PinguardError(
            f"the server does not answer as {forge} does", hint="see --forge and --api-url"
        ) from None


class GitHub:
    git_user = "x-access-token"
    permissions = (
        "the token needs `contents: write` and `pull-requests: write`; a workflow's own token also "
        'needs Settings → Actions → General → "Allow GitHub Actions to create and approve pull '
        'requests"'
    )
    _name = "GitHub"
    _scheme = "Bearer"
    _headers: ClassVar[dict[str, str]] = {
        "accept": "application/vnd.github+json",
        "x-github-api-version": "2022-11-28",
    }

    def __init__(self, client: Client, site: Site) -> None:
        headers = {"authorization": f"{self._scheme} {site.token}", **self._headers}
        self._session = ForgeSession(client, site, headers, self.permissions)
        self._owner = site.repository.partition("/")[0]
        self._path = f"/repos/{site.repository}/pulls"

    def pulls(self, branch: str) -> list[Pull]:
        with _parsing(self._name):
            return [_github_pull(each) for each in self._from_branch(branch)]

    def create(self, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        with _parsing(self._name):
            return _github_pull(self._session.send("POST", self._path, **fields))

    def edit(self, pull: Pull, title: str, body: str) -> None:
        self._session.send("PATCH", f"{self._path}/{pull.number}", title=title, body=body)

    def close(self, pull: Pull, body: str) -> None:
        self._session.send("PATCH", f"{self._path}/{pull.number}", state="closed", body=body)

    def _from_branch(self, branch: str) -> Iterator[Any]:
        head = f"{self._owner}:{branch}"
        for each in self._session.listing(self._path, state="all", head=head, per_page=100):
            # GitHub ignores a filter that it cannot resolve, and a deleted fork has no `repo`.
            source = (each["head"]["repo"] or {}).get("id")
            if each["head"]["ref"] == branch and source == each["base"]["repo"]["id"]:
                yield each


class Gitea(GitHub):
    git_user = "oauth2"
    permissions = "the token needs the scope `write:repository`, and its owner write access"
    _name = "Gitea"
    _scheme = "token"
    _headers: ClassVar[dict[str, str]] = {}
    _listed: list[Any] | None = None

    def create(self, branch: str, base: str, title: str, body: str) -> Pull:
        try:
            return super().create(branch, base, title, body)
        except RefusedError:
            self._listed = None  # Someone may have opened one since the list was read.
            raise

    def _from_branch(self, branch: str) -> Iterator[Any]:
        # The list cannot be filtered by branch, so it is read once for all targets.
        if self._listed is None:
            self._listed = list(self._session.listing(self._path, state="all", limit=50))
        for each in filter(None, self._listed):
            head = each["head"]  # `label` still names a deleted branch; `ref` does not.
            if head["label"] == branch and head["repo_id"] == each["base"]["repo_id"]:
                yield each


def _github_pull(data: Any) -> Pull:
    number = int(data["number"])
    state = PullState.MERGED if data["merged_at"] else PullState(data["state"])
    return Pull(number, data["html_url"], state, data["body"] or "", f"refs/pull/{number}/head")


# A merge request is locked while it is being merged.
_GITLAB_STATES = {
    "opened": PullState.OPEN,
    "locked": PullState.OPEN,
    "closed": PullState.CLOSED,
    "merged": PullState.MERGED,
}


class GitLab:
    git_user = "oauth2"
    permissions = "the token needs the role Developer and the scopes `api` and `write_repository`"

    def __init__(self, client: Client, site: Site) -> None:
        self._session = ForgeSession(client, site, {"private-token": site.token}, self.permissions)
        self._path = f"/projects/{quote(site.repository, safe='')}/merge_requests"

    @_parsing("GitLab")
    def pulls(self, branch: str) -> list[Pull]:
        listed = self._session.listing(self._path, state="all", source_branch=branch, per_page=100)
        return [_gitlab_pull(m) for m in listed if m["source_project_id"] == m["target_project_id"]]

    @_parsing("GitLab")
    def create(self, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"source_branch": branch, "target_branch": base, "remove_source_branch": True}
        created = self._session.send("POST", self._path, title=title, description=body, **fields)
        return _gitlab_pull(created)

    def edit(self, pull: Pull, title: str, body: str) -> None:
        self._session.send("PUT", f"{self._path}/{pull.number}", title=title, description=body)

    def close(self, pull: Pull, body: str) -> None:
        path = f"{self._path}/{pull.number}"
        self._session.send("PUT", path, state_event="close", description=body)


def _gitlab_pull(data: Any) -> Pull:
    number = int(data["iid"])
    ref = f"refs/merge-requests/{number}/head"
    state = _GITLAB_STATES[data["state"]]
    return Pull(number, data["web_url"], state, data["description"] or "", ref)

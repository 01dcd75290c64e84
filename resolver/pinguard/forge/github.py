"""GitHub and GitHub Enterprise Server; and Gitea and Forgejo, whose API follows GitHub's."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pinguard.forge.pulls import Pull, PullState, parsing
from pinguard.forge.session import ForgeSession, RefusedError
from pinguard.forge.site import Site
from pinguard.net.client import Client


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
        with parsing(self._name):
            return [_pull(each) for each in self._from_branch(branch)]

    def create(self, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        with parsing(self._name):
            return _pull(self._session.send("POST", self._path, **fields))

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


def _pull(data: Any) -> Pull:
    number = int(data["number"])
    state = PullState.MERGED if data["merged_at"] else PullState(data["state"])
    return Pull(number, data["html_url"], state, data["body"] or "", f"refs/pull/{number}/head")

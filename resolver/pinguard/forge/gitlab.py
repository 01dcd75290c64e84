"""GitLab, where a pull request is a merge request."""

from typing import Any
from urllib.parse import quote

from pinguard.forge.pulls import Pull, PullState, parsing
from pinguard.forge.session import ForgeSession
from pinguard.forge.site import Site
from pinguard.net.client import Client

# A merge request is locked while it is being merged.
_STATES = {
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

    @parsing("GitLab")
    def pulls(self, branch: str) -> list[Pull]:
        listed = self._session.listing(self._path, state="all", source_branch=branch, per_page=100)
        return [_pull(m) for m in listed if m["source_project_id"] == m["target_project_id"]]

    @parsing("GitLab")
    def create(self, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"source_branch": branch, "target_branch": base, "remove_source_branch": True}
        return _pull(
            self._session.send("POST", self._path, title=title, description=body, **fields)
        )

    def edit(self, pull: Pull, title: str, body: str) -> None:
        self._session.send("PUT", f"{self._path}/{pull.number}", title=title, description=body)

    def close(self, pull: Pull, body: str) -> None:
        path = f"{self._path}/{pull.number}"
        self._session.send("PUT", path, state_event="close", description=body)


def _pull(data: Any) -> Pull:
    number = int(data["iid"])
    ref = f"refs/merge-requests/{number}/head"
    return Pull(number, data["web_url"], _STATES[data["state"]], data["description"] or "", ref)

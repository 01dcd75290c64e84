"""GitLab, where a pull request is a merge request."""

from typing import Any
from urllib.parse import quote

from pinguard.forge.pulls import Pull, State, understood
from pinguard.forge.session import RefusedError, Session
from pinguard.forge.site import Site
from pinguard.net.client import Client

# A merge request is locked while it is being merged.
_STATES = {
    "opened": State.OPEN,
    "locked": State.OPEN,
    "closed": State.CLOSED,
    "merged": State.MERGED,
}


class GitLab:
    git_user = "oauth2"
    permissions = "the token needs the role Developer and the scopes `api` and `write_repository`"

    def __init__(self, client: Client, site: Site) -> None:
        self._session = Session(client, site, {"private-token": site.token}, self.permissions)
        self._path = f"/projects/{quote(site.repository, safe='')}/merge_requests"

    @understood("GitLab")
    def pulls(self, branch: str) -> list[Pull]:
        listed = self._session.listing(self._path, state="all", source_branch=branch, per_page=100)
        return [_pull(m) for m in listed if m["source_project_id"] == m["target_project_id"]]

    @understood("GitLab")
    def create(self, branch: str, base: str, title: str, body: str) -> Pull | None:
        try:
            created = self._session.send(
                "POST",
                self._path,
                source_branch=branch,
                target_branch=base,
                title=title,
                description=body,
                remove_source_branch=True,
            )
        except RefusedError as error:
            if error.status == 409:
                return None
            raise
        return _pull(created)

    def edit(self, pull: Pull, title: str, body: str) -> None:
        self._session.send("PUT", f"{self._path}/{pull.number}", title=title, description=body)

    def close(self, pull: Pull, body: str) -> None:
        path = f"{self._path}/{pull.number}"
        self._session.send("PUT", path, state_event="close", description=body)


def _pull(data: Any) -> Pull:
    number = int(data["iid"])
    ref = f"refs/merge-requests/{number}/head"
    return Pull(number, data["web_url"], _STATES[data["state"]], data["description"] or "", ref)

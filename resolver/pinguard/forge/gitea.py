"""Gitea, and Forgejo, which has the same API."""

from typing import Any

from pinguard.forge.pulls import Pull, State, understood
from pinguard.forge.session import RefusedError, Session
from pinguard.forge.site import Site
from pinguard.net.client import Client


class Gitea:
    git_user = "oauth2"
    permissions = "the token needs the scope `write:repository`, and its owner write access"

    def __init__(self, client: Client, site: Site) -> None:
        headers = {"authorization": f"token {site.token}"}
        self._session = Session(client, site, headers, self.permissions)
        self._path = f"/repos/{site.repository}/pulls"
        self._listed: list[Any] | None = None

    @understood("Gitea")
    def pulls(self, branch: str) -> list[Pull]:
        # The list takes no filter by branch, so all targets share one reading of it.
        if self._listed is None:
            self._listed = list(self._session.listing(self._path, state="all", limit=50))
        # `label` still names a branch that was deleted; `ref` does not.
        return [
            _pull(each)
            for each in self._listed
            if each and each["head"]["label"] == branch
            if each["head"]["repo_id"] == each["base"]["repo_id"]
        ]

    @understood("Gitea")
    def create(self, branch: str, base: str, title: str, body: str) -> Pull | None:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        try:
            return _pull(self._session.send("POST", self._path, **fields))
        except RefusedError as error:
            if error.status != 409:
                raise
        self._listed = None
        return None

    def edit(self, pull: Pull, title: str, body: str) -> None:
        self._change(pull, title=title, body=body)

    def close(self, pull: Pull, body: str) -> None:
        self._change(pull, state="closed", body=body)

    def _change(self, pull: Pull, **fields: str) -> None:
        self._session.send("PATCH", f"{self._path}/{pull.number}", **fields)


def _pull(data: Any) -> Pull:
    number = int(data["number"])
    state = State.MERGED if data["merged"] else State(data["state"])
    return Pull(number, data["html_url"], state, data["body"] or "", f"refs/pull/{number}/head")

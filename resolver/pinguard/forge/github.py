"""GitHub, and GitHub Enterprise Server."""

from typing import Any

from pinguard.forge.pulls import Pull, State, understood
from pinguard.forge.session import RefusedError, Session
from pinguard.forge.site import Site
from pinguard.net.client import Client


class GitHub:
    git_user = "x-access-token"
    permissions = (
        "the token needs `contents: write` and `pull-requests: write`; a workflow's own token also "
        'needs Settings → Actions → General → "Allow GitHub Actions to create and approve pull '
        'requests"'
    )

    def __init__(self, client: Client, site: Site) -> None:
        headers = {
            "authorization": f"Bearer {site.token}",
            "accept": "application/vnd.github+json",
            "x-github-api-version": "2022-11-28",
        }
        self._session = Session(client, site, headers, self.permissions)
        self._owner = site.repository.partition("/")[0]
        self._path = f"/repos/{site.repository}/pulls"

    @understood("GitHub")
    def pulls(self, branch: str) -> list[Pull]:
        head = f"{self._owner}:{branch}"
        listed = self._session.listing(self._path, state="all", head=head, per_page=100)
        return [_pull(each) for each in listed if _comes_from(each, branch)]

    @understood("GitHub")
    def create(self, branch: str, base: str, title: str, body: str) -> Pull | None:
        try:
            return _pull(
                self._session.send(
                    "POST", self._path, head=branch, base=base, title=title, body=body
                )
            )
        except RefusedError as error:
            if error.status == 422 and "A pull request already exists" in error.message:
                return None
            raise

    def edit(self, pull: Pull, title: str, body: str) -> None:
        self._session.send("PATCH", f"{self._path}/{pull.number}", title=title, body=body)

    def close(self, pull: Pull, body: str) -> None:
        self._session.send("PATCH", f"{self._path}/{pull.number}", state="closed", body=body)


def _comes_from(data: Any, branch: str) -> bool:
    # GitHub drops a filter that it cannot resolve, and a deleted fork has no `repo`.
    source = (data["head"]["repo"] or {}).get("id")
    return bool(data["head"]["ref"] == branch and source == data["base"]["repo"]["id"])


def _pull(data: Any) -> Pull:
    number = int(data["number"])
    state = State.MERGED if data["merged_at"] else State(data["state"])
    return Pull(number, data["html_url"], state, data["body"] or "", f"refs/pull/{number}/head")

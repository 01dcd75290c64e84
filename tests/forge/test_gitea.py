"""Real git and a real Gitea, with a private repository."""

import base64
import shutil
import time

import pytest

from tests.kit.forges import BRANCH, PINS, TITLE, files_under, git, real_gitea

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with real_gitea(tmp_path_factory.mktemp("gitea")) as api:
        yield api


class Hosted:
    def __init__(self, api, clone):
        self.api, self.name = api, clone.folder.name
        api.post("/user/repos", json={"name": self.name, "private": True}).raise_for_status()
        self.server = str(api.base_url).removesuffix("/api/v1/")
        self.url = f"{self.server.replace('//', '//team:pass-w0rd@')}/team/{self.name}.git"
        clone.git("remote", "add", "origin", self.url)
        clone.git("push", "origin", "main")
        # Gitea takes in a push after it has answered.
        while self.ask("GET", "")["empty"]:
            time.sleep(0.1)
        self.token = self.new_token("write:repository")
        clone.set(GITEA_SERVER_URL=self.server, GITEA_TOKEN=self.token)

    def new_token(self, scope):
        wanted = {"name": f"{self.name} {scope}", "scopes": [scope]}
        return self.api.post("/users/team/tokens", json=wanted).raise_for_status().json()["sha1"]

    def ask(self, method, path, **fields):
        reply = self.api.request(method, f"/repos/team/{self.name}{path}", json=fields or None)
        return reply.raise_for_status().json() if reply.content else None

    def merge(self, number):
        path = f"/repos/team/{self.name}/pulls/{number}/merge"
        # It refuses until it has checked the last push for conflicts.
        for _ in range(300):
            if self.api.post(path, json={"Do": "squash"}).is_success:
                return
            time.sleep(0.2)
        pytest.fail("Gitea does not merge")


@pytest.fixture
def gitea(api, clone):
    return Hosted(api, clone)


def test_the_whole_life_of_a_pull_request(clone, gitea):
    def tip():
        return clone.git("ls-remote", "origin", BRANCH)

    wired = "COPY pins.txt /\nRUN pip install -c /pins.txt"
    dockerfile = (clone.path / "Dockerfile").read_text().replace("RUN pip install", wired)
    empty = "# Constraints kept by pinguard (format 1).\n"
    clone.push({"Dockerfile": dockerfile, "pins.txt": empty})

    assert f"opened {gitea.server}/team/{gitea.name}/pulls/1" in clone.pr()
    opened, first = gitea.ask("GET", "/pulls/1"), tip()
    assert (opened["title"], opened["head"]["ref"]) == (TITLE, BRANCH)

    clone.push({"README": "The base moves on."})
    assert "is up to date" in clone.pr()
    assert (tip(), gitea.ask("GET", "/pulls/1")["body"]) == (first, opened["body"])

    clone.native("engine", "1.2", "libcublas.so.13")
    assert "updated" in clone.pr()
    assert tip() != first
    assert "engine 1.2" in gitea.ask("GET", "/pulls/1")["title"]

    gitea.merge(1)
    clone.git("pull", "origin", "main")
    assert "\nengine<1.1\n" in (clone.path / "pins.txt").read_text()
    assert "no pull request is needed" in clone.pr()

    mended = clone.native("engine", "1.3", "libcublas.so.12")
    assert "pulls/2" in clone.pr()
    assert gitea.ask("GET", "/pulls/2")["title"].startswith("Lift engine<1.1")

    mended.unlink()
    assert "closed" in clone.pr()
    assert (gitea.ask("GET", "/pulls/2")["state"], tip()) == ("closed", "")

    clone.native("engine", "1.3", "libcublas.so.12")
    assert "pulls/3" in clone.pr()
    gitea.ask("PATCH", "/pulls/3", state="closed")
    gitea.ask("DELETE", f"/branches/{BRANCH}")
    assert "the same change was closed" in clone.pr()
    assert tip() == ""


def test_a_shallow_detached_clone_stays_as_it_is_and_git_is_not_shown_the_token(clone, gitea):
    origin = clone.path
    clone.push({"README": "one"})
    git(clone.folder, "clone", "--depth=1", gitea.url, "shallow")
    clone.push({"README": "two"})
    clone.enter(clone.folder / "shallow")
    clone.git("checkout", "--detach")
    # As CI jobs leave it: a login of their own, which cannot push.
    stale = base64.b64encode(b"team:wrong").decode()
    clone.git("remote", "set-url", "origin", gitea.url.replace("pass-w0rd", "wrong"))
    clone.git("config", f"http.{gitea.server}/.extraheader", f"Authorization: basic {stale}")
    clone.git("config", "credential.helper", f"store --file={clone.folder / 'stored'}")
    spy, seen = clone.folder / "bin" / "git", clone.folder / "seen"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\n{{ echo "$@"; env; }} >>{seen}\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    clone.monkeypatch.setenv("PATH", str(spy.parent), prepend=":")
    clone.set(COPY_OF_THE_TOKEN=f"Bearer {gitea.token}")
    before = files_under(clone.path)

    said = clone.pr() + clone.pr()

    assert "opened" in said
    assert "is up to date" in said
    assert "--force-with-lease" in seen.read_text()
    assert gitea.token not in said + seen.read_text()
    assert not (clone.folder / "stored").exists()
    assert files_under(clone.path) == before
    git(origin, "fetch", "origin")
    assert git(origin, "rev-parse", f"origin/{BRANCH}^") == git(origin, "rev-parse", "main")
    assert git(origin, "diff", "--name-only", "main", f"origin/{BRANCH}") == PINS


def test_a_token_that_is_wrong_or_may_only_read_gets_a_hint(clone, gitea):
    clone.set(GITEA_TOKEN="0" * 40)
    assert "the token in GITEA_TOKEN" in clone.pr(code=2)
    clone.set(GITEA_TOKEN=gitea.new_token("read:repository"))
    assert "needs the scope `write:repository`" in clone.pr(code=2)

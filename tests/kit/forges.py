"""A project in git, and forges for it on loopback: a real Gitea, and two stand-ins."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

from pinguard.cli.main import main
from tests.kit.loopback import Said, Server
from tests.kit.needs import need_program
from tests.kit.project import engine_project, engine_wheels
from tests.kit.world import World

TOKEN = "s3cret-t0ken-of-the-forge"
BRANCH = "pinguard/dockerfile"
PINS = "constraints/nvidia-cuda-12.9.0-cudnn-devel-ubuntu24.04.txt"
TITLE = "Skip engine 1.1: needs CUDA 13, the image has 12.9"


def git(folder, *arguments):
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.org"]
    done = subprocess.run(
        ["git", *identity, *map(str, arguments)], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Clone(World):
    """The engine project, committed. Git has no settings, and no variable names a forge."""

    def __init__(self, folder, monkeypatch, capsys):
        super().__init__(folder)
        self.monkeypatch, self.capsys = monkeypatch, capsys
        for name in list(os.environ):
            if name.startswith(("GIT", "GH_", "CI_", "FORGEJO_", "PINGUARD_TOKEN")):
                monkeypatch.delenv(name)
        self.set(GIT_CONFIG_GLOBAL=str(folder / "gitconfig"), GIT_CONFIG_NOSYSTEM="1")
        engine_wheels(self.wheels)
        self.enter(engine_project(folder / "project"))
        self.git("init", "--initial-branch=main")
        self.commit()

    def set(self, **variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, value)

    def enter(self, path):
        self.path = path
        self.monkeypatch.chdir(path)

    def git(self, *arguments):
        return git(self.path, *arguments)

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--message=Work")

    def push(self, files=None):
        self.commit(files)
        self.git("push", "origin", "HEAD")

    def rebuild_on(self, image):
        rest = (self.path / "Dockerfile").read_text().partition("\n")[2]
        self.push({"Dockerfile": f"FROM {image}\n{rest}"})

    def run(self, *arguments):
        """The exit code, and all that was printed."""
        code = main([*arguments, "--no-index", "--find-links", str(self.wheels)])
        return code, "".join(self.capsys.readouterr())

    def pr(self, *arguments, code=0):
        result, said = self.run("pr", *arguments)
        assert result == code, said
        assert TOKEN not in said
        return said


class StandIn(Server):
    """Keeps pull requests as the forge does, beside a bare repository. One to a page.

    `fault(asked)` may return another answer.
    """

    def __init__(self, clone):
        self.bare = clone.folder / "remote.git"
        git(clone.folder, "clone", "--bare", clone.path, self.bare)
        clone.git("remote", "add", "origin", self.bare)
        self.pulls, self.exchanges, self.fault = [], [], None
        super().__init__(self._answer)
        clone.set(**self.variables())

    @property
    def writes(self):
        return [asked.method for asked in self.requests if asked.method != "GET"]

    def git(self, *arguments):
        return git(self.bare, *arguments)

    def branches(self):
        return self.git("branch", "--format=%(refname:short)").split()

    def add(self, head, base="main", title="", body="", state="open", fork=False):
        pull = {"head": head, "base": base, "title": title, "body": body, "state": state}
        self.pulls.append({**pull, "fork": fork, "number": len(self.pulls) + 1})
        return self.pulls[-1]

    def _answer(self, asked):
        said = (self.fault and self.fault(asked)) or self._honest_answer(asked)
        self.exchanges.append((asked, said))
        return said

    def _honest_answer(self, asked):
        url = urlsplit(asked.path)
        if not self.is_authorized(asked.headers):
            return said_json(401, {"message": "Bad credentials"})
        if not url.path.startswith(self.path):
            return said_json(404, {"message": "Not Found"})
        if asked.method == "GET":
            return self._page(dict(parse_qsl(url.query)))
        fields = self.understand(json.loads(asked.body))
        if asked.method != "POST":
            pull = self.pulls[int(url.path.rpartition("/")[2]) - 1]
            pull.update(fields)
            return said_json(200, self.show(pull, "update"))
        assert fields["head"] in self.branches()
        rivals = (p for p in self.pulls if p["head"] == fields["head"] and not p["fork"])
        if any(pull["state"] == "open" for pull in rivals):
            return self.duplicate
        return said_json(201, self.show(self.add(**fields), "create"))

    def _page(self, query):
        found = [pull for pull in self.pulls if pull["head"] == self.branch_in(query)]
        page = int(query["page"])
        more = self.next_page(page + 1) if page < len(found) else {}
        return said_json(200, [self.show(pull, "list") for pull in found[page - 1 : page]], more)


def said_json(status, content, headers=None):
    headers = {"Content-Type": "application/json", **(headers or {})}
    return Said(status, json.dumps(content).encode(), headers)


class GitHub(StandIn):
    path = "/api/v3/repos/team/app/pulls"
    duplicate = said_json(
        422,
        {
            "message": "Validation Failed",
            "documentation_url": "https://docs.example.org/rest",
            "errors": [{"code": "custom", "message": "A pull request already exists for team:x."}],
        },
    )

    def filler(self, operation):
        """The fields of an answer that do not matter here."""
        return {"head": {"repo": {}}, "base": {"repo": {}}}

    def variables(self):
        api = f"{self.origin}/api/v3"
        return {"GITHUB_API_URL": api, "GITHUB_REPOSITORY": "team/app", "GITHUB_TOKEN": TOKEN}

    def is_authorized(self, headers):
        return headers.get("authorization") == f"Bearer {TOKEN}" and "user-agent" in headers

    def understand(self, fields):
        assert len(fields["body"]) <= 65_536
        return fields

    def branch_in(self, query):
        owner, _, branch = query["head"].partition(":")
        assert (owner, query["state"]) == ("team", "all")
        return branch

    def next_page(self, page):
        return {"Link": f'<{self.origin}{self.path}?page={page}>; rel="next"'}

    def show(self, pull, operation):
        shown = self.filler(operation)
        for side, repository in (("head", 2 if pull["fork"] else 1), ("base", 1)):
            shown[side]["ref"], shown[side]["repo"]["id"] = pull[side], repository
        return shown | {
            "number": pull["number"],
            "html_url": f"{self.origin}/team/app/pull/{pull['number']}",
            "state": "open" if pull["state"] == "open" else "closed",
            "merged_at": "2020-01-01T00:00:00Z" if pull["state"] == "merged" else None,
            "title": pull["title"],
            "body": pull["body"] or None,
        }


class GitLab(StandIn):
    path = "/api/v4/projects/team%2Fml%2Fapp/merge_requests"
    duplicate = said_json(409, {"message": ["Another open merge request already exists"]})

    def variables(self):
        api = f"{self.origin}/api/v4"
        return {"CI_API_V4_URL": api, "CI_PROJECT_PATH": "team/ml/app", "GITLAB_TOKEN": TOKEN}

    def is_authorized(self, headers):
        return headers.get("private-token") == TOKEN

    def understand(self, fields):
        assert not any(line.startswith("/") for line in fields["description"].splitlines())
        names = {"source_branch": "head", "target_branch": "base", "description": "body"}
        fields.pop("remove_source_branch", None)
        if "state_event" in fields:
            fields["state"] = {"close": "closed"}[fields.pop("state_event")]
        return {names.get(name, name): value for name, value in fields.items()}

    def branch_in(self, query):
        return unquote(query["source_branch"])

    def next_page(self, page):
        return {"X-Next-Page": page}

    def show(self, pull, operation):
        return {
            "iid": pull["number"],
            "web_url": f"{self.origin}/team/ml/app/-/merge_requests/{pull['number']}",
            "state": "opened" if pull["state"] == "open" else pull["state"],
            "description": pull["body"] or None,
            "source_project_id": 2 if pull["fork"] else 1,
            "target_project_id": 1,
        }


GITEA_SETTINGS = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[api]
MAX_RESPONSE_ITEMS = 2
"""


@contextmanager
def real_gitea(folder):
    """Gives a client for its API, logged in as `team` with a password."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "app.ini").write_text(GITEA_SETTINGS.format(folder=folder, port=port))
    gitea = [need_program("gitea"), "--config", folder / "app.ini", "--work-path", folder]
    user = ["--username=team", "--password=pass-w0rd", "--email=team@example.org"]
    with (folder / "gitea.log").open("w") as log:
        options = {"stdout": log, "stderr": log, "cwd": folder}
        for step in (["migrate"], ["admin", "user", "create", "--admin", *user]):
            failed = subprocess.call([*gitea, *step], **options)
            assert not failed, (folder / "gitea.log").read_text()
        process = subprocess.Popen([*gitea, "web"], **options)
    url = f"http://127.0.0.1:{port}/api/v1"
    try:
        with httpx.Client(base_url=url, auth=("team", "pass-w0rd"), timeout=120) as api:
            while not _answers(api):
                assert process.poll() is None, (folder / "gitea.log").read_text()
                time.sleep(0.1)
            yield api
    finally:
        process.kill()
        process.wait()


def _answers(api):
    with suppress(httpx.TransportError):
        return api.get("/version").is_success
    return False

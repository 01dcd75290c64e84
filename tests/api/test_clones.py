"""Requirements in a repository that the build clones, with the real git on loopback."""

import os
import random
from pathlib import Path

import pytest

from pinguard.cli.main import main
from pinguard.wheels import clones
from tests.kit.files import write
from tests.kit.git_server import GitServer
from tests.kit.loopback import Said, Server
from tests.kit.world import SLIM, failures, versions

PROJECT = """
[project]
name = "painter"
version = "1"
dependencies = ["alpha==1.0"]
optional-dependencies.gpu = ["beta"]
"""


@pytest.fixture
def server(world, tmp_path_factory):
    for version in "1.0", "2.0":
        world.add("alpha", version)
    world.native("beta", "1.0", "libcublas.so.13")
    world.add("beta", "0.9")
    world.add("small")
    with GitServer(tmp_path_factory.mktemp("repositories")) as served:
        served.url = served.commit("painter", {"requirements.txt": "alpha==1.0"}, tag="v1")
        served.first = served.git("painter", "rev-parse", "HEAD")
        served.commit("painter", {"requirements.txt": "alpha==2.0", "pyproject.toml": PROJECT})
        yield served


def built(world, *lines, **options):
    write({"Dockerfile": "\n".join([f"FROM {SLIM}", "RUN pip install small", *lines])})
    return world.check("Dockerfile", image=None, **options)


def said(report):
    return " ".join(each.message for each in report.findings)


@pytest.mark.parametrize("filters", [True, False])
@pytest.mark.parametrize(
    ("clone", "version"),
    [
        ("RUN git clone URL /app", "2.0"),
        ("RUN git clone --depth 1 -b v1 URL /app", "1.0"),
        ("RUN git clone URL /app && cd /app && git checkout COMMIT", "1.0"),
        ("RUN git clone URL /app && git -C /app reset --hard SHORT", "1.0"),
        ("RUN git clone URL /app && git -C /app checkout -b mine tags/v1", "1.0"),
        ("RUN git clone URL && mv painter /app && cd /app && git checkout -- x && git pull", "2.0"),
        ("ADD URL/.git#v1 /app", "1.0"),
    ],
)
def test_the_named_ref_is_read(world, server, clone, version, filters):
    server.filters = filters
    for name, value in ("URL", server.url), ("COMMIT", server.first), ("SHORT", server.first[:8]):
        clone = clone.replace(name, value)
    report = built(world, clone, "RUN pip install -r /app/requirements.txt")
    assert (versions(report).get("alpha"), said(report), report.complete) == (version, "", True)


def test_a_finding_names_the_line_in_the_clone(world, server):
    report = built(world, f"RUN git clone -b main {server.url} && pip install -e './painter[gpu]'")
    [failure] = failures(report)
    assert str(failure.source) == f"127.0.0.1/{server.port}/painter@main/pyproject.toml:5"


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("git checkout nowhere", "which was not read: git fetch"),
        ("git checkout $(git describe)", "its ref is not known"),
        ("git fetch origin pull/1/head && git checkout FETCH_HEAD", "`git checkout` changes"),
        ("git cherry-pick abc", "`git cherry-pick` changes"),
    ],
)
def test_a_commit_that_cannot_be_told_is_unchecked(world, server, step, reason):
    install = f"RUN cd painter && {step} && pip install -r requirements.txt"
    report = built(world, f"RUN git clone {server.url}", install)
    assert (versions(report), report.complete) == ({"small": "1.0"}, False)
    assert reason in said(report)


def test_a_file_that_was_not_fetched_is_not_taken_as_missing(world, server):
    install = "RUN if [ ! -f painter/gpu.py ]; then pip install beta; fi"
    assert failures(built(world, f"RUN git clone {server.url}", install)) == []


def test_a_git_requirement_brings_its_dependencies_and_stays_unchecked(world, server):
    world.add("user", requires=["painter"])
    server.commit("both", {"lib/pyproject.toml": PROJECT}, tag="v2")
    for line in (
        f"painter[gpu] @ git+{server.url}",
        f"-e git+{server.origin}/both@v2#egg=painter[gpu]&subdirectory=lib",
    ):
        write({"requirements.txt": f"user\n{line}"})
        report = world.check("requirements.txt")
        assert versions(report) == {"user": "1.0", "alpha": "1.0", "beta": "1.0"}
        assert [each.package for each in failures(report)] == ["beta"]
        assert "only its dependencies were checked" in said(report)
        assert not report.complete


def test_without_dependencies_nothing_is_fetched(world, server):
    built(world, f"RUN pip install --no-deps git+{server.url}")
    assert server.requests == []


def test_a_clone_is_cached_and_a_branch_expires(world, server):
    line = f"RUN git clone {server.url} && pip install -r painter/requirements.txt"
    assert "--offline forbids" in said(built(world, line, offline=True))
    built(world, line)
    server.commit("painter", {"requirements.txt": "alpha==1.0"})
    server.requests.clear()
    assert versions(built(world, line))["alpha"] == "2.0"
    assert versions(built(world, line, offline=True, max_age=0))["alpha"] == "2.0"
    assert server.requests == []
    assert versions(built(world, line, max_age=0))["alpha"] == "1.0"


def test_only_static_files_are_transferred_and_the_rest_has_a_limit(world, server, monkeypatch):
    server.commit("painter", {"weights.bin": random.Random(1).randbytes(2 << 20)})
    monkeypatch.setattr(clones, "MAX_BYTES", 1 << 20)
    line = f"RUN git clone {server.url} && pip install -r painter/requirements.txt"
    assert versions(built(world, line))["alpha"] == "2.0"
    server.filters = False
    assert "larger than 1 MB" in said(built(world, line, max_age=0))


def test_a_silent_host_is_given_up_once(world, monkeypatch):
    world.add("small")
    monkeypatch.setattr(clones, "ANSWER_SECONDS", 2)
    with Server(lambda _: Said(wire="hang")) as silent:
        report = built(world, f"RUN pip install git+{silent.origin}/a git+{silent.origin}/b")
        assert len(silent.requests) <= 1
    assert said(report).count("no answer in time") == 2


@pytest.mark.parametrize("form", ["FOLDER", "file://FOLDER", "ext::FOLDER", "git@127.0.0.1:FOLDER"])
def test_only_network_transports_are_used(world, server, form):
    url = form.replace("FOLDER", str(server.folder / "painter"))
    report = built(
        world, f"RUN git clone {url} /a && pip install -r /a/requirements.txt 'git+{url}'"
    )
    assert (versions(report), report.complete) == ({"small": "1.0"}, False)


def test_no_path_in_a_repository_leads_to_a_local_file(world, server):
    own = write({"own/pyproject.toml": PROJECT.replace("painter", "own")}).absolute()
    (server.folder / "painter/link.txt").symlink_to(write({"own.txt": "beta"}).absolute())
    project = PROJECT.replace("alpha==1.0", f"own @ file://{own.parent}")
    server.commit("painter", {"pyproject.toml": project})
    report = built(
        world,
        f"RUN git clone {server.url} && pip install -r painter/link.txt",
        f"RUN pip install git+{server.url}",
    )
    assert versions(report) == {"small": "1.0"}


def test_the_users_logins_and_hooks_are_not_used(world, server, monkeypatch):
    hook = write({"hooks/reference-transaction": f"#!/bin/sh\ntouch {world.folder}/ran"})
    hook.chmod(0o755)
    settings = f"""
        [credential]
        helper = "!f() {{ echo username=me; echo password=hunter2; }}; f"
        [http]
        extraHeader = Authorization: Bearer hunter2
        [core]
        hooksPath = {hook.parent.absolute()}
        """
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(write({"gitconfig": settings}).absolute()))
    with Server(lambda _: Said(401, headers={"WWW-Authenticate": "Basic"})) as asking:
        built(world, f"RUN git clone {asking.origin}/a")
    assert [each.headers.get("authorization") for each in asking.requests] == [None]
    built(world, f"RUN git clone {server.url} && git -C painter checkout {server.first[:8]}")
    assert not Path("ran").exists()


def test_a_mirror_in_gits_settings_is_used(world, server, monkeypatch):
    settings = f'[url "{server.origin}/"]\ninsteadOf = git@forge.invalid:team/'
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(write({"gitconfig": settings}).absolute()))
    line = "RUN git clone git@forge.invalid:team/painter && pip install ./painter"
    assert versions(built(world, line))["alpha"] == "1.0"


def test_a_password_in_the_url_is_neither_shown_nor_stored(world, server):
    url = server.url.replace("://", "://me:hunter2@")
    report = built(world, f"RUN git clone {url} && pip install './painter[gpu]' git+{url}@none")
    assert failures(report)
    assert "hunter2" not in repr(report.findings)
    stored = Path(os.environ["PINGUARD_CACHE_DIR"]).iterdir()
    assert not any(b"hunter2" in each.read_bytes() for each in stored)


@pytest.mark.parametrize("install", ["pip install '.[gpu]'", "uv sync --extra gpu"])
@pytest.mark.parametrize("command", ["init", "fix --yes"])
def test_no_edit_goes_to_the_clone(world, server, install, command, monkeypatch):
    built(world, f"RUN git clone {server.url} && cd painter && {install}")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(world.wheels))
    assert main([*command.split(), "Dockerfile"]) in (0, 1)
    copies = Path(clones._scratch().name).glob("**/pyproject.toml")
    assert {each.read_text().strip()[-30:] for each in copies} == {PROJECT.strip()[-30:]}
    assert not Path("127.0.0.1").exists()


@pytest.mark.parametrize("place", ["Dockerfile", "docker/Dockerfile"])
@pytest.mark.parametrize(
    ("remote", "version"),
    [("git@127.0.0.1:9/Team/painter.git", "1.0"), ("http://127.0.0.1:9/team/painter2", None)],
)
def test_the_working_copy_stands_in_for_its_own_clone(world, server, place, remote, version):
    clone = "git clone http://127.0.0.1:9/team/painter.git"
    write({".git/config": f'[remote "origin"]\n\turl = {remote}\n', "pyproject.toml": PROJECT})
    write({place: f"FROM {SLIM}\nRUN pip install small && {clone} && pip install ./painter"})
    report = world.check(place, image=None, context=Path(place).parent)
    assert (versions(report).get("alpha"), report.complete) == (version, False)
    assert ("the working copy is judged" in said(report)) == bool(version)
    assert "unable to access" not in said(report)


def test_copying_everything_from_a_docker_folder_means_the_project(world, server):
    dockerfile = f"FROM {SLIM}\nCOPY . /app\nRUN pip install -r /app/requirements.txt"
    write({".git/HEAD": "", "requirements.txt": "alpha", "docker/requirements.txt": "small"})
    write({"docker/Dockerfile": dockerfile})
    assert versions(world.check("docker/Dockerfile", image=None)) == {"alpha": "2.0"}


def test_the_search_for_a_fix_does_not_ask_a_failed_host_again(world):
    world.native("viewer", "1.0", "libGL.so.1")
    world.add("small")
    with Server(lambda _: Said(404)) as missing:
        report = built(world, f"RUN git clone {missing.origin}/a && pip install viewer")
    assert [bool(each.fixes) for each in failures(report)] == [True]
    assert len(missing.requests) == 1

"""`pinguard pr` with real git, against the stand-ins."""

import shlex

import pytest

from tests.kit.forges import BRANCH, PINS, TITLE, TOKEN, files_under, git, said_json
from tests.kit.manual import examples
from tests.kit.project import DOCKERFILE, engine_project
from tests.kit.world import CUDA_12, CUDA_13, module


def add_a_commit(clone, forge, *options):
    other = clone.folder / "other"
    git(clone.folder, "clone", f"--branch={BRANCH}", forge.bare, other)
    (other / "Dockerfile").write_text(f"{DOCKERFILE}# A person's work\n")
    git(other, "commit", "--all", *(options or ["--message=More"]))
    git(other, "push", "--force")
    return git(other, "rev-parse", "HEAD")


def test_a_pull_request_is_opened_left_alone_updated_and_closed(clone, forge):
    assert "opened" in clone.pr()
    [pull] = forge.pulls
    assert (pull["title"], pull["head"], pull["base"]) == (TITLE, BRANCH, "main")
    for fact in ("Dockerfile:1", "requirements.txt:2", "core.so", "checked", "    pinguard pin"):
        assert fact in pull["body"]
    assert forge.git("show", f"{BRANCH}:{PINS}").endswith("\nengine!=1.1")
    first = forge.git("rev-parse", BRANCH)

    clone.push({"README": "The base moves on."})
    assert "is up to date" in clone.pr()
    assert (forge.writes, forge.git("rev-parse", BRANCH)) == (["POST"], first)

    clone.rebuild_on(CUDA_12.replace("12.9.0", "12.6.3"))
    assert "updated" in clone.pr()
    assert pull["title"].endswith("the image has 12.6")
    assert forge.git("rev-parse", f"{BRANCH}^") == forge.git("rev-parse", "main")

    clone.rebuild_on(CUDA_13)
    assert "closed" in clone.pr()
    assert (pull["state"], forge.branches(), len(forge.pulls)) == ("closed", ["main"], 1)

    clone.rebuild_on(CUDA_12)
    assert "opened" in clone.pr()


def test_the_commands_of_the_manual_show_and_then_open_a_pull_request(clone, github):
    (commands,) = examples("run-in-ci.md#pull-requests", "sh")
    dry, real = (shlex.split(line, comments=True)[2:] for line in commands.splitlines())
    assert "+engine!=1.1" in clone.pr(*dry)
    assert github.requests == []
    assert "opened" in clone.pr(*real)


def test_a_closed_one_is_not_reopened_until_the_pins_differ(clone, forge):
    forge.add(BRANCH, state="merged")
    forge.add(BRANCH, fork=True)
    clone.pr()
    forge.pulls[-1]["state"] = "closed"
    assert "the same change was closed" in clone.pr()
    clone.native("engine", "1.2", "libcublas.so.13")
    assert "opened" in clone.pr()
    assert forge.writes == ["POST", "POST"]


def test_one_that_another_run_has_just_opened_is_updated(clone, forge):
    forge.fault = lambda asked: asked.method == "POST" and forge.add(BRANCH) and None
    assert "updated" in clone.pr()
    assert [pull["title"] for pull in forge.pulls] == [TITLE]


def test_pins_that_move_no_version_get_no_pull_request(clone, github):
    clone.native("engine", "1.2", "libcublas.so.12")
    assert clone.run("pin", "--check")[0] == 1
    assert "no pull request is needed" in clone.pr()
    assert (github.writes, github.branches()) == ([], ["main"])


def test_a_pin_is_lifted_when_a_newer_release_passes(clone, github):
    clone.native("engine", "1.2", "libcublas.so.13")
    clone.run("pin")
    clone.push()
    clone.native("engine", "1.3", "libcublas.so.12")
    clone.pr()
    assert "engine<1.1" not in github.git("show", f"{BRANCH}:{PINS}")
    assert github.pulls[0]["title"] == "Lift engine<1.1: engine 1.3 loads on this target"


@pytest.mark.parametrize("options", [(), ("--amend", "--no-edit")], ids=["added", "amended"])
def test_a_persons_commit_is_neither_overwritten_nor_deleted(clone, github, options):
    clone.pr()
    theirs = add_a_commit(clone, github, *options)
    assert "is up to date" in clone.pr()
    clone.native("engine", "1.2", "libcublas.so.13")
    assert "has someone's commits" in clone.pr(code=1)
    assert github.writes == ["POST"]
    clone.rebuild_on(CUDA_13)
    assert "closed" in clone.pr()
    assert github.git("rev-parse", BRANCH) == theirs


def test_a_branch_whose_commits_were_merged_is_used_again(clone, github):
    clone.pr()
    github.git("update-ref", "refs/pull/1/head", add_a_commit(clone, github))
    github.pulls[0]["state"] = "merged"
    assert "opened" in clone.pr()


def test_a_push_during_the_run_is_not_overwritten(clone, github):
    clone.pr()
    theirs = add_a_commit(clone, github)
    github.git("branch", "--force", BRANCH, f"{theirs}^")
    clone.rebuild_on(CUDA_13)
    github.fault = lambda asked: (
        asked.method == "PATCH" and github.git("branch", "--force", BRANCH, theirs)
    )
    assert "someone pushed" in clone.pr(code=2)
    assert github.git("rev-parse", BRANCH) == theirs


def test_nothing_is_closed_when_a_wheel_or_a_target_cannot_be_judged(clone, github):
    clone.add("other")
    clone.push({"requirements.txt": "engine\nother\n", "cpu/Dockerfile": DOCKERFILE})
    clone.push({"cpu/requirements.txt": "other\n"})
    clone.pr()
    clone.sdist("engine", "1.2")
    assert "stays open" in clone.pr()
    clone.push({"requirements.txt": "not-in-the-index\n"})
    assert "Dockerfile was not checked" in clone.pr()
    assert "cache alone" in clone.pr("--offline", code=2)
    assert github.writes == ["POST"]


def test_the_clone_stays_as_it_is_and_no_hook_runs(clone, github):
    engine_project(clone.path / "services" / "gpu")
    clone.push()
    clone.git("checkout", "-b", "feature")
    clone.commit({"local.txt": "not pushed"})
    clone.write({"staged.txt": "staged", "local.txt": "changed"})
    clone.git("add", "staged.txt")
    for hook in ("pre-push", "reference-transaction", "post-index-change"):
        clone.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {clone.path}/hooked\nexit 1\n"})
        (clone.path / ".git/hooks" / hook).chmod(0o755)
    clone.git("config", "core.hooksPath", clone.path / ".git/hooks")
    root, before = clone.path, files_under(clone.path)
    clone.enter(root / "services" / "gpu")
    clone.pr()
    branch = "pinguard/services-gpu-dockerfile"
    assert files_under(root) == before
    assert github.git("diff", "--name-only", "main", branch) == f"services/gpu/{PINS}"
    assert github.git("log", "-1", "--format=%an %s", branch) == f"pinguard {TITLE}"
    assert "cd services/gpu && pinguard pin" in github.pulls[0]["body"]


def test_a_linked_work_tree_commits_under_the_users_name(clone, github):
    clone.git("config", "user.name", "Release Job")
    clone.git("worktree", "add", "--detach", clone.folder / "linked")
    clone.enter(clone.folder / "linked")
    clone.pr()
    assert github.git("log", "-1", "--format=%an", BRANCH) == "Release Job"


@pytest.mark.parametrize("name", ["requirements.txt", "Dockerfile", PINS])
def test_an_input_that_differs_from_the_base_is_refused(clone, github, name):
    old = (clone.path / name).read_text() if name != PINS else ""
    clone.write({name: f"{old}# not pushed\n"})
    assert f"differs from the remote's main in {name}" in clone.pr(code=2)
    assert "would propose" in clone.pr("--dry-run")
    assert github.branches() == ["main"]


def test_another_base_has_a_branch_of_its_own(clone, github):
    clone.git("push", "origin", "main:release/1")
    assert "has no branch gone" in clone.pr("--base", "gone", code=2)
    clone.set(GITHUB_REF="refs/heads/release/1")
    clone.pr()
    assert [(p["head"], p["base"]) for p in github.pulls] == [(f"{BRANCH}--release-1", "release/1")]


def test_each_target_has_its_own_branch(clone, github):
    tables = "".join(
        f'[targets.{name}]\nimage = "{image}"\n'
        for name, image in (("a", CUDA_12), ("b", CUDA_13), ("c", CUDA_12))
    )
    clone.push({"pinguard.toml": f'requirements = "requirements.txt"\n{tables}'})
    clone.pr()
    assert [pull["head"] for pull in github.pulls] == ["pinguard/a", "pinguard/c"]
    assert github.git("diff", "--name-only", "main", "pinguard/c") == "constraints/c.txt"
    assert "--target c" in github.pulls[1]["body"]


@pytest.mark.parametrize("broken", ['stage = "absent"', 'inputs = "not-in-the-index"'])
def test_a_target_that_cannot_be_run_keeps_its_pull_request(clone, github, broken):
    config = f'image = "{CUDA_12}"\n[targets.a]\n[targets.b]\n'
    clone.push({"pinguard.toml": config})
    clone.pr()
    clone.add("other")
    clone.push({"pinguard.toml": config + broken, "requirements.txt": "other\n"})
    assert "b was not checked" in clone.pr(code=2)
    states = {pull["head"]: pull["state"] for pull in github.pulls}
    assert states == {"pinguard/a": "closed", "pinguard/b": "open"}


def test_runs_that_name_different_images_do_not_close_each_others_work(clone, github):
    clone.pr("--image", CUDA_12)
    assert "no pull request is needed" in clone.pr("--image", CUDA_13)
    assert github.writes == ["POST"]


def test_a_dry_run_needs_neither_token_nor_remote(clone):
    before = files_under(clone.path)
    said = clone.pr("--dry-run", "--build-arg", "API_KEY=hunter2")
    for fact in (f"+++ b/{PINS}", "\n+engine!=1.1\n", f"\n{TITLE}\n", "--build-arg API_KEY "):
        assert fact in said
    assert "hunter2" not in said
    assert files_under(clone.path) == before
    assert "no remote named origin" in clone.pr(code=2)


def test_what_no_pin_mends_is_shown_and_fails_the_run(clone, github):
    clone.push({"requirements.txt": "engine==1.1\n"})
    assert "FAIL  engine 1.1" in clone.pr(code=1)
    assert not github.writes


def test_names_from_a_wheel_stay_text(clone, forge):
    forged = "lib@all\n/close\n::error::x\n<!-- pinguard 9 \x1b[2J.so.1"
    clone.add("engine", "1.1", {"engine/core.so": module("core", "libcublas.so.13", forged)})
    said = clone.pr("--dry-run") + clone.pr()
    [pull] = forge.pulls
    assert "@" not in pull["title"] + forge.git("log", "-1", "--format=%B", BRANCH)
    assert "\x1b" not in said + pull["body"]
    assert "\n::error" not in said
    assert len(forge.git("show", f"{BRANCH}:{PINS}").splitlines()) == 3
    assert "is up to date" in clone.pr()


def test_a_body_that_is_too_long_is_cut_and_keeps_its_mark(clone, github):
    clone.pr(*(f"--build-arg=A{number}={'x' * 1000}" for number in range(70)))
    assert "left out to fit" in github.pulls[0]["body"]
    assert "is up to date" in clone.pr()


@pytest.mark.parametrize(
    ("status", "headers", "advice"),
    [
        (401, {}, "the token in GITHUB_TOKEN is wrong or has expired"),
        (403, {}, "Allow GitHub Actions to create and approve pull requests"),
        (404, {}, "see that team/app exists"),
        (403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 2**40}, "run it later"),
        (429, {"retry-after": 3600}, "run it later"),
    ],
)
def test_a_refusal_says_what_to_change(clone, github, status, headers, advice):
    github.fault = lambda asked: said_json(status, {"message": f"No, {TOKEN}"}, headers)
    assert advice in clone.pr(code=2)
    assert github.branches() == ["main"]


@pytest.mark.parametrize("status", [403, 429])
def test_a_short_rate_limit_is_waited_for(clone, github, status):
    limits = [said_json(status, {"message": "Slow down"}, {"retry-after": 0})] * 2
    github.fault = lambda asked: asked.method == "POST" and limits and limits.pop()
    assert "opened" in clone.pr()


def test_a_secondary_rate_limit_with_no_header_is_waited_for(clone, github, monkeypatch):
    monkeypatch.setattr("pinguard.forge.session.LONGEST_RETRY_AFTER", 0)
    page = "https://docs.example.org/rest#about-secondary-rate-limits"
    limits = [said_json(403, {"message": "Slow down", "documentation_url": page})]
    github.fault = lambda asked: asked.method == "POST" and limits and limits.pop()
    assert "opened" in clone.pr()


@pytest.mark.parametrize(("status", "cause"), [(422, "No commits"), (409, "lists none")])
def test_a_refused_pull_request_with_no_open_one_is_an_error(clone, github, status, cause):
    refusal = said_json(status, {"message": "No commits"})
    github.fault = lambda asked: asked.method == "POST" and refusal
    assert cause in clone.pr(code=2)


def test_a_push_that_a_hook_refuses_is_not_blamed_on_another_push(clone, github):
    hook = github.bare / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho stale info >&2\nexit 1\n")
    hook.chmod(0o755)
    said = clone.pr(code=2)
    assert "must take forced pushes" in said
    assert "someone pushed" not in said


def test_a_server_of_another_kind_is_named_as_such(clone, forge):
    forge.fault = lambda asked: said_json(200, {"hello": "there"})
    assert "does not answer as Git" in clone.pr(code=2)


def test_a_pull_request_of_a_newer_pinguard_is_left_to_it(clone, github):
    github.add(BRANCH, body="<!-- pinguard 2 anything -->")
    assert "upgrade pinguard" in clone.pr(code=2)


def test_a_partial_clone_that_converts_line_endings_commits_the_repositorys(clone, github):
    clone.push({PINS: "# Ours\nother<2\n"})
    github.git("config", "uploadpack.allowFilter", "true")
    options = ["--filter=blob:none", "--config=core.autocrlf=true"]
    git(clone.folder, "clone", *options, github.bare.as_uri(), "partial")
    clone.push({"README": "The base moves on."})
    clone.enter(clone.folder / "partial")
    before = files_under(clone.path)
    assert b"\r\n" in before[clone.path / PINS]
    clone.pr()
    assert github.git("diff", "--numstat", "main", BRANCH) == f"2\t0\t{PINS}"
    assert files_under(clone.path) == before


def test_a_constraint_file_outside_the_repository_is_refused(clone, github):
    assert "is outside the repository" in clone.pr("-o", "../pins.txt", code=2)
    assert not (clone.folder / "pins.txt").exists()

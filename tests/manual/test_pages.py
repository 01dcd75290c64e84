"""What holds for every page: its links, its shape and its opening example."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kit import fatbins
from tests.kit.manual import CHECKOUT, code_blocks, examples, headings, read, steps
from tests.kit.native import wheel
from tests.kit.project import engine_project, engine_wheels
from tests.kit.world import module

PAGES = sorted({page.name for page in CHECKOUT.glob("docs/*.md")} - {"architecture.md"})
# These open with commands that need the real index, and have tests of their own.
SESSIONS = [
    page
    for page in PAGES
    if page
    not in {"accuracy.md", "speed.md", "check-conda.md", "check-imports.md", "plan-a-fleet.md"}
]
OTHERS = ["architecture.md", "../README.md", "../constraints/README.md", "../tests/cases/README.md"]


@pytest.mark.parametrize("page", PAGES + OTHERS)
def test_every_link_leads_to_a_file_and_a_heading(page):
    here = CHECKOUT / "docs" / page
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        linked = here.parent / path if path else here
        assert linked.exists()
        if anchor:
            assert anchor in [name for name, *_ in headings(linked.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("page", PAGES)
def test_a_page_opens_with_a_command_and_ends_with_its_limits(page):
    assert re.search(r"(?m)^```(console|sh)$", read(page).partition("\n## ")[0])
    assert [name for name, level, _ in headings(read(page)) if level == 2][-1] == "limits"


def test_a_test_reads_every_example():
    tests = "".join(path.read_text(encoding="utf-8") for path in CHECKOUT.glob("tests/**/*.py"))
    calls = re.findall(r'examples\("([^"]+)", "(\w+)"\)', tests)
    calls += [(page, "console") for page in SESSIONS]
    tested = {text for call in calls for text in examples(*call)}
    assert [text for page in PAGES for _, text in code_blocks(page) if text not in tested] == []


@pytest.mark.parametrize("page", SESSIONS)
def test_the_opening_commands_print_what_is_shown(page, world):
    engine_wheels(world.wheels)
    world.native("viewer", "1.0", "libGL.so.1")
    kernels = fatbins.library(nv=fatbins.container("sm_90"))
    world.add("kernels", files={"kernels/libkernels.so": kernels})
    world.add("escape", files={"../outside.so": b""})
    project = engine_project(world.folder / "project")
    core = {"engine/core.so": module("core", "libcublas.so.13")}
    wheel(project / "wheelhouse", "engine-cu12", "1.1", core)
    (project / "scripts").symlink_to(CHECKOUT / "scripts")
    env = {name: value for name, value in os.environ.items() if name != "GITHUB_WORKSPACE"}
    env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(world.wheels), "NO_COLOR": "1"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"

    [session] = examples(page, "console")
    assert steps(session)
    for command, shown in steps(session):
        words = shlex.split(command)
        if words[0] == "cat" and not (project / words[1]).exists():
            (project / words[1]).write_text(f"{shown}\n")  # It shows an input of the next command.
            continue
        done = subprocess.run(words, cwd=project, env=env, capture_output=True, encoding="utf-8")
        assert (done.stdout + done.stderr).rstrip() == shown

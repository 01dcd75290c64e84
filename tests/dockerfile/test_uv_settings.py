"""uv itself tells which of its settings win: each index has another release of one package."""

import os
import re
import subprocess
import sys

import pytest

import pinguard
from tests.kit.files import write
from tests.kit.index import Index
from tests.kit.native import wheel
from tests.kit.world import SLIM, versions

PROJECT = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['a']\n[tool.uv]\n"
BOTH = "index-url = '{two}'\nextra-index-url = ['{one}']\n"
BEST = "index-strategy = 'unsafe-best-match'\n"


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    with Index(wheel(folder, "a", "1")) as one, Index(wheel(folder, "a", "2")) as two:
        yield {"one": one.url, "two": two.url}


@pytest.mark.parametrize(
    ("install", "tell"),
    [("pip install --system a", "pip compile pyproject.toml"), ("sync", "export")],
    ids=["uv pip", "uv sync"],
)
@pytest.mark.parametrize(
    ("tool", "own_file", "options"),
    [
        (BOTH, None, ""),
        (BOTH + BEST, None, ""),
        (BOTH, None, "--index-strategy unsafe-best-match"),
        (BOTH + BEST, None, "--index-strategy first-index"),
        ("index-url = '{one}'", None, "--default-index {two}"),
        ("index-url = '{one}'\npip.index-url = '{two}'", None, ""),
        (BOTH, "index-url = '{two}'", ""),
        ("constraint-dependencies = ['a<2']", BOTH + BEST, ""),
    ],
)
def test_a_step_gets_the_release_that_uv_chooses(urls, install, tell, tool, own_file, options):
    files = {
        "Dockerfile": f"FROM {SLIM}\nWORKDIR /app\nCOPY . .\nRUN uv {install} {options}\n",
        "pyproject.toml": PROJECT + tool,
        **({"uv.toml": own_file} if own_file else {}),
    }
    write({name: text.format(**urls) for name, text in files.items()})
    ours = versions(pinguard.check("Dockerfile").targets[0])
    command = [sys.executable, "-m", "uv", *f"{tell} {options}".format(**urls).split()]
    command += ["--no-cache", "-p", sys.executable]
    env = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    told = subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout
    assert ours == dict(re.findall(r"(?m)^(\w+)==(\d+)", told)) != {}

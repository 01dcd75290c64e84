"""Which index a release comes from, against what the real pip and uv choose."""

import json
import os
import re
import shlex
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pytest

import pinguard
from pinguard import PinguardError
from tests.kit.files import write
from tests.kit.index import Index
from tests.kit.native import wheel
from tests.kit.world import SLIM, versions

LOGIN = {"UV_INDEX_MY_CORP_USERNAME": "ci", "UV_INDEX_MY_CORP_PASSWORD": "s3/cret"}


def days_ago(days):
    return f"{datetime.now(timezone.utc) - timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    first, second = tmp_path_factory.mktemp("a"), tmp_path_factory.mktemp("b")
    with Index() as a, Index() as b, Index(login="ci:s3/cret") as private:
        for index, folder, mark in ((a, first, "from-a"), (b, second, "from-b")):
            index.add(wheel(folder, "same", "1.0", requires=[mark]), wheel(folder, mark, "1.0"))
            index.add(wheel(folder, "x", "1.0"), uploaded=days_ago(100))
        a.add(wheel(first, "x", "2.0"), uploaded=days_ago(1))
        private.add(wheel(first, "x", "3.0"))
        yield {"a": a.url, "b": b.url, "page": b.links_url, "gone": f"{b.origin}/gone.html"} | {
            "private": private.url,
            "month": days_ago(30),
        }


def installer_picks(tool, arguments, env):
    command = [sys.executable, "-m", *tool.split(), "install", "--dry-run", *shlex.split(arguments)]
    if tool == "pip":
        command += ["--quiet", "--no-cache-dir", "--ignore-installed", "--report", "-"]
    else:
        command += ["--no-cache", "--python", sys.executable]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
    if done.returncode:
        return None
    if tool == "pip":
        installed = (each["metadata"] for each in json.loads(done.stdout)["install"])
        return {each["name"]: each["version"] for each in installed}
    return dict(re.findall(r"\+ ([\w-]+)==(\S+)", done.stderr))


def pinguard_picks(tool, arguments, env):
    variables = "".join(f"ENV {name}={value}\n" for name, value in env.items())
    write({"Dockerfile": f"FROM {SLIM}\n{variables}COPY . .\nRUN {tool} install {arguments}\n"})
    try:
        return versions(pinguard.check("Dockerfile").targets[0])
    except PinguardError:
        return None


BOTH = "-i {a} --extra-index-url {b}"


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("pip", f"same {BOTH}", {"same": "1.0", "from-b": "1.0"}),
        ("pip", "same -i {a} -f {page}", {"same": "1.0", "from-a": "1.0"}),
        ("pip", "x -i {a} -f {gone}", {"x": "2.0"}),
        ("pip", "x -i {a} --uploaded-prior-to P7D", {"x": "1.0"}),
        ("uv pip", "x -i {a} -f {gone}", None),
        ("uv pip", f"x {BOTH} --index-strategy unsafe-first-match", {"x": "1.0"}),
        ("uv pip", f"'x>1' {BOTH} --index-strategy unsafe-first-match", {"x": "2.0"}),
        ("uv pip", f"x {BOTH} --index-strategy unsafe-best-match", {"x": "2.0"}),
        (
            "uv pip",
            f"same {BOTH} --index-strategy unsafe-best-match",
            {"same": "1.0", "from-b": "1.0"},
        ),
        ("uv pip", "x -i {a} --exclude-newer '7 days'", {"x": "1.0"}),
        ("uv pip", "x -i {a} --exclude-newer PT12H", {"x": "2.0"}),
        ("uv pip", "x -i {a} --exclude-newer-package X={month}", {"x": "1.0"}),
        (
            "uv pip",
            "x -i {a} --exclude-newer {month} --exclude-newer-package x=false",
            {"x": "2.0"},
        ),
        ("uv pip", "x -i {a} --index my-corp={private}", {"x": "3.0"}),
    ],
)
def test_options_choose_as_in_the_installer(world, urls, tool, arguments, expected):
    given = (tool, arguments.format(**urls), LOGIN)
    assert pinguard_picks(*given) == installer_picks(*given) == expected


@pytest.mark.parametrize(
    ("settings", "version"),
    [
        ('exclude-newer = "P7D"', "1.0"),
        ('exclude-newer = "1 week"\nexclude-newer-package = {{ x = false }}', "2.0"),
        ('exclude-newer-package = {{ x = "{month}" }}', "1.0"),
        ('[[index]]\nname = "my.corp"\nurl = "{private}"', "3.0"),
    ],
)
def test_settings_choose_as_in_uv(world, urls, settings, version):
    write({"uv.toml": settings.format(**urls)})
    given = ("uv pip", f"x -i {urls['a']}", LOGIN)
    assert pinguard_picks(*given) == installer_picks(*given) == {"x": version}

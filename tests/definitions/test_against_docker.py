"""What is read from a file is what the real compose and buildx print for it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from pinguard.definitions.bake import read_bake
from pinguard.definitions.compose import read_compose
from tests.kit.files import write

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(not shutil.which("docker-buildx"), reason="needs compose and buildx"),
]

COMPOSE = {
    "short form": {"compose.yaml": "services: {web: {build: ./web}, db: {image: postgres}}"},
    "variables": {
        ".env": """
CUDA=12.4.1
export OS='ubuntu$22'
BOTH="${CUDA}-x" # why
EMPTY=
SHELL_WINS=no
""",
        "compose.yaml": """
services:
  web:
    platform: linux/arm64
    build:
      dockerfile: docker/${FLAVOUR:-gpu}.Dockerfile
      target: ${EMPTY:-run}
      args:
        A: $CUDA-${OS}
        B: ${UNSET:-${BOTH}}
        C: "$$HOME ${EMPTY-x} ${CUDA:+set}"
        D: ${SHELL_WINS}
        PY: "3.10"
        CUDA:
        NOT_SET:
""",
    },
    "listed args and anchors": {
        ".env": "CUDA=12",
        "compose.yaml": """
x-build: &build {context: ./app, args: [A=1, B=x=y, CUDA, NOT_SET]}
services:
  one: {build: *build}
  two:
    build: {<<: *build, target: dev, platforms: [linux/amd64, linux/arm64]}
""",
    },
    "extends": {
        "shared/base.yml": "services: {base: {build: {context: .., args: {A: '1', B: '1'}}}}",
        "compose.yaml": """
services:
  one:
    extends: {file: shared/base.yml, service: base}
    build: {args: {B: '2'}}
  two: {extends: one, build: {target: last}}
""",
    },
    "override": {
        "compose.yaml": "services: {web: {build: {context: web, args: {A: '1', B: '1'}}}}",
        "compose.override.yaml": """
services:
  web: {build: {target: dev, args: {B: '2'}}, ports: !override ["80:80"]}
  extra: {build: extra}
""",
    },
    "include": {
        "compose.yaml": "include: [gpu/compose.yaml]\nservices: {web: {build: .}}",
        "gpu/compose.yaml": "services: {worker: {build: {context: ., args: {A: $CUDA}}}}",
        "gpu/.env": "CUDA=13",
    },
}
BAKE = {
    "variables and functions": """
variable "CUDA" { default = "12.4.1" }
variable "SHELL_WINS" { default = "no" }
variable "NONE" {}
variable "JOBS" { default = 4 }
SHORT = join("", slice(split(".", CUDA), 0, 2))
function "image" {
  params = [flavour]
  result = "nvidia/cuda:${CUDA}-${flavour}"
}
target "default" {
  context = "app"
  dockerfile = "gpu.Dockerfile"
  target = NONE != "" ? NONE : "run"
  platforms = ["linux/amd64", "linux/arm64"]
  args = {
    BASE = image("devel") // a comment
    "INDEX" = "cu${SHORT}"
    FROM_SHELL = upper(SHELL_WINS)
    JOBS = JOBS + 1
    FLAG = !equal(CUDA, "") && JOBS > 2
    QUOTED = format("\\"%s\\" %d", replace(CUDA, ".", "-"), JOBS)
    UNSET = null
  }
}
""",
    "inherits": """
target "_common" { args = { A = "1", B = "1" } }
target "gpu" {
  dockerfile = "gpu.Dockerfile"
  args = { B = "2" }
}
target "app" {
  inherits = ["_common", "gpu"]
  args = merge({ C = "3" }, { for k, v in { d = "4" } : upper(k) => v })
}
group "default" { targets = ["app", "gpu"] }
""",
    "matrix": """
variable "TORCH" { default = { "2.8.0" = { vision = "0.23.0" }, "2.9.1" = {} } }
variable "ROWS" {
  default = flatten([
    for torch in keys(TORCH) : [
      for cuda in ["12.8", "13.0"] : { torch = torch, cuda = cuda }
      if !contains(["2.8.013.0"], "${torch}${cuda}")
    ]
  ])
}
target "default" {
  name = "t${replace(row.torch, ".", "")}-${replace(row.cuda, ".", "")}-${py}"
  matrix = { row = ROWS, py = ["311", "312"] }
  args = { VISION = lookup(TORCH[row.torch], "vision", ""), FIRST = ROWS[0].cuda }
}
""",
}
BAKE_JSON = {
    "variable": {"CUDA": {"default": "12.4"}},
    "group": {"default": {"targets": ["app"]}},
    "target": {
        "base": {"args": {"A": "1"}, "platforms": ["linux/arm64"]},
        "app": {"inherits": ["base"], "args": {"B": 'cu${replace(CUDA, ".", "")} "x"'}},
    },
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHELL_WINS", "yes")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / ".docker"))


def ours(definitions):
    return {
        d.name: (d.context.resolve(), d.dockerfile.resolve(), d.stage, d.args, d.platforms)
        for d in definitions
    }


def theirs(build, platform=None):
    context = Path(build["context"]).resolve()
    args = {name: value for name, value in build.get("args", {}).items() if value is not None}
    platforms = tuple(build.get("platforms") or filter(None, [platform]))
    return context, context / build["dockerfile"], build.get("target"), args, platforms


def printed(*command):
    return json.loads(subprocess.check_output(command, text=True).replace("$$", "$"))


@pytest.mark.parametrize("files", COMPOSE.values(), ids=COMPOSE)
def test_a_compose_file_means_what_it_means_to_compose(files):
    write(files)
    services = printed("docker-compose", "-p", "test", "config", "--format", "json")["services"]
    built = {n: theirs(s["build"], s.get("platform")) for n, s in services.items() if "build" in s}
    assert ours(read_compose(Path("compose.yaml"))) == built


@pytest.mark.parametrize(
    "files",
    [
        *({"docker-bake.hcl": text} for text in BAKE.values()),
        {"docker-bake.json": json.dumps(BAKE_JSON)},
        {
            "docker-bake.hcl": BAKE["inherits"],
            "docker-bake.override.hcl": 'target "app" { args = { A = "9" } }',
        },
    ],
    ids=[*BAKE, "json", "override"],
)
def test_a_bake_file_means_what_it_means_to_buildx(files):
    write(files)
    targets = printed("docker-buildx", "bake", "--print", "--progress=quiet")["target"]
    assert ours(read_bake(Path(next(iter(files))))) == {n: theirs(t) for n, t in targets.items()}

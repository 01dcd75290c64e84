"""Dockerfiles, requirement files, pyproject.toml, setuptools' files and locks."""

import tempfile
from contextlib import suppress
from pathlib import Path

import tomlkit

from pinguard.inputs.arguments import read_inputs
from pinguard.model.errors import PinguardError
from tests.kit.files import write
from tests.kit.harnesses.harness import Harness

_DOCKERFILES = (
    rb"""# escape=\
ARG BASE=python:3.12-slim
FROM --platform=linux/amd64 ${BASE:-ubuntu} AS build
ENV A="b c" PATH=/venv/bin:$PATH LD_LIBRARY_PATH=${A#b}
WORKDIR /app
COPY <<EOF /app/r.txt
torch==2.8.0
EOF
RUN --mount=type=cache,target=/cache apt-get install -y libgl1 && python -m venv /venv \
 && . /venv/bin/activate; for p in a b; do pip install "$p>=1" -r r.txt || exit 1; done
RUN if [ "$A" = b ]; then uv pip install $(cat r.txt); fi; case $A in b*) cd /;; esac
RUN ["sh", "-c", "echo /opt/lib > /etc/ld.so.conf.d/a.conf && ldconfig"]
FROM nvidia/cuda:12.9.0-runtime-ubuntu24.04
COPY --from=build /venv /venv
""",
    rb"""FROM ubuntu:24.04
COPY . /src
WORKDIR /src
RUN uv python install 3.12 && uv venv -p 3.12 && uv sync --extra gpu --no-dev && uv run a
RUN poetry config virtualenvs.create false && poetry install --with dev && pip install -e .[gpu]
RUN conda create -y -n e python=3.11 cudnn && conda run -n e pip install a && ./setup.sh b
""",
    rb"""FROM python:3.12
ARG V=1.2.3
SHELL ["/bin/bash", "-c"]
ADD --chown=1 *.txt /a/
RUN --mount=type=bind,source=.,target=/b <<EOF
set -eu; f() { local x=${V%.*}; pip install "a==${x/./}" "$@"; }; f -c /b/r.txt
sed -i 's/a/b/; /c/d' /a/r.txt; grep -v d /a/r.txt | cut -d= -f1 | tr a b | xargs pip install
while [[ -f /c && $V != 1* ]]; do mv /c /d; done; ln -s /a /c; cp -r /a /e; rm -rf /e/*
pip config set global.index-url https://index.invalid; pip wheel -w /w a; pip uninstall -y a
export B=`printf %s $((1 + 2))`; (cd /a && env C=1 sudo dnf remove -y mesa) 2>&1 | tee log
EOF
ONBUILD RUN true
USER a
""",
)
_RUNS = b"""\
mkdir -p /a/b && touch /a/b/c && install -D -m 644 r.txt /a/r && find /a -name 'r*' -type f -delete
ls -1 *.txt; dirname /a/b; basename /a/b.c .c; readlink -f .; rmdir /a; chmod +x setup.sh
curl -fsSL -o /t.tgz https://files.invalid/t.tgz && tar -C /usr -xzf /t.tgz; wget -qO- a | sh
git clone https://forge.invalid/a.git /a && cd /a && cmake -B b && make install && unzip b.zip
cat r.txt | sort -u | head -n 1 | tail -1 | awk -F= '{print $1}' | uniq | wc -l; sed -n '1,2p' r.txt
read -r a b < r.txt; unset a; shift; set -- a; eval pip install $1; command -v uv; pushd /; popd
test -n "$A" -a ! -d /a -o 1 -lt 2 || exec pip install a; until false; do break; done; uname -m
python -m ensurepip; python -c 'import a'; python setup.py develop; virtualenv -p python3.11 /v
pip-compile -o o.txt r.txt && pip-sync o.txt; pip download -d /w a; pip install --target /t /w/*.whl
uv pip compile r.txt -o o.txt; uv pip sync o.txt; uv pip uninstall a; uv export -o e.txt; uv add a
conda env create -f environment.yml; conda activate e; mamba remove a; conda config --set a b
pixi run -e a pip install a; conda config --add channels a; conda-lock install; mamba install -c a b
add-apt-repository ppa:a/b; apt purge 'liba*'; dpkg -i a.deb; apk add --virtual .a b; rpm -e a
update-alternatives --install /usr/bin/python python /usr/bin/python3.11 1; pyenv install 3.12
poetry export -o e.txt --without-hashes; poetry run pip install a; poetry add b; pipx install c
"""
_ENVIRONMENT = b"name: e\ndependencies:\n  - python=3.11\n  - pip:\n    - a>=1\n"
_REQUIREMENTS = rb"""--index-url https://${USER}@index.invalid/simple
-f ./wheels --no-binary :all: --pre
torch[opt]>=2.8,!=2.9 ; python_version < "3.13" \
    --hash=sha256:00ff  # a comment
name @ https://files.invalid/name-1.0-py3-none-any.whl#sha256=00
-e git+https://forge.invalid/a.git@main#egg=a
https://files.invalid/other-1.0.tar.gz
.[gpu]
"""
_PYPROJECT = b"""[project]
name = "app"
version = "1"
requires-python = ">=3.10"
dependencies = ["a>=1; sys_platform == 'linux'", '''b''']
optional-dependencies = { gpu = ["c"], all = ["app[gpu]"] }
[dependency-groups]
dev = ["d", { include-group = "test" }]
test = ["e"]
[tool.uv]
constraint-dependencies = ["a!=2"]
exclude-newer = 2025-01-01
workspace.members = ["packages/*"]
sources.a = [{ index = "own", marker = "os_name == 'posix'" }, { path = "." }]
sources.b = { url = "https://files.invalid/b-1-py3-none-any.whl" }
[[tool.uv.index]]
name = "own"
url = "https://index.invalid"
explicit = true
"""
_POETRY = b"""[tool.poetry]
name = "app"
extras.gpu = ["b"]
source = [{ name = "own", url = "https://index.invalid", priority = "explicit" }]
group.dev.dependencies.c = "~1.2 || 2.*"
[tool.poetry.dependencies]
python = "^3.10"
a = [{ version = "^0.1", python = "<3.12", source = "own" }, { git = "https://forge.invalid/a" }]
b = { version = "*", optional = true, extras = ["x"], markers = "os_name == 'posix'" }
"""
_SETUPTOOLS = b"""[project]
name = "app"
dynamic = ["dependencies"]
[tool.setuptools.dynamic]
dependencies = { file = ["r.txt"] }
"""
_SETUP_CFG = b"""[metadata]
name = app
[options]
python_requires = >=3.10
install_requires = file: r.txt
[options.extras_require]
gpu =
    a>=1; os_name == "posix"
"""
_SETUP_PY = b"""from setuptools import setup
BASE = ["a>=1"]
setup(name="app", install_requires=BASE + ["b"], extras_require={"gpu": ("c",)}, version=f())
"""
_LOCKS = (
    b"""version = 1
requires-python = ">=3.10"
[[package]]
name = "app"
version = "1"
source = { editable = "." }
dependencies = [{ name = "a", extra = ["x"], marker = "os_name == 'posix'" }]
optional-dependencies.gpu = [{ name = "a", version = "1" }]
dev-dependencies.dev = [{ name = "a" }]
[[package]]
name = "a"
version = "1"
source = { registry = "https://index.invalid" }
resolution-markers = ["python_full_version >= '3.12'"]
wheels = [{ url = "https://files.invalid/a-1-py3-none-any.whl", hash = "sha256:00", size = 1 }]
""",
    b"""lock-version = "1.0"
created-by = "a"
[[packages]]
name = "a"
version = "1"
marker = "'gpu' in extras or os_name == 'posix'"
wheels = [{ url = "https://files.invalid/a-1-py3-none-any.whl", hashes = { sha256 = "00" } }]
[[packages]]
name = "b"
directory = { path = "." }
""",
    b"""metadata = { content-hash = "0", lock-version = "2.1" }
[[package]]
name = "a"
version = "1"
groups = ["main"]
markers = { main = "os_name == 'posix'" }
files = [{ file = "a-1-py3-none-any.whl", hash = "sha256:00" }]
source = { type = "legacy", url = "https://index.invalid", reference = "own" }
""",
)
_DEFINITIONS = {
    "compose.yaml": b"""x: &b {context: ., args: [A=1, B], platforms: [linux/arm64]}
include: [compose.yaml]
services:
  a: {build: {<<: *b, target: "${T:-0}"}, ports: !reset []}
  b: {extends: {file: compose.yaml, service: a}, build: {args: {A: $$1}}}
""",
    "docker-bake.hcl": b"""variable "V" { default = { a = [1, 2.5], "b" = null } }
function "f" {
  params = [x]
  result = "${upper(x)}-${V.a[0] + 1}"
}
group "default" { targets = [for k, v in V : k if v != null] }
target "a" {
  name = "a${n}"
  matrix = { n = V["a"] }
  inherits = ["b"]
  args = { A = !true ? f("c") : join(",", flatten([[n], keys(V)])) }
}
""",
    "docker-bake.json": b'{"V": 1, "target": {"a": {"args": {"A": "${V}"}, "context": "."}}}',
    "workflows/a.yml": b"""on: {workflow_call: {inputs: {a: {default: b}}}}
jobs:
  a:
    strategy: {matrix: {a: [1, {b: 2}], include: [{c: 3}], exclude: [{a: 1}]}}
    steps:
      - uses: docker/build-push-action@v6
        if: matrix.c == 3 && inputs.a || 'x'
        with: {build-args: "A=${{ matrix.a.b }}", platforms: "linux/amd64,linux/arm64"}
""",
}
_BESIDE = {
    "Dockerfile": b"FROM python:3.12\nARG A\nRUN pip install a$A",
    "pyproject.toml": _PYPROJECT,
    "environment.yml": _ENVIRONMENT,
    "r.txt": b"a\nc\n",
    "setup.sh": b'#!/bin/sh\npip install "$1"\n',
}


def _read(name, data):
    with tempfile.TemporaryDirectory() as folder, suppress(PinguardError):
        write(_BESIDE | {name: data}, folder)
        read_inputs([str(Path(folder, name))])


def _dockerfile_seeds():
    """Short ones run fast, and a change to one more often meets its few commands."""
    start = b"FROM python:3.12\nCOPY . .\nRUN "
    return [*_DOCKERFILES, *(start + line for line in _RUNS.splitlines())]


def _setuptools(data):
    with tempfile.TemporaryDirectory() as folder, suppress(PinguardError):
        write({"setup.cfg" if data.startswith(b"[") else "setup.py": data, "r.txt": "a"}, folder)
        read_inputs([folder])


def _toml(data):
    _read("uv.lock" if b"[[package" in data else "pyproject.toml", data)


def _definitions(data):
    """The first line is the file's name."""
    name, _, text = data.partition(b"\n")
    _read(name.decode() if name in map(str.encode, _DEFINITIONS) else "compose.yaml", text)


HARNESSES = {
    "definitions": Harness(
        _definitions,
        lambda: [b"%s\n%s" % (name.encode(), text) for name, text in _DEFINITIONS.items()],
        "definitions/*.py",
    ),
    "dockerfile": Harness(
        lambda data: _read("Dockerfile", data),
        _dockerfile_seeds,
        "dockerfile/**/*.py",
    ),
    "requirements": Harness(
        lambda data: _read("requirements.txt", data),
        lambda: [_REQUIREMENTS, b"-r requirements.txt\n", b"\xef\xbb\xbf-c r.txt\n-r r.txt\n"],
        "project/requirement*.py project/spec*.py",
    ),
    "pyproject": Harness(
        _toml,
        lambda: [_PYPROJECT, _POETRY, _SETUPTOOLS, *_LOCKS],
        "project/lock/*.py project/pyproject/*.py project/document.py",
        tomlkit,
    ),
    "setuptools": Harness(
        _setuptools, lambda: [_SETUP_CFG, _SETUP_PY], "project/pyproject/setuptools.py"
    ),
}

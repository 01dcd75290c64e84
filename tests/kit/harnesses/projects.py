"""Dockerfiles, requirement files, pyproject.toml and locks."""

import tempfile
from contextlib import suppress
from pathlib import Path

import tomlkit

from pinguard.model.errors import PinguardError
from pinguard.project.inputs import read_inputs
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
_BESIDE = {
    "pyproject.toml": _PYPROJECT,
    "r.txt": b"a\nc\n",
    "setup.sh": b'#!/bin/sh\npip install "$1"\n',
}


def _read(name, data):
    with tempfile.TemporaryDirectory() as folder, suppress(PinguardError):
        write(_BESIDE | {name: data}, folder)
        read_inputs([str(Path(folder, name))])


def _toml(data):
    _read("uv.lock" if b"[[package" in data else "pyproject.toml", data)


HARNESSES = {
    "dockerfile": Harness(
        lambda data: _read("Dockerfile", data),
        lambda: list(_DOCKERFILES),
        "project/dockerfile/**/*.py",
    ),
    "requirements": Harness(
        lambda data: _read("requirements.txt", data),
        lambda: [_REQUIREMENTS, b"-r requirements.txt\n", b"\xef\xbb\xbf-c r.txt\n-r r.txt\n"],
        "project/requirement*.py project/specs.py",
    ),
    "pyproject": Harness(
        _toml,
        lambda: [_PYPROJECT, _POETRY, _SETUPTOOLS, *_LOCKS],
        "project/lock/*.py project/pyproject/*.py project/positions.py project/document.py",
        tomlkit,
    ),
}

"""The files of conda and pixi, and the `info` folder of a conda package."""

import io
import tempfile
from contextlib import suppress
from pathlib import Path

import tomlkit
import yaml

from pinguard.conda.archives import read_info
from pinguard.inputs.arguments import read_inputs
from pinguard.model.build import PythonChoice
from pinguard.model.conda import CondaEnvironment, CondaStep
from pinguard.model.errors import PinguardError
from pinguard.project.conda.condarc import read_settings
from pinguard.project.view import lines_of
from pinguard.targets.catalogue import describe
from pinguard.targets.described.conda import add_conda
from tests.kit.conda import SITE, info_tar
from tests.kit.files import write
from tests.kit.harnesses.harness import Harness, with_tar_checksums

ENVIRONMENT = """name: e
channels: [one, two]
dependencies:
  - python=3.10
  - sel(linux): cudnn
  - sel(win): other
  - pip:
    - a>=1  # why
    - -r r.txt
variables: {LD_LIBRARY_PATH: $CONDA_PREFIX/lib}
"""
EXPLICIT = """# platform: linux-64
@EXPLICIT
https://c.invalid/linux-64/python-3.11.9-0.conda#00ff
https://c.invalid/noarch/six-1.16.0-0.tar.bz2
"""
CONDA_LOCK = """version: 1
metadata:
  content_hash: {linux-64: "00"}
package:
- {name: python, manager: conda, platform: linux-64, category: main,
   url: "https://c.invalid/linux-64/python-3.11.9-0.conda"}
- {name: python, manager: conda, platform: linux-aarch64,
   url: "https://c.invalid/linux-aarch64/python-3.12.1-0.conda"}
- {name: a, manager: pip, platform: linux-64, url: "https://files.invalid/a-1-py3-none-any.whl"}
- {name: b, manager: pip, platform: win-64, url: "https://files.invalid/b-1-py3-none-any.whl"}
- {name: c, manager: pip, platform: linux-64, category: docs, url: "git+https://forge.invalid/c"}
"""
PIXI_LOCK = """version: 7
platforms:
- {name: linux-64}
- {name: arm, subdir: linux-aarch64}
environments:
  default:
    packages:
      linux-64:
      - conda: https://c.invalid/linux-64/python-3.11.9-0.conda
      - pypi: https://files.invalid/a-1-py3-none-any.whl
      - pypi: ./
      arm:
      - conda: https://c.invalid/linux-aarch64/python-3.12.1-0.conda
packages:
- {pypi: "https://files.invalid/a-1-py3-none-any.whl", name: a}
- {pypi: ./, name: app}
"""
PIXI_TOML = """[workspace]
channels = ["two", { channel = "one", priority = 1 }]
[dependencies]
python = "3.12.*"
[target.linux-64.dependencies]
python = "3.11.*"
[target.win-64.pypi-dependencies]
other = "*"
[pypi-dependencies]
a = ">=1"
[feature.gpu]
system-requirements.cuda = "12"
dependencies.cudnn = { version = ">=9, <10", build = "h*", channel = "two" }
pypi-dependencies.b = { version = "*", extras = ["x"], index = "https://index.invalid" }
pypi-options = { find-links = [{ path = "w" }], index-strategy = "unsafe-best-match" }
activation.env.LD_LIBRARY_PATH = "$CONDA_PREFIX/lib"
[feature.lint.dependencies]
ruff = "*"
[environments]
gpu = ["gpu"]
lint = { features = ["lint"], no-default-feature = true }
"""
_PYPROJECT = """[project]
requires-python = ">=3.10"
dependencies = ["a"]
[tool.pixi.workspace]
channels = ["one"]
[tool.pixi.pypi-dependencies]
b = { git = "https://forge.invalid/b", tag = "v1" }
c = { url = "https://files.invalid/c-1-py3-none-any.whl" }
app = { path = ".", editable = true }
"""
_CONDARC = """channel_alias: https://m.invalid
custom_channels: {one: "https://n.invalid"}
mirrored_channels: {two: ["https://p.invalid"]}
"""
_NAMES = {
    b"tool.pixi": "pyproject.toml",
    b"workspace": "pixi.toml",
    b"environments": "pixi.lock",
    b"EXPLICIT": "spec.txt",
    b"_channels": ".condarc",
}


class _Yaml:
    loads, dumps = yaml.safe_load, yaml.safe_dump


def _image():
    return describe("python:3.12", arch=None, python=PythonChoice())


def _read(data):
    name = next((name for mark, name in _NAMES.items() if mark in data), "environment.yml")
    with tempfile.TemporaryDirectory() as folder, suppress(PinguardError):
        write({name: data, "r.txt": "b"}, folder)
        if name == ".condarc":
            read_settings([lines_of(Path(folder, name))], {})
        for build in read_inputs([str(Path(folder, name))]):
            if build.conda:
                add_conda(_image(), build.conda)


def _package(data):
    with suppress(PinguardError):
        package = read_info(io.BytesIO(with_tar_checksums(data)))
        add_conda(_image(), CondaEnvironment((CondaStep(()),), (package,)))


def _package_seeds():
    paths = ("lib/libstdc++.so.6.0.33", f"{SITE}/a-1.dist-info/METADATA", f"{SITE}/a/liba.so")
    return [
        info_tar(
            {"name": "cudnn", "version": "9", "depends": ["cudnn 9"]}, dict.fromkeys(paths, b"")
        )
    ]


def _seeds(*texts):
    return lambda: [text.encode() for text in texts]


HARNESSES = {
    "conda": Harness(
        _read,
        _seeds(ENVIRONMENT, EXPLICIT, CONDA_LOCK, PIXI_LOCK, _CONDARC),
        "project/conda/*.py project/yaml_document.py model/conda.py",
        _Yaml,
    ),
    "pixi": Harness(_read, _seeds(PIXI_TOML, _PYPROJECT), "project/conda/pixi.py", tomlkit),
    "conda-package": Harness(
        _package, _package_seeds, "conda/archives.py targets/described/conda.py"
    ),
}

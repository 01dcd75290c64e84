"""Wheels whose import really loads their library, so that a bad release really fails."""

import os
import sys
from pathlib import Path

import pytest

from tests.kit.index import Index
from tests.kit.native import shared_object, wheel

LOADS = "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'libcore.so'))\n"


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    """engine goes bad at 1.1, and rising is good from 1.2. vision and app bring engine along."""
    folder = tmp_path_factory.mktemp("wheels")
    good, bad = shared_object("libcore.so"), shared_object("libcore.so", needs=("libcublas.so.13",))
    releases = {
        "engine": {"0.9": good, "1.0": good, "1.1": bad},
        "rising": {"0.9": bad, "1.0": good, "1.1": bad, "1.1.1": bad, "1.2": good, "1.3": good},
        "hopeless": {"1.0": bad},
        "viewer": {"1.0": shared_object("libcore.so", needs=("libGL.so.1",))},
        "parser": {"1.0": shared_object("libcore.so", needs=("libpopt.so.0",))},
    }
    with Index(metadata=True) as index:
        for name, libraries in releases.items():
            for version, library in libraries.items():
                files = {f"{name}/__init__.py": LOADS, f"{name}/libcore.so": library}
                needs = ["helper"] if (name, version) == ("engine", "1.0") else []
                index.add(wheel(folder, name, version, files, requires=needs))
        for version in ("0.9", "1.0", "1.1"):
            files = {"vision.py": "import engine\n"}
            index.add(wheel(folder, "vision", version, files, requires=[f"engine=={version}"]))
            index.add(wheel(folder, "other", version, {"other.py": ""}))
        index.add(wheel(folder, "helper", "1.0", {"helper.py": ""}))
        index.add(wheel(folder, "tool", "1.0", {"tool.py": "import engine\n"}, requires=["engine"]))
        index.add(wheel(folder, "legacy", "1.0", {"legacy.py": "import pkg_resources\n"}))
        index.add(wheel(folder, "setuptools", "80.0", {"pkg_resources/__init__.py": ""}))
        index.add(wheel(folder, "urls", "1.0", {"urls.py": "quote = 1\n"}))
        index.add(wheel(folder, "urls", "2.0", {"urls.py": ""}))
        files = {"web.py": "from urls import quote\n"}
        index.add(wheel(folder, "web", "1.0", files, requires=["urls"]))
        index.folder = folder
        yield index


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch, index):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in [name for name in os.environ if name.startswith(("UV_", "VIRTUAL_ENV"))]:
        monkeypatch.delenv(name)
    settings = {
        "PIP_INDEX_URL": index.url,
        "PIP_NO_CACHE_DIR": "1",
        "PIP_TOOLS_CACHE_DIR": tmp_path / "pip-tools",
        "POETRY_CACHE_DIR": tmp_path / "poetry",
        "POETRY_KEYRING_ENABLED": "false",
        "POETRY_VIRTUALENVS_CREATE": "false",
        "UV_CACHE_DIR": tmp_path / "uv",
        "UV_DEFAULT_INDEX": index.url,
        "UV_PYTHON": sys.executable,
        "UV_PYTHON_DOWNLOADS": "never",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))

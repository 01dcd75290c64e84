import os
import socket
from pathlib import Path

import pytest

from tests.kit.world import World


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """One fact cache for all tests on real wheels, across xdist workers too."""
    if kept := os.environ.get("PINGUARD_TEST_CACHE"):
        return kept
    base = tmp_path_factory.getbasetemp()
    return str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared-cache")


@pytest.fixture(autouse=True)
def _isolated(request, monkeypatch, tmp_path_factory, shared_cache):
    """No test sees the user's cache, and only `index` tests see their index settings."""
    real_index = request.node.get_closest_marker("index")
    cache = shared_cache if real_index else str(tmp_path_factory.mktemp("cache"))
    monkeypatch.setenv("PINGUARD_CACHE_DIR", cache)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    for name in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "PIP_CONSTRAINT", "UV_CONSTRAINT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CONDARC", str(Path(__file__).parent / "kit/condarc.yml"))
    # Dockerfiles in the tests clone from there.
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'http.https://github.com.proxy=127.0.0.1:9'")
    if not real_index:
        monkeypatch.delenv("PIP_INDEX_URL", raising=False)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("PINGUARD_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def without_pytorchs_index(monkeypatch):
    """So that a test has the same answer with and without the internet."""
    resolve = socket.getaddrinfo

    def resolve_others(host, *more, **named):
        if host == "download.pytorch.org":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, *more, **named)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_others)
    monkeypatch.setenv("no_proxy", f"download.pytorch.org,{os.environ.get('no_proxy', '')}")


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return World(tmp_path)

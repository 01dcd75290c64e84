import pytest

from tests.kit.forges import Clone, GitHub, GitLab


@pytest.fixture
def clone(tmp_path, monkeypatch, capsys):
    return Clone(tmp_path, monkeypatch, capsys)


@pytest.fixture
def github(clone):
    with GitHub(clone) as server:
        yield server


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, clone):
    with request.param(clone) as server:
        yield server

import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_repository(tmp_path, monkeypatch):
    (tmp_path / "repository").mkdir()
    monkeypatch.chdir(tmp_path / "repository")

import pytest

from pinguard.net.client import Client
from tests.kit.faults import hurry


@pytest.fixture(autouse=True)
def _hurried(_isolated, monkeypatch):
    hurry(monkeypatch)


@pytest.fixture
def client():
    with Client() as client:
        yield client

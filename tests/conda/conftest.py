import pytest

from tests.kit.conda import Channels, libraries


@pytest.fixture
def channels(monkeypatch):
    """Every channel's name leads here. conda-forge has a Python and a pip."""
    with Channels() as served:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", served.origin)
        served.python = served.add("python", "3.12.4", libraries("libpython3.12.so.1.0"))
        served.add("pip", "25.0", {}, "python")
        yield served

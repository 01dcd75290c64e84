import shlex

import pytest

from pinguard.cli.main import main
from pinguard.conda.channels import channel_urls, own_settings
from tests.kit.conda import dist_info
from tests.kit.files import write
from tests.kit.manual import examples, steps


def test_the_opening_example_prints_what_is_shown(channels, world, capsys, monkeypatch):
    pytest.importorskip("rattler", reason="it needs the `conda` extra")
    channels.add("pytorch", "2.4.1", dist_info("torch", "2.4.1"), "python")
    world.add("trainer", requires=["torch"])
    world.native("viewer", "1.0", "libGL.so.1")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(world.wheels))
    [session] = examples("check-conda.md", "console")
    (_, file), (command, shown) = steps(session)
    write({"environment.yml": file})
    assert main(shlex.split(command)[1:]) == 1
    assert capsys.readouterr().out.rstrip() == shown


def test_the_example_of_mirrors_redirects_every_channel(world, monkeypatch):
    write({"condarc": examples("check-conda.md", "yaml")[0]})
    monkeypatch.setenv("CONDARC", "condarc")
    assert [channel_urls(name, own_settings()) for name in ("nvidia", "defaults", "pytorch")] == [
        ["https://mirror.example.org/conda/nvidia"],
        ["https://mirror.example.org/anaconda/main"],
        ["https://other.example.org/conda/pytorch"],
    ]

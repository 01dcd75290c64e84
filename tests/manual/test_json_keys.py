"""The description of the JSON against what the commands print."""

import json
import re

import pytest

from pinguard import Kind
from pinguard.cli.main import main
from tests.kit.manual import read
from tests.kit.project import IMAGE, engine_wheels

MANUAL = read("read-a-report.md#json")
NAMED = set(re.findall(r"`([a-z_-]+)`", MANUAL))


def keys_in_table(heading):
    table = MANUAL.partition(f"| {heading} |")[2].partition("\n\n")[0]
    return set(re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.MULTILINE))))


@pytest.fixture
def printed(world, monkeypatch, capsys):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(engine_wheels(world.wheels)))

    def printed(line):
        main([*line.split(), "--image", IMAGE, "--format", "json"])
        return json.loads(capsys.readouterr().out)

    return printed


def test_the_tables_list_exactly_the_keys_of_a_target_and_of_a_finding(printed):
    (target,) = printed("check engine")["targets"]
    assert target.keys() == keys_in_table("Key of a target")
    assert target["findings"][0].keys() == keys_in_table("Key of a finding")


@pytest.mark.parametrize("line", ["pin engine", "releases engine", "inspect engine", "info"])
def test_every_key_that_a_command_adds_is_named(printed, line):
    document = printed(line)
    (target,) = document["targets"]
    rows = [document, target, target["file"] or {}, *target["packages"], *target["moves"]]
    assert {key for row in rows for key in row} <= NAMED


def test_every_kind_of_finding_is_named():
    assert {kind.value for kind in Kind} <= NAMED

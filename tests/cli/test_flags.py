"""What follows from the one declaration of each option."""

from dataclasses import fields
from pathlib import Path

import pytest

from pinguard.api.options import Options
from pinguard.api.settings import over
from pinguard.cli import bundled
from pinguard.cli.flags import options_from
from pinguard.model.config import NamedTarget
from pinguard.model.flags import CONFIGURABLE, FLAGS, TARGET
from pinguard.project.config.location import load_config
from pinguard.project.config.writing import config_text
from pinguard.project.options import cutoff


def sample(name, word):
    samples = {str: word, Path: Path(word), list: (word,), dict: {word: "1"}}
    return samples[FLAGS[name].kind]


def test_the_typed_fields_are_the_declared_options():
    assert {field.name for field in fields(Options)} == {*FLAGS, "progress"}
    own = {"name", "inputs", "requirement_files", "output"}
    assert {field.name for field in fields(NamedTarget)} == {*CONFIGURABLE, *own}


@pytest.mark.parametrize("name", CONFIGURABLE)
def test_an_option_is_written_read_back_and_used(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = NamedTarget("default", **{name: sample(name, "stored")})
    Path("app").mkdir()
    Path("app/pinguard.toml").write_text(config_text(Path("app"), stored))
    assert load_config(Path("app")).defaults == stored
    assert over(Options(), stored) == Options(**{name: sample(name, "stored")})


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("driver", "given", "given"),
        ("gpus", ["given"], ["given"]),
        ("imports", ["given"], ("stored", "given")),
        ("build_args", ["given=2"], {"stored": "1", "given": "2"}),
    ],
)
def test_a_flag_replaces_its_key_or_adds_to_it(name, given, expected):
    stored = NamedTarget("default", **{name: sample(name, "stored")})
    assert getattr(over(options_from({name: given}), stored), name) == expected


def test_a_root_replaces_a_configured_image():
    assert over(Options(root="here"), NamedTarget("default", image="any")) == Options(root="here")


@pytest.mark.parametrize("command", ["check", "info"])
def test_the_bundle_has_each_target_flag_but_those_for_another_image(command, capsys):
    with pytest.raises(SystemExit):
        bundled.main([command, "--help"])
    words = capsys.readouterr().out.split()
    missing = [name for name, flag in TARGET.items() if flag.names[-1] not in words]
    assert missing == ["image", "snapshot"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2025-08-08", "2025-08-09 00:00:00+00:00"),
        ("2025-08-08t12:00:00z", "2025-08-08 12:00:00+00:00"),
        ("2025-08-08T12:00:00", "2025-08-08 12:00:00+00:00"),
        ("2025-08-08T12:00:00+02:00", "2025-08-08 12:00:00+02:00"),
        ("9999-12-31", "9999-12-31 23:59:59.999999+00:00"),
        ("1 month", "None"),
    ],
)
def test_exclude_newer_takes_a_whole_day_or_a_moment(text, expected):
    assert str(cutoff(text)) == expected

"""The manual names every option of the command line."""

import re

import pytest

from pinguard.cli.main import COMMANDS, main
from tests.kit.manual import CHECKOUT, read


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_named(command, capsys):
    manual = "".join(read(page.name) for page in CHECKOUT.glob("docs/*.md"))
    assert main([command, "--help"]) == 0
    options = set(re.findall(r"--[a-z-]+[a-z]", capsys.readouterr().out))
    assert options <= set(re.findall(r"--[a-z-]+", manual))

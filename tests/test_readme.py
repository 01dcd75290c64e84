"""The README's first screen, and its table of pages."""

import shlex

import pytest

from pinguard.cli.main import main
from tests.kit.manual import CHECKOUT, examples, read


@pytest.mark.index
def test_the_founding_case_prints_what_the_readme_shows(capsys):
    _, _, *arguments = shlex.split(examples("../README.md", "sh")[0].splitlines()[0])
    assert main(["check", *arguments]) == 1
    assert examples("../README.md", "text")[0] in capsys.readouterr().out


def test_the_table_lists_every_page():
    table = read("../README.md#manual")
    assert [page for page in CHECKOUT.glob("docs/*.md") if f"(docs/{page.name})" not in table] == []

"""The README's first screen, and the links and examples of the whole manual."""

import re
import shlex

import pytest

from pinguard.cli.main import main
from tests.kit.manual import CHECKOUT, examples

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


@pytest.mark.index
def test_the_founding_case_prints_what_the_readme_shows(capsys):
    _, _, *arguments = shlex.split(examples("../README.md", "sh")[0].splitlines()[0])
    assert main(["check", *arguments]) == 1
    assert examples("../README.md", "text")[0] in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_every_link_leads_to_a_file(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES[1:], ids=[page.name for page in PAGES[1:]])
def test_a_test_reads_every_kind_of_example(page):
    fences = re.findall(r"^```(.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)[::2]
    tests = "".join(path.read_text(encoding="utf-8") for path in CHECKOUT.glob("tests/**/*.py"))
    unread = {kind for kind in fences if f'examples("{page.name}", "{kind}")' not in tests}
    assert unread == ({"text"} if page.name == "architecture.md" else set())  # A diagram.

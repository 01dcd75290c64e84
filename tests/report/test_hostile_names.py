"""Whatever a wheel, file or soname is called, its name stays text in every format."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from packaging.version import Version

from pinguard.model.elf import Elf, Unread
from pinguard.model.finding import Verdict
from pinguard.model.inspection import InspectedLibrary, Inspection, Link
from pinguard.model.report import ConstraintFile, Move, Pin
from pinguard.model.source import Source
from pinguard.model.target import Provenance, UnknownLibraries
from pinguard.report import facts, github, markdown, pull_request, sarif, text, tree
from pinguard.report import json as as_json
from tests.kit import reports

PIECES = [
    *("@octocat", "@org/team", "#12", "!34", "~label", ":smile:", "www.example.org", "a@b.org"),
    *("[x](https://example.org)", "![x](y)", "<img src=x>", "<!--", "&lt;", "**b**", "_i_", "$x$"),
    *("`", "``", "```", "` @octocat `", "\\", "\\|", "|", "# h", "- i", "1. i", "> q", "(", ").."),
    *("\n", "\r", "\n\n", "\n/close", "/merge", "\x1b[2J", "\x9b", "\x00", "\x7f", "\t", " "),
    *("\u202e", "\u2066", "\u2028", "\x85", "\udc80"),
    *("::error::x", " ::stop-commands::x", "\n::error file=a::x", "%0A::error::x"),
    *("##[error]x", "###[error]x", "##vso[task.complete]", "https://me:hunter2@example.org/"),
]
_random = random.Random(5)
NAMES = [*PIECES, *("".join(_random.choices(PIECES, k=3)) for _ in range(60))]


def pinned(name):
    source = Source(name, 1)
    said = dict.fromkeys(("package", "message", "file", "detail", "hint", "summary", "wheel"), name)
    finding = reports.finding(**said, missing=(name,), chain=(name,), source=source)
    pin = Pin(name, "!=1", name)
    target = replace(
        reports.TARGET,
        name=name,
        notes=(name,),
        provenance=(Provenance(name, name, name),),
        doubts=(UnknownLibraries(name, source),),
        env={"LD_LIBRARY_PATH": name},
    )
    result = reports.report(
        finding,
        target=target,
        packages=(reports.package(name, "unchecked", name, architectures=(name,)),),
        avoided=(finding,),
        optional=(finding,),
        constraints=(pin,),
        moves=(Move(name, Version("1"), Version("2")),),
        file=ConstraintFile(Path(f"{name.replace('hunter2', '')}.txt"), None, "", (pin,), (pin,)),
        warnings=(name,),
        label=name,
    )
    return replace(result, skipped=(finding,))


def inspection(name):
    elf = Elf("x86_64", soname=name, needed=(name,), rpath=(name,), modules=(name,))
    libraries = (
        InspectedLibrary(name, elf, "module", (Link(name, Verdict.FAIL, name, (name,)),)),
        InspectedLibrary(name, Unread(name), "library"),
    )
    return Inspection(reports.TARGET, reports.package(name, "fail", name, wheel=name), libraries)


def body(name):
    return pull_request.body(pinned(name).targets[0], command=f"{name}.", notes=[name])


FORMATS = {
    "text": lambda name: text.verdicts(pinned(name), verbose=True).render(),
    "releases": lambda name: text.releases(pinned(name)).render(),
    "info": lambda name: facts.facts(pinned(name)).render(),
    "inspect": lambda name: tree.tree(inspection(name)).render(),
    "json": lambda name: as_json.verdicts(pinned(name)),
    "info json": lambda name: as_json.facts(pinned(name)),
    "inspect json": lambda name: as_json.tree(inspection(name)),
    "sarif": lambda name: sarif.sarif(pinned(name)),
    "github": lambda name: github.annotations(pinned(name)),
    "markdown": lambda name: markdown.markdown(pinned(name), verbose=True),
    "title": lambda name: pull_request.title(pinned(name).targets[0]),
    "body": body,
}


def runner_commands(output):
    """As the runner of GitHub Actions finds them."""
    return [line.split()[0] for line in output.split("\n") if line.lstrip().startswith("::")]


@pytest.mark.parametrize("form", FORMATS)
def test_a_name_adds_no_line_no_control_character_and_no_runner_command(form):
    usual = FORMATS[form]("plain")
    for name in NAMES:
        output = FORMATS[form](name)
        assert output.replace("\n", "").isprintable(), name
        assert output.count("\n") <= usual.count("\n"), name
        assert runner_commands(output) == runner_commands(usual), name
        assert not re.search(r"##(vso)?\[", output), name
        assert "hunter2" not in output, name


def test_json_keeps_the_name_itself():
    for name in NAMES:
        (target,) = json.loads(FORMATS["json"](name))["targets"]
        assert target["findings"][0]["missing"] == [name] or "://" in name


def test_a_name_adds_no_property_to_an_annotation():
    for name in NAMES:
        properties = FORMATS["github"](name).removeprefix("::error ").partition("::")[0]
        assert [each.partition("=")[0] for each in properties.split(",")] == [
            "file",
            "line",
            "title",
        ]


def parsed(source):
    """The structure of a document, and its text outside code."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    structure = [token.type for token in tokens if token.type not in ("text", "code_inline")]
    return structure, " ".join(token.content for token in tokens if token.type == "text")


@pytest.mark.parametrize("form", ["markdown", "body"])
def test_a_name_makes_no_markup_mention_link_or_quick_action(form):
    usual, _ = parsed(FORMATS[form]("plain"))
    for name in filter(str.strip, NAMES):
        source = FORMATS[form](name)
        structure, outside_code = parsed(source)
        assert structure == usual, name
        assert not re.search(r"[@#!~$&<*/`\\]|www\.|:\w+:", outside_code), name
        assert not re.search(r"(?m)^/", source), name


def test_a_name_makes_no_mention_in_a_title():
    for name in NAMES:
        assert not re.search(r"[@#`\[]|![0-9]|<\w|://", FORMATS["title"](name)), name

"""The pages under docs/ and their examples, for the tests that run them."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def headings(text):
    """The anchor, level and offset of each heading."""
    prose = _FENCE.sub(lambda block: " " * len(block[0]), text)
    return [
        (re.sub(r"[^\w -]", "", each[2].lower()).replace(" ", "-"), len(each[1]), each.start())
        for each in re.finditer(r"^(#+) (.*)", prose, re.MULTILINE)
    ]


def read(link):
    """The text of `page.md`, or of its section `page.md#anchor`."""
    page, _, anchor = link.partition("#")
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    if not anchor:
        return text
    found = headings(text)
    [(level, start)] = [(level, start) for name, level, start in found if name == anchor]
    end = next((at for _, depth, at in found if at > start and depth <= level), None)
    return text[start:end]


def code_blocks(link):
    """The language and text of each."""
    return _FENCE.findall(read(link))


def examples(link, language):
    return [text for kind, text in code_blocks(link) if kind == language]


def steps(session):
    """Each command of a console example, with the output that is shown for it."""
    parts = [step.partition("\n") for step in re.split(r"(?m)^\$ ", session)[1:]]
    return [(command, output.rstrip()) for command, _, output in parts]

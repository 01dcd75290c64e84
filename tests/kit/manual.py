"""The examples of the pages under docs/, for the tests that run them."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def examples(page, language):
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)

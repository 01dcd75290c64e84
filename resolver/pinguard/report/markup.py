"""Put any text into Markdown so that it stays text.

A backslash does not stop a forge from turning `@name`, `#1` or a URL into a mention or a link;
only a code span does. So every word that is not plainly a word or a number goes into one.
"""

import re

from pinguard.report.page import inert

_COMMAND = r"(?:apt-get install|dnf install|apk add)(?: [\w+-]+(?:\.[\w+-]+)*)+"
_TOKEN = re.compile(
    rf"(?<!\S)(?:`(?P<quoted>[^`]+)`|(?P<command>{_COMMAND}))(?P<stop>[.,:;]?)(?!\S)|\S+"
)
# An underscore between two letters or digits is no emphasis.
_PLAIN_WORD = re.compile(r"[A-Za-z0-9]+(?:[-'_][A-Za-z0-9]+|\.(?:post|dev)?[0-9]+)*|[→·]")
_OPENERS = "("
_CLOSERS = ".,:;)"


def code(text: str) -> str:
    text = inert(text).strip() or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def prose(text: str) -> str:
    return _TOKEN.sub(_word, inert(text).strip())


def cell(text: str) -> str:
    """In a table a bar ends the cell, even inside a code span."""
    return prose(text.replace("|", "\\x7c"))


def _word(token: re.Match[str]) -> str:
    if whole := token["quoted"] or token["command"]:
        return code(whole) + token["stop"]
    word = token[0]
    start = len(word) - len(word.lstrip(_OPENERS))
    core = word[start:].rstrip(_CLOSERS)
    if not core:
        return code(word)
    starts_a_list = token.start() == 0 and core.isdigit() and word != core
    if _PLAIN_WORD.fullmatch(core) and not starts_a_list:
        return word
    return word[:start] + code(core) + word[start + len(core) :]

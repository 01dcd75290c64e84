"""A simple command: its redirections, its assignments and its words."""

import glob
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from pinguard.dockerfile.shell.call import NOTHING, QUIET, CommandResult, Shell
from pinguard.dockerfile.shell.expansion import ITEM_BREAK
from pinguard.dockerfile.shell.syntax import DECLARATIONS, Assignment, Redirect, Simple
from pinguard.dockerfile.shell.words import Literal
from pinguard.dockerfile.text import Text
from pinguard.dockerfile.tree import Written

_ESCAPES: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(("=", "==", "!="), glob.escape),
    "=~": re.escape,
}


def redirected(
    shell: Shell, redirects: Sequence[Redirect], action: Callable[[], CommandResult]
) -> CommandResult:
    if not redirects:
        return action()
    call, before = shell.call([Text()]), shell.stdin
    for redirect in redirects:
        if redirect.operator == "<":
            shell.stdin = call.open(shell.value(redirect.word))
        elif redirect.operator.startswith("<<"):
            shell.stdin = Written(shell.text(redirect.word))
    try:
        result = action()
    finally:
        shell.stdin = before
    for redirect in redirects:
        if ">" in redirect.operator and redirect.descriptor in ("", "1"):
            if redirect.operator != ">&":
                write = call.append if redirect.operator.endswith(">>") else call.write
                write(call.path(shell.value(redirect.word)), result.output)
            result = replace(result, output=NOTHING)
    return result


def run_simple(shell: Shell, node: Simple) -> CommandResult:
    first = node.words[0][0] if node.words and node.words[0] else None
    name = first.text.value if isinstance(first, Literal) else ""
    words = _test_words(shell, node) if name == "[[" else shell.fields(*node.words)
    assigned = {}
    for assignment in node.assignments:
        assigned[assignment.name] = _assigned(shell, assignment)
        if not words or name in DECLARATIONS:
            shell.variables |= assigned
    if name == "export":
        shell.exported.update(assigned)
    return shell.dispatch(shell.call(words, assigned)) if words else QUIET


def _test_words(shell: Shell, node: Simple) -> list[Text]:
    """Inside `[[ ]]` nothing is split, and what follows `==` or `=~` is a pattern."""
    words: list[Text] = []
    for word in node.words:
        escape = _ESCAPES.get(words[-1].value) if words else None
        text = Text.at(shell.pattern(word, escape), node.source) if escape else shell.text(word)
        words.append(text)
    return words


def _assigned(shell: Shell, assignment: Assignment) -> str:
    old = shell.variables.get(assignment.name, "") if assignment.appends else ""
    if not assignment.array:
        return old + shell.value(assignment.words[0])
    items = [item.value for item in shell.fields(*assignment.words)]
    return ITEM_BREAK.join(filter(None, (old, *items)))

"""Parse a Python file without its function bodies, which are most of it and do not run."""

import ast
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress

# Each repetition below stops where it cannot go on and never fails, so nothing backtracks.
_STRING = (
    r'"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*(?:""")?'
    r"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*(?:''')?"
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
    r"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?"
)
_TEXT = rf"""[^'"#\\\n]+|{_STRING}|#[^\n]*|\\.?"""
_DEF = r"(?:async[ \t]+)?def[ \t]+"
_UP_TO_A_FUNCTION = re.compile(rf"(?:{_TEXT}|\n(?![ \t]*{_DEF}\w))*", re.DOTALL)
_FUNCTION = re.compile(
    rf"\n(?P<indent>[ \t]*){_DEF}(?P<name>\w+)"
    rf"(?:{_TEXT}|\n(?=(?P=indent)[ \t]|[ \t]*[\n#)\]}}]))*",
    re.DOTALL,
)
_PUNCTUATION = re.compile(rf"[(\[{{]|[)\]}}]|:|{_STRING}|#[^\n]*", re.DOTALL)
_GENERIC = re.compile(r"^[ \t]*(?:class|def|async def|type)[ \t]+\w+(?=\[)", re.MULTILINE)
_NEWER_STATEMENTS = (
    (re.compile(r"^([ \t]*)type[ \t]+(\w+)[ \t]*=", re.MULTILINE), r"\1\2 = lambda:"),
    (re.compile(r"^([ \t]*except )([\w.]+(?:, *[\w.]+)+):", re.MULTILINE), r"\1(\2):"),
    (re.compile(r"^([ \t]*)lazy[ \t]+(?=import|from)", re.MULTILINE), r"\1if lazy: "),
)
_PARSING = threading.Lock()
"""Neither `catch_warnings` nor, in some releases, the parser's count of depth is thread-safe."""


def parse_outline(text: str) -> ast.Module:
    """Lines keep their numbers. A module's `__getattr__` keeps its body. Raises `SyntaxError`."""
    outline = "".join(_without_bodies("\n" + text))[1:]
    with suppress(SyntaxError):
        return _parse(outline)
    with suppress(SyntaxError):
        return _parse(_in_older_syntax(outline))
    # A line inside brackets may be indented less than its function.
    return _parse(_in_older_syntax(text))


def _parse(text: str) -> ast.Module:
    with _PARSING, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def _without_bodies(text: str) -> Iterator[str]:
    position = 0
    while before := _UP_TO_A_FUNCTION.match(text, position):
        yield before[0]
        function = _FUNCTION.match(text, before.end())
        if function is None:
            return
        start, position = function.span()
        if function["name"] == "__getattr__":
            yield function[0]
            continue
        end = _end_of(text, function.end("name"), position, ":")
        if text.find(".", start, end) < 0:  # Its signature uses no attribute of a module.
            yield f"\n{function['indent']}def {function['name']}():"
            end = start + 1
        else:
            yield text[start:end]
        yield "pass" + "\n" * text.count("\n", end, position)


def _end_of(text: str, start: int, limit: int, marks: str) -> int:
    """Just after the first of `marks` that leaves no bracket open."""
    depth = 0
    for token in _PUNCTUATION.finditer(text, start, limit):
        mark = text[token.start()]
        depth += (mark in "([{") - (mark in ")]}")
        if depth == 0 and mark in marks:
            return token.end()
    return limit


def _in_older_syntax(text: str) -> str:
    """The target's Python may be newer than the one that runs pinguard."""
    parts, position = [], 0
    for generic in _GENERIC.finditer(text):
        if generic.start() >= position:
            end = _end_of(text, generic.end(), len(text), "]")
            parts += [text[position : generic.end()], "\\\n" * text.count("\n", generic.end(), end)]
            position = end
    text = "".join([*parts, text[position:]])
    for pattern, replacement in _NEWER_STATEMENTS:
        text = pattern.sub(replacement, text)
    return text

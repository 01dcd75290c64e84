"""For which releases of CPython on Linux a condition is certainly true, or certainly false."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from pinguard.model.module import EVERY_MINOR, MINORS

_KNOWN: dict[str, object] = {
    "typing.TYPE_CHECKING": False,
    "typing_extensions.TYPE_CHECKING": False,
    "sys.platform": "linux",
    "sys.implementation.name": "cpython",
    "os.name": "posix",
    "platform.system()": "Linux",
    "platform.python_implementation()": "CPython",
}
_MUTABLE = (ast.List, ast.Set)
_VERSION = "sys.version_info"
_OPERATORS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}

Resolve = Callable[[ast.expr], str | None]
"""The dotted name of what was imported."""


def decide(test: ast.expr, resolve: Resolve, constants: Mapping[str, ast.expr]) -> tuple[int, int]:
    """The minor releases on which it is true, and those on which it is false, as bits."""
    match test:
        # A list or a set may be filled later.
        case ast.Name(name) if name in constants and not isinstance(constants[name], _MUTABLE):
            others = {key: value for key, value in constants.items() if key != name}
            return decide(constants[name], resolve, others)
        case ast.UnaryOp(ast.Not(), operand):
            true, false = decide(operand, resolve, constants)
            return false, true
        case ast.BoolOp(kind, values):
            stops = int(isinstance(kind, ast.And))
            every, some = EVERY_MINOR, 0
            for outcome in (decide(value, resolve, constants) for value in values):
                every &= outcome[1 - stops]
                some |= outcome[stops]
            return (every, some) if stops else (some, every)
    masks = [0, 0]
    try:
        if not any(resolve(n) == _VERSION for n in ast.walk(test) if isinstance(n, ast.expr)):
            return (EVERY_MINOR, 0) if _value(test, resolve, ()) else (0, EVERY_MINOR)
        triples = (n.elts for n in ast.walk(test) if isinstance(n, ast.Tuple) and n.elts[2:])
        patches = {0, 99, *(_value(triple[2], resolve, ()) for triple in triples)}
        for minor in MINORS:
            found = {bool(_value(test, resolve, (3, minor, n, "final", 0))) for n in patches}
            if len(found) == 1:
                masks[not found.pop()] |= 1 << minor
    except (LookupError, TypeError, ValueError):
        return 0, 0
    return masks[0], masks[1]


def _value(node: ast.expr, resolve: Resolve, version: tuple[object, ...]) -> Any:
    """Raises `LookupError` for what only running could tell."""

    def value(inner: ast.expr) -> Any:
        return _value(inner, resolve, version)

    match node:
        case ast.Constant(constant):
            return constant
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return tuple(map(value, items))
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return False
        case ast.Compare(left, kinds, others):
            sides = list(map(value, [left, *others]))
            return all(_OPERATORS[type(k)](*sides[i : i + 2]) for i, k in enumerate(kinds))
        case ast.Subscript(whole, ast.Slice(None | ast.Constant(0), ast.Constant(int(end)), None)):
            return value(whole)[:end]
        case ast.Subscript(whole, ast.Constant(0 | 1 as index)):
            return value(whole)[index]
        case ast.Attribute(whole, "major" | "minor" as part) if resolve(whole) == _VERSION:
            return version[part == "minor"]
        case ast.Call(ast.Attribute(text, "startswith"), [prefix], []):
            return str.startswith(value(text), value(prefix))
        case ast.Call(function, [], []):
            return _KNOWN[f"{resolve(function)}()"]
    name = resolve(node)
    return version if name == _VERSION else _KNOWN[name or ""]

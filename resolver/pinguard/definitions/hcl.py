"""Evaluate the HCL of a bake file, which python-hcl2 only parses."""

import json
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from lark import Token, Tree

from pinguard.model.errors import LimitError
from pinguard.model.source import Source

MAX_WORK = 500_000
"""Expressions, and the items and characters of their values."""
MAX_TEXT = 5_000

Node = Tree[Token]
Names = Mapping[str, Any]


class NotEvaluatedError(Exception):
    pass


def parts(node: Node) -> list[Node]:
    trees = (each for each in node.children if isinstance(each, Tree))
    return [each for each in trees if each.data != "new_line_or_comment"]


def spelled(node: Node) -> str:
    return "".join(node.scan_values(lambda each: isinstance(each, Token)))


def as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | float):
        raise NotEvaluatedError
    return value if isinstance(value, str) else json.dumps(value)


def _flattened(value: Any) -> Iterator[Any]:
    for item in value:
        yield from _flattened(item) if isinstance(item, list) else [item]


def _size(value: object) -> int:
    items = value.values() if isinstance(value, dict) else value
    if isinstance(value, dict | list):
        return 1 + sum(map(_size, items))  # type: ignore[call-overload]
    return 1 + len(value) // 20 if isinstance(value, str) else 1


_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "&&": operator.and_,
    "||": operator.or_,
    "<": lambda a, b: float(a) < float(b),
    ">": lambda a, b: float(a) > float(b),
    "<=": lambda a, b: float(a) <= float(b),
    ">=": lambda a, b: float(a) >= float(b),
    "+": lambda a, b: float(a) + float(b),
    "-": lambda a, b: float(a) - float(b),
}
# The part of bake's standard library from which names, arguments and matrices are built.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "and": operator.and_,
    "coalesce": lambda *values: next(each for each in values if each is not None),
    "compact": lambda items: [each for each in items if each],
    "concat": lambda *lists: [item for each in lists for item in each],
    "contains": operator.contains,
    "element": lambda items, index: items[int(index) % len(items)],
    "equal": operator.eq,
    "flatten": lambda items: list(_flattened(items)),
    "format": lambda text, *values: (
        re.sub("%[vd]", "%s", re.sub(r"%\W*\d", "%!", text)) % tuple(map(as_text, values))
    ),
    "join": lambda separator, items: separator.join(map(as_text, items)),
    "keys": sorted,
    "length": len,
    "lookup": dict.get,
    "lower": str.lower,
    "merge": lambda *maps: {key: value for each in maps for key, value in each.items()},
    "not": operator.not_,
    "notequal": operator.ne,
    "or": operator.or_,
    "replace": lambda text, old, new: as_text(text).replace(old, new),
    "slice": lambda items, start, end: items[int(start) : int(end)],
    "split": lambda separator, text: text.split(separator),
    "trimprefix": str.removeprefix,
    "trimspace": str.strip,
    "trimsuffix": str.removesuffix,
    "upper": str.upper,
}


class Evaluator:
    def __init__(self, source: Source) -> None:
        self.variables: dict[str, Node] = {}
        self.functions: dict[str, Mapping[str, Node]] = {}
        self.values: dict[str, Any] = {}
        self._source = source
        self._work = 0

    def evaluate(self, node: Node, names: Names) -> Any:
        """`names` are those of a matrix, a `for` or a function's parameters."""
        try:
            value = self._value(node, names)
        except (
            ArithmeticError,
            AttributeError,
            LookupError,
            RecursionError,
            StopIteration,
            TypeError,
            ValueError,
        ):
            raise NotEvaluatedError from None
        self._work += 1 if node.data == "expr_term" else _size(value)
        if self._work > MAX_WORK or (isinstance(value, str) and len(value) > MAX_TEXT):
            raise LimitError("its expressions take too much work to evaluate", source=self._source)
        return value

    def _value(self, node: Node, names: Names) -> Any:
        children = parts(node)

        def child(index: int) -> Any:
            return self.evaluate(children[index], names)

        match node.data:
            case "expr_term" | "interpolation" | "braces_index":
                return child(0)
            case "int_lit" | "float_lit" | "literal_value":
                return json.loads(spelled(node))
            case "short_index":
                return int(spelled(node)[1:])
            case "get_attr":
                return spelled(children[0])
            case "identifier":
                return self._named(spelled(node), names)
            case "string_part":
                return child(0) if children else json.loads(f'"{spelled(node)}"', strict=False)
            case "string":
                pieces = [self.evaluate(each, names) for each in children]
                return pieces[0] if len(pieces) == 1 else "".join(map(as_text, pieces))
            case "tuple" | "arguments":
                return [self.evaluate(each, names) for each in children]
            case "object":
                entries = self.entries(node, names)
                return {key: self.evaluate(value, names) for key, value in entries.items()}
        return self._computed(node, names)

    def _computed(self, node: Node, names: Names) -> Any:
        children = parts(node)

        def child(index: int) -> Any:
            return self.evaluate(children[index], names)

        match node.data:
            case "index_expr_term" | "get_attr_expr_term":
                return child(0)[child(1)]
            case "conditional":
                return child(1) if child(0) in (True, "true", "1") else child(2)
            case "unary_op":
                return -child(0) if spelled(node)[0] == "-" else not child(0)
            case "binary_op":
                sign, right = parts(children[1])
                return _OPERATORS[spelled(sign)](child(0), self.evaluate(right, names))
            case "function_call":
                return self._called(spelled(children[0]), child(1) if children[1:] else [])
            case "for_tuple_expr":
                return [self.evaluate(children[1], each) for each in self._loop(children, names)]
            case "for_object_expr":
                pairs = (
                    [self.evaluate(c, each) for c in children[1:3]]
                    for each in self._loop(children, names)
                )
                return {as_text(key): value for key, value in pairs}
        raise NotEvaluatedError

    def entries(self, node: Node, names: Names) -> dict[str, Node]:
        """Of an object, with the values not yet evaluated. A bare word as a key is no variable."""
        found = {}
        for key, value in map(parts, parts(node)):
            word = spelled(key)
            is_word = re.fullmatch(r"[\w-]+", word)
            found[word if is_word else as_text(self.evaluate(parts(key)[0], names))] = value
        return found

    def _named(self, name: str, names: Names) -> Any:
        if name not in names and name not in self.values:
            self.values[name] = self.evaluate(self.variables[name], {})
        return names[name] if name in names else self.values[name]

    def _called(self, name: str, arguments: list[Any]) -> Any:
        if name not in self.functions:
            return _FUNCTIONS[name](*arguments)
        function = self.functions[name]
        parameters = re.findall(r"[\w-]+", spelled(function["params"]))
        return self.evaluate(function["result"], dict(zip(parameters, arguments, strict=True)))

    def _loop(self, children: list[Node], names: Names) -> Iterator[Names]:
        *variables, over = parts(children[0])
        items = self.evaluate(over, names)
        for pair in sorted(items.items()) if isinstance(items, dict) else enumerate(items):
            inner = {**names, **dict(zip(map(spelled, variables[::-1]), pair[::-1], strict=False))}
            if children[-1].data != "for_cond" or self.evaluate(parts(children[-1])[0], inner):
                yield inner

"""The targets of a `docker buildx bake` file, in HCL or JSON."""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import hcl2
from lark import UnexpectedInput

from pinguard.definitions.definition import MAX_BUILDS, Definition, Read, environment
from pinguard.definitions.hcl import (
    Evaluator,
    Names,
    Node,
    NotEvaluatedError,
    as_text,
    parts,
    spelled,
)
from pinguard.dockerfile.text import unknown
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.project.git_root import git_root
from pinguard.project.text import read_text, source_of

MAX_CHARACTERS = 1 << 18
_BLOCKS = ("function", "group", "target", "variable")


@dataclass(frozen=True)
class _Block:
    kind: str
    name: str
    attributes: dict[str, Node]
    source: Source


def read_bake(path: Path) -> Iterator[Read]:
    """With its override file, as bake reads it."""
    overrides = (path.with_name(f"{path.stem}.override{each}") for each in (".json", ".hcl"))
    blocks = [b for each in (path, *filter(os.path.isfile, overrides)) for b in _blocks(each)]
    yield from _Bake(path, blocks).definitions()


def _blocks(path: Path) -> Iterator[_Block]:
    text, is_json = read_text(path), path.suffix.lower() == ".json"
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"is larger than {MAX_CHARACTERS >> 10} kB", source=source_of(path))
    try:
        tree = hcl2.parses_to_tree((_from_json(json.loads(text)) if is_json else text) + "\n")
    except json.JSONDecodeError as error:
        raise PinguardError(
            f"is not JSON: {error.msg}", source=source_of(path, error.lineno)
        ) from None
    except (UnexpectedInput, AttributeError, RecursionError) as error:
        line = None if is_json else max(getattr(error, "line", 1), 1)
        raise PinguardError("is not a valid bake file", source=source_of(path, line)) from None
    for node in parts(parts(tree)[0]):
        source = source_of(path, None if is_json else node.meta.line)
        first, *labels, last = parts(node)
        if node.data == "attribute":
            yield _Block("attribute", spelled(first), {"default": last}, source)
        elif labels:
            pairs = (parts(each) for each in parts(last) if each.data == "attribute")
            attributes = {spelled(name): value for name, value in pairs}
            yield _Block(spelled(first), spelled(labels[0]).strip('"'), attributes, source)


def _from_json(document: Any) -> str:
    """The same in HCL's own syntax, so that one evaluator serves both."""

    def body(fields: Any) -> str:
        return "".join(f"{key} = {_expression(value)}\n" for key, value in fields.items())

    blocks = ((kind, *each) for kind in _BLOCKS for each in document.get(kind, {}).items())
    text = "".join(f"{kind} {json.dumps(name)} {{\n{body(each)}}}\n" for kind, name, each in blocks)
    return text + body({k: v for k, v in document.items() if k.isidentifier() and k not in _BLOCKS})


def _expression(value: object) -> str:
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{json.dumps(k)} = {_expression(v)}" for k, v in value.items()) + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_expression, value))}]"
    # Quotes inside `${...}` belong to the expression.
    return re.sub(r"\$\{[^{}]*\}", lambda found: found[0].replace('\\"', '"'), json.dumps(value))


class _Bake:
    def __init__(self, path: Path, blocks: list[_Block]) -> None:
        self._path = path
        self._blocks = blocks
        self._evaluator = evaluator = Evaluator(source_of(path))
        self._targets: dict[str, list[tuple[_Block, Names]]] = {}
        self._settings: dict[str, dict[str, Any]] = {}
        given = environment()
        for block in blocks:
            if block.kind == "function":
                evaluator.functions[block.name] = block.attributes
            elif block.kind == "variable" and block.name in given:
                evaluator.values[block.name] = given[block.name]
            elif block.kind in ("variable", "attribute") and "default" in block.attributes:
                evaluator.variables[block.name] = block.attributes["default"]
                evaluator.values.pop(block.name, None)
            elif block.kind == "variable":
                evaluator.values[block.name] = ""

    def definitions(self) -> Iterator[Read]:
        for block in (each for each in self._blocks if each.kind == "target"):
            try:
                for name, row in self._expanded(block):
                    self._targets.setdefault(name, []).append((block, row))
            except NotEvaluatedError:
                problem = f"{block.name}: its matrix or name cannot be evaluated"
                yield PinguardError(problem, source=block.source)
        groups = [each for each in self._blocks if each.kind == "group"]
        grouped = {name for each in groups for name in self._list(each, {}, "targets")}
        targets = [each for blocks in self._targets.values() for each in blocks]
        parents = {name for each in targets for name in self._list(*each, "inherits")}
        for name, blocks in self._targets.items():
            is_template = name in parents or name.startswith("_") or not blocks[-1][0].attributes
            if name in (*grouped, "default") or not is_template:
                yield self._definition(name, self._merged(name), blocks[0][0].source)

    def _expanded(self, block: _Block) -> Iterator[tuple[str, Names]]:
        if "matrix" not in block.attributes:
            yield block.name, {}
            return
        axes = self._evaluator.evaluate(block.attributes["matrix"], {})
        is_valid = isinstance(axes, dict) and all(isinstance(v, list) for v in axes.values())
        if not is_valid or "name" not in block.attributes:
            raise NotEvaluatedError
        if math.prod(map(len, axes.values())) > MAX_BUILDS:
            raise LimitError(f"the matrix has more than {MAX_BUILDS} rows", source=block.source)
        for values in product(*axes.values()):
            row = dict(zip(axes, values, strict=True))
            yield as_text(self._evaluator.evaluate(block.attributes["name"], row)), row

    def _list(self, block: _Block, row: Names, key: str) -> list[str]:
        with suppress(NotEvaluatedError, KeyError, TypeError):
            return list(map(as_text, self._evaluator.evaluate(block.attributes[key], row)))
        return []

    def _text(self, node: Node, row: Names) -> str | None:
        try:
            value = self._evaluator.evaluate(node, row)
            return None if value is None else as_text(value)
        except NotEvaluatedError:
            return unknown(" ".join(spelled(node).split()).strip('"'))

    def _args(self, node: Node, row: Names) -> dict[str, str | None]:
        """Each on its own where that can be done, so that a timestamp does not hide the others."""
        with suppress(NotEvaluatedError, AttributeError):
            if (inner := parts(node)[0]).data == "object":
                entries = self._evaluator.entries(inner, row)
                return {name: self._text(value, row) for name, value in entries.items()}
            values = self._evaluator.evaluate(node, row).items()
            return {name: None if value is None else as_text(value) for name, value in values}
        return {unknown(): None}

    def _merged(self, name: str) -> dict[str, Any]:
        """What it inherits, then what it states."""
        if name in self._settings:
            return self._settings[name]
        settings = self._settings[name] = {"args": {}}
        blocks = self._targets.get(name, [])
        layers = [self._merged(p) for each in blocks for p in self._list(*each, "inherits")]
        for block, row in blocks:
            given = block.attributes
            own: dict[str, Any] = {
                key: self._text(given[key], row)
                for key in ("context", "dockerfile", "dockerfile-inline", "target")
                if key in given
            }
            own["args"] = self._args(given["args"], row) if "args" in given else {}
            layers.append(own | {key: self._list(block, row, key) for key in ("platforms", "tags")})
        for layer in layers:
            args = settings["args"] | layer["args"]
            settings |= {key: value for key, value in layer.items() if value} | {"args": args}
        return settings

    def _definition(self, name: str, settings: dict[str, Any], source: Source) -> Read:
        if "dockerfile-inline" in settings:
            return PinguardError(f"{name}: `dockerfile-inline` is not read", source=source)
        if unknown() in settings["args"]:
            return PinguardError(f"{name}: its args cannot be evaluated", source=source)
        # Paths start where bake is run: beside the file, or with `-f` at the repository's top.
        folders = filter(None, (self._path.parent, git_root(self._path), Path()))
        contexts = [folder / settings.get("context", ".") for folder in folders]
        file = settings.get("dockerfile", "Dockerfile")
        context = next((each for each in contexts if os.path.isfile(each / file)), contexts[0])
        args = {key: value for key, value in settings["args"].items() if value is not None}
        platforms = tuple(re.findall(r"[^,\s]+", ",".join(settings.get("platforms", ()))))
        stage, tags = settings.get("target"), tuple(settings.get("tags", ()))
        return Definition(name, source, context / file, context, stage, args, platforms, tags)

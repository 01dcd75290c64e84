"""The steps of a GitHub workflow that use docker/build-push-action, for each row of the matrix."""

import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from pinguard.definitions.definition import MAX_BUILDS, Definition, Read
from pinguard.definitions.yaml_file import YamlMapping, load_yaml
from pinguard.dockerfile.text import is_known, unknown
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.project.names import BUILD_ACTION
from pinguard.project.text import source_of

MAX_VALUE = 10_000

_EXPRESSION = re.compile(r"\$\{\{([^{}]*(?:\{\w*\}[^{}]*)*)\}\}")
_FORMAT = re.compile(r"format\('([^'{}]*\{0\}[^'{}]*)',\s*([\w.-]+)\s*\)")
_FALSE = ("", "false", "0")

Contexts = dict[str, Any]
"""GitHub's `matrix`, `env`, `inputs` and `github`."""


def read_workflow(path: Path) -> Iterator[Read]:
    workflow = load_yaml(path)
    root = path.absolute().parents[2] if path.absolute().parent.name == "workflows" else path.parent
    inputs = {"inputs": _input_defaults(workflow)}
    known = {**inputs, "github": {"workspace": ".", "event": inputs}}
    jobs = workflow.mapping("jobs")
    for name, job in ((name, jobs.mapping(name)) for name in jobs):
        steps = [each for each in job.sequence("steps") if isinstance(each, YamlMapping)]
        for step in (each for each in steps if each.text("uses").lower().startswith(BUILD_ACTION)):
            source = source_of(path, step.line)
            for row in _rows(job.mapping("strategy").mapping("matrix"), source):
                contexts: Contexts = {**known, "matrix": row, "env": {}}
                for env in (each.mapping("env") for each in (workflow, job, step)):
                    contexts["env"] |= {key: _expanded(env.text(key), contexts) for key in env}
                condition = _EXPRESSION.sub(r"\1", step.text("if")) or "true"
                if _evaluated(condition, contexts) not in _FALSE:
                    yield _definition(name, step.mapping("with"), contexts, root, source)


def _input_defaults(workflow: YamlMapping) -> dict[str, str]:
    events = (workflow.mapping("on").mapping(e) for e in ("workflow_call", "workflow_dispatch"))
    declared = (event.mapping("inputs") for event in events)
    pairs = ((name, each.mapping(name).text("default")) for each in declared for name in each)
    return {name: default for name, default in pairs if default}


def _rows(matrix: YamlMapping, source: Source) -> list[dict[str, Any]]:
    """An axis that an expression computes is left out, so its values are unknown."""
    axes = {key: matrix.sequence(key) for key in matrix if key not in ("include", "exclude")}
    axes = {key: values for key, values in axes.items() if values}
    include, exclude = (
        [each for each in matrix.sequence(key) if isinstance(each, dict)]
        for key in ("include", "exclude")
    )
    if max(math.prod(map(len, axes.values())) // 4, len(include), len(exclude)) > MAX_BUILDS:
        raise LimitError(f"the matrix has more than {MAX_BUILDS} rows", source=source)
    rows = [dict(zip(axes, values, strict=True)) for values in product(*axes.values()) if values]
    rows = [row for row in rows if not any(_matches(row, each) for each in exclude)]
    added = []
    for entry in include:
        fitting = [row for row in rows if all(row[k] == entry[k] for k in axes if k in entry)]
        for row in fitting:
            row.update(entry)
        added += [] if fitting else [entry]
    # A key that only other rows have is empty.
    keys = [key for entry in include for key in entry if key not in matrix]
    return [row | {key: "" for key in keys if key not in row} for row in (*rows, *added)] or [{}]


def _matches(value: object, wanted: object) -> bool:
    if isinstance(value, dict) and isinstance(wanted, dict):
        return all(_matches(value.get(key), each) for key, each in wanted.items())
    return value == wanted


def _definition(
    job: str, given: YamlMapping, contexts: Contexts, root: Path, source: Source
) -> Read:
    def value(key: str) -> str:
        return _expanded(given.text(key), contexts).strip()

    def items(key: str) -> tuple[str, ...]:
        return tuple(filter(is_known, re.findall(r"(?:\0[^\0]*\0|[^\s,])+", value(key))))

    labels = [each for each in contexts["matrix"].values() if each and isinstance(each, str)][:3]
    name = f"{job} ({', '.join(labels)})" if labels else job
    context = root / (value("context").removeprefix("{{defaultContext}}").lstrip(":") or ".")
    dockerfile = root / value("file") if value("file") else context / "Dockerfile"
    lines = [line.strip().strip('"').partition("=") for line in value("build-args").splitlines()]
    if any(not is_known(key) for key, _, _ in lines):
        return PinguardError(f"{name}: its build-args cannot be evaluated", source=source)
    args = {key: text for key, equals, text in lines if equals and key[:1] != "#"}
    stage, platforms, tags = value("target") or None, items("platforms"), items("tags")
    return Definition(name, source, dockerfile, context, stage, args, platforms, tags)


def _expanded(text: str, contexts: Contexts) -> str:
    value = _EXPRESSION.sub(lambda found: _evaluated(found[1], contexts), text[:MAX_VALUE])
    return value if max(len(text), len(value)) <= MAX_VALUE else unknown("a long value...")


def _evaluated(expression: str, contexts: Contexts) -> str:
    """Properties, literals and `format` of one value, joined by `==`, `!=`, `&&` and `||`."""
    value = not_evaluated = unknown(f"{{ {' '.join(expression.split())} }}")
    for alternative in expression.split("||") if "(" not in _FORMAT.sub("", expression) else ():
        for term in alternative.split("&&"):
            left, *compared = re.split(r"([=!]=)", term, maxsplit=1)
            values = [_atom(each.strip(), contexts) for each in (left, *compared[1:])]
            if None in values:
                return not_evaluated
            value = str(values[0])
            if compared:
                equal = value.lower() == str(values[1]).lower()
                value = str(equal == (compared[0] == "==")).lower()
            if value in _FALSE:
                break
        else:
            break
    return value


def _atom(text: str, contexts: Contexts) -> str | None:
    if literal := re.fullmatch(r"'([^']*)'|(true|false|[\d.]+)", text):
        return literal[1] or literal[2] or ""
    if call := _FORMAT.fullmatch(text):
        only = _atom(call[2], contexts)
        return None if only is None else call[1].replace("{0}", only)
    value: object = contexts
    for key in text.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) and is_known(value) and "${{" not in value else None

"""The tables of the configuration, checked and turned into values."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from pinguard.model.config import Config, Ignore, ImageFacts, NamedTarget
from pinguard.model.flags import CONFIGURABLE, IMAGE_OPTIONS, replaced_by
from pinguard.model.text import suggest
from pinguard.project.document import Node, parse_toml
from pinguard.project.spec_syntax import is_url, looks_like_path
from pinguard.project.view import no_such_path

FORMAT_VERSION = 1

_FIELDS = {field.replace("_", "-"): field for field in CONFIGURABLE}
_TARGET_KEYS = ("inputs", "requirements", "output", *_FIELDS)
_TOP_KEYS = ("version", "targets", "images", "ignore", "rules", *_TARGET_KEYS)
_IMAGE_TEXTS = ("like", "distro", "python", "cuda", "cudnn", "rocm")
_IMAGE_KEYS = (*_IMAGE_TEXTS, "snapshot", "libraries", "os-packages")
_OTHER_WORDS = {
    "dockerfile": "inputs",
    "constraints": "output",
    "requirement-files": "requirements",
    "platform": "arch",
    "soname": "library",
    "name": "package",
}


def read_config(path: Path, text: str) -> Config | None:
    """None for a pyproject.toml without `[tool.pinguard]`."""
    root = parse_toml(path, text)
    table = root["tool"]["pinguard"] or root
    if table is root and path.name == "pyproject.toml":
        return None
    _check_version(table["version"])
    _known_keys(table, _TOP_KEYS)
    base = table.document.path.parent
    defaults = _target(table, NamedTarget("default"), base)
    return Config(
        path=table.document.path,
        defaults=defaults,
        targets=_targets(table["targets"], defaults, base),
        images=tuple(_image(pattern, node, base) for pattern, node in table["images"].items()),
        ignores=tuple(map(_ignore, table["ignore"].several())),
        rules=tuple(({k: v.value for k, v in r.items()}, r.source) for r in table["rules"]),
    )


def _check_version(version: Node) -> None:
    if version and not re.fullmatch(r"[1-9]\d*", str(version.value)):
        raise version.error("is the number of the file's format", f"version = {FORMAT_VERSION}")
    if version and int(version.value) > FORMAT_VERSION:
        problem = f"is {version.value}, and this pinguard reads the format up to {FORMAT_VERSION}"
        raise version.error(problem, "upgrade pinguard")


def _known_keys(table: Node, known: Collection[str]) -> None:
    for key in table.names():
        if key not in known:
            word = key.lower().replace("_", "-")
            hint = suggest(_OTHER_WORDS.get(word, word), known)
            if word in _TOP_KEYS and word not in known:
                hint = "it belongs at the top, above the first [table] of the configuration"
            raise table[key].error("is not a known key", hint or f"keys here: {', '.join(known)}")


def _targets(table: Node, defaults: NamedTarget, base: Path) -> tuple[NamedTarget, ...]:
    if isinstance(table.value, list):
        raise table.error("must be a table of named targets", "write [targets.NAME]")
    targets: list[NamedTarget] = []
    for name, node in table.items():
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise node.error("cannot name a file", "use letters, digits, `.`, `_` and `-`")
        _known_keys(node, _TARGET_KEYS)
        target = _target(node, replace(defaults, name=name), base)
        if other := next((t for t in targets if t.output and t.output == target.output), None):
            raise node.error(f"has the same output as {other.name}", "give each its own `output`")
        targets.append(target)
    return tuple(targets)


def _target(table: Node, inherited: NamedTarget, base: Path) -> NamedTarget:
    images = [key for key in IMAGE_OPTIONS if table[key]]
    if len(images) > 1:
        raise table[images[1]].error(f"and `{images[0]}` both name the target", "keep one")
    replaced = replaced_by([field for key, field in _FIELDS.items() if table[key]])
    given: dict[str, Any] = {name: getattr(NamedTarget, name) for name in replaced}
    for key, field in _FIELDS.items():
        if node := table[key]:
            given[field] = _value(node, CONFIGURABLE[field].kind, getattr(inherited, field), base)
    if table["output"]:
        given["output"] = _path(table["output"], base)
    if table["inputs"] or table["requirements"]:
        given["inputs"] = tuple(_input(node, base) for node in table["inputs"].several())
        given["requirement_files"] = tuple(_path(n, base) for n in table["requirements"].several())
    if "/" in given.get("python", "") and given["python"].startswith("."):
        given["python"] = str(base / given["python"])
    return replace(inherited, **given)


def _value(node: Node, kind: type, inherited: Any, base: Path) -> object:
    if kind is dict:
        return {**inherited, **{name: _argument(each) for name, each in node.items()}}
    if kind is list:
        return _words(node)
    return _path(node, base) if kind is Path else node.required().strip()


def _words(node: Node) -> tuple[str, ...]:
    return tuple(each.required().strip() for each in node.several())


def _argument(node: Node) -> str:
    return str(node.value).lower() if isinstance(node.value, int) else node.text()


def _path(node: Node, base: Path) -> Path:
    if "\0" in node.required():
        raise node.error("is not a path")
    return Path(os.path.normpath(base / os.path.expanduser(node.text())))


def _input(node: Node, base: Path) -> str:
    """A path is relative to the configuration, and a requirement stays as it is."""
    text = node.required()
    path = _path(node, base)
    if is_url(text) or not (looks_like_path(text) or os.path.exists(path)):
        return text
    if not os.path.exists(path) and "[" not in text:
        raise no_such_path(path, text, node.source)
    return str(path) if base != Path() else text


def _image(pattern: str, table: Node, base: Path) -> ImageFacts:
    _known_keys(table, _IMAGE_KEYS)
    return ImageFacts(
        pattern,
        snapshot=_path(table["snapshot"], base) if table["snapshot"] else None,
        libraries=_words(table["libraries"]),
        os_packages=_words(table["os-packages"]),
        source=table.source,
        **{key: table[key].required().strip() for key in _IMAGE_TEXTS if table[key]},
    )


def _ignore(table: Node) -> Ignore:
    _known_keys(table, ("package", "library", "reason"))
    try:
        package = canonicalize_name(table["package"].required().strip(), validate=True)
    except ValueError as error:
        raise table["package"].error("must be the name of one package") from error
    if not table["reason"].text().strip():
        raise table.error("needs a reason", 'add reason = "why this finding does no harm"')
    library = table["library"].required().strip() if table["library"] else None
    return Ignore(package, table["reason"].text().strip(), library, table.source)

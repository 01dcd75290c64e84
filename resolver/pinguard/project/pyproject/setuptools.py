"""Dependencies in setup.cfg, in a file that the project names, or as literals in setup.py."""

import ast
import configparser
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from pinguard.model.build import UncheckedStep
from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.model.text import one_line, physical_lines
from pinguard.project.pyproject.declared import DeclaredDeps, Dependencies, parse_dependency
from pinguard.project.requirement_lines import logical_lines
from pinguard.project.text import read_text, source_of
from pinguard.project.view import View

_COMPILES = re.compile(r"ext_modules|rust_extensions|cffi_modules|skbuild")
_LIST = "requirements.txt"


def read_listed_files(
    names: Iterable[str], folder: str, view: View, source: Source
) -> Dependencies:
    found: Dependencies = []
    for name in names:
        path = view.file(folder, name)
        if path is None:
            found += view.missing(f"{folder}/{name}", source).gaps
            continue
        for line in logical_lines(read_text(path), {}):
            place = source_of(path, line.number)
            if line.text.startswith("-"):
                reason = one_line(f"an option among dependencies: {line.text}")
                found.append(UncheckedStep(reason, place))
            else:
                found.append(parse_dependency(line.text, place))
    return found


def read_setup_cfg(path: Path, folder: str, view: View) -> DeclaredDeps:
    rows = physical_lines(read_text(path))
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_file(rows, path.name)
    except configparser.Error as error:
        problem = one_line(" ".join(str(error).split()))
        raise PinguardError(problem, source=source_of(path)) from error
    lines = [line.strip() for line in rows]

    def listed(section: str, key: str) -> Dependencies:
        value = parser[section][key]
        at = _line_of(lines, key, _line_of(lines, f"[{section}]", 0))
        if value.strip().startswith("file:"):
            names = value.strip().removeprefix("file:").replace(",", " ").split()
            return read_listed_files(names, folder, view, source_of(path, at + 1))
        # setuptools splits a one-line value at its semicolons.
        entries = logical_lines(value if "\n" in value else value.replace(";", "\n"), {})
        return [
            parse_dependency(e.text, source_of(path, _line_of(lines, e.text, at) + 1))
            for e in entries
        ]

    declared = DeclaredDeps(parser.get("metadata", "name", fallback=None))
    for key in ("install_requires", "install-requires"):
        if parser.has_option("options", key):
            declared.main = listed("options", key)
    if parser.has_section(section := "options.extras_require"):
        declared.extras = {canonicalize_name(key): listed(section, key) for key in parser[section]}
    return declared


def _line_of(lines: list[str], text: str, start: int) -> int:
    whole = re.compile(rf"(?:^|[=:;]\s*){re.escape(text)}(?![\w.-])", re.IGNORECASE)
    return next((n for n in range(start, len(lines)) if whole.search(lines[n])), start)


def read_setup_py(path: Path, folder: str, view: View) -> DeclaredDeps:
    """The script is parsed and never run, so whatever it computes is left unchecked."""
    text = read_text(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = ast.Module([], [])
    declared = _SetupScript(path, tree).declared()
    declared.compiles = bool(_COMPILES.search(text))
    match declared.main:
        # Most scripts that compute the whole list read it from this file.
        case [UncheckedStep() as step] if _LIST in map(_string, ast.walk(tree)):
            if view.file(folder, _LIST):
                step = replace(step, reason=f"{step.reason}; {_LIST} is judged in its place")
                declared.main = [step, *read_listed_files([_LIST], folder, view, source_of(path))]
    return declared


class _SetupScript:
    def __init__(self, path: Path, tree: ast.Module) -> None:
        self.path = path
        self.calls = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.Call)
            and getattr(node.func, "id", getattr(node.func, "attr", None)) == "setup"
        ]
        self.constants = _constants(tree, self.calls)

    def declared(self) -> DeclaredDeps:
        if len(self.calls) != 1:
            unknown = self._computed("its dependencies", None)
            return DeclaredDeps(main=[unknown], unknown_extras=unknown)
        given = {word.arg: self._resolved(word.value) for word in self.calls[0].keywords}
        declared = DeclaredDeps(_string(given.get("name")))
        if None in given or "pbr" in given:
            unknown = self._computed("its dependencies", self.calls[0])
            declared.main, declared.unknown_extras = [unknown], unknown
        if "install_requires" in given:
            declared.main = self._dependencies(given["install_requires"], "install_requires")
        if "extras_require" in given:
            self._add_extras(declared, given["extras_require"])
        return declared

    def _add_extras(self, declared: DeclaredDeps, table: ast.expr) -> None:
        if not isinstance(table, ast.Dict):
            declared.unknown_extras = self._computed("extras_require", table)
            return
        for key, value in zip(table.keys, table.values, strict=True):
            name = _string(key)
            if name is None or ":" in name:
                declared.unknown_extras = self._computed("extras_require", value)
            else:
                listed = self._dependencies(value, f"the extra {name}")
                declared.extras[canonicalize_name(name)] = listed

    def _dependencies(self, node: ast.expr, what: str) -> Dependencies:
        node = self._resolved(node)
        if isinstance(node, ast.List | ast.Tuple):
            return [each for element in node.elts for each in self._dependencies(element, what)]
        if isinstance(node, ast.Starred):
            return self._dependencies(node.value, what)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and self._lists(node):
            return self._dependencies(node.left, what) + self._dependencies(node.right, what)
        if (text := _string(node)) is None:
            return [self._computed(what, node)]
        first, last = node.lineno, node.end_lineno or node.lineno
        return [
            parse_dependency(line.text, source_of(self.path, min(first + line.number - 1, last)))
            for line in logical_lines(text, {})
        ]

    def _lists(self, node: ast.expr) -> bool:
        node = self._resolved(node)
        if isinstance(node, ast.BinOp):
            return self._lists(node.left) or self._lists(node.right)
        return isinstance(node, ast.List | ast.Tuple)

    def _resolved(self, node: ast.expr) -> ast.expr:
        while isinstance(node, ast.Name) and node.id in self.constants:
            value = self.constants[node.id]
            if (value.end_lineno or 0) >= node.lineno:
                break  # The assignment must come before the use.
            node = value
        return node

    def _computed(self, what: str, node: ast.expr | None) -> UncheckedStep:
        source = source_of(self.path, node.lineno if node else None)
        return UncheckedStep(one_line(f"setup.py computes {what}, and is never run"), source)


def _constants(tree: ast.Module, calls: list[ast.Call]) -> dict[str, ast.expr]:
    """Names that are assigned once, at the top level, and that nothing else can change."""
    changes: Counter[str] = Counter()
    for node in ast.walk(tree):
        touched: list[ast.AST] = []
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            touched = [node]
        elif isinstance(node, ast.Attribute | ast.Subscript):
            touched = [node.value]
        elif isinstance(node, ast.Call) and node not in calls:
            touched = [*node.args, *(word.value for word in node.keywords)]
        changes.update(each.id for each in touched if isinstance(each, ast.Name))
    constants = {}
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and changes[target.id] == 1:
                constants[target.id] = node.value
    return constants


def _string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None

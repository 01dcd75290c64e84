"""Which modules of its own a package certainly imports, and so which extensions must load.

It reads source text, since a snapshot from release 0.1.0 lacks the facts of `verdict/python`.
"""

import ast
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from pinguard.facts.table import TEXT
from pinguard.model.distribution import Distribution
from pinguard.model.module import with_parents
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.layout import import_path

MAX_FILES = 300


def python_files(listing: Iterable[str]) -> dict[str, str]:
    """The member that holds each Python module."""
    files = {}
    for member in listing:
        if member.endswith(".py"):
            name = import_path(member).removesuffix(".py").removesuffix("/__init__")
            files[name.replace("/", ".")] = member
    return files


def imported_by(
    entries: Iterable[str],
    distribution: Distribution,
    files: dict[str, str],
    facts: Facts,
    *,
    depth: int,
) -> tuple[set[str], dict[str, str]]:
    """`entries`, their parents, and what those import outside any `try`, `if` or function.

    Beside them, each file that could not be read, and why.
    """
    unread = {}
    reached: set[str] = set()
    level = {parent for entry in entries for parent in with_parents(entry)}
    budget = MAX_FILES
    for _ in range(depth):
        reached |= level
        sources = sorted(level & files.keys())[:budget]
        budget -= len(sources)
        level = set()
        for module in sources:
            text = facts.get(TEXT, distribution, files[module])
            if isinstance(text, str):
                is_package = files[module].endswith("/__init__.py")
                level |= _imports(text, module if is_package else module.rpartition(".")[0])
            elif text:
                unread[files[module]] = text.reason
        level -= reached
    return reached | level, unread


@lru_cache(maxsize=2 * MAX_FILES)
def _imports(text: str, package: str) -> frozenset[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset()
    names = (name for node in _unguarded(tree.body) for name in _named(node, package))
    return frozenset(parent for name in names for parent in with_parents(name))


def _unguarded(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if isinstance(node, ast.Try) and not any(map(_recovers, node.handlers)):
            yield from _unguarded(node.body)
        else:
            yield node


def _recovers(handler: ast.ExceptHandler) -> bool:
    """A handler that only rewords the error and raises it again guards nothing."""
    caught = {n.id for n in ast.walk(handler.type or ast.Pass()) if isinstance(n, ast.Name)}
    catches = handler.type is None or caught != {"ModuleNotFoundError"}
    return catches and not isinstance(handler.body[-1], ast.Raise)


def _named(node: ast.stmt, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        above = [package.rsplit(".", node.level - 1)[0]] if node.level else []
        base = ".".join(filter(None, [*above, node.module]))
        yield from (f"{base}.{alias.name}" for alias in node.names)

"""The modules at which the walk starts."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.facts.python.reader import parse_code
from pinguard.model.artifact import Metadata
from pinguard.model.distribution import Distribution
from pinguard.model.module import ModuleCode, with_parents
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.python.finder import ModuleFile, ModuleFinder
from pinguard.verdict.python.importer import Importer
from pinguard.verdict.python.result import ImportWalk, UnreadCode
from pinguard.verdict.python.scope import WalkScope
from pinguard.verdict.python.sources import ModuleSource, Sources

MAX_INNER_MODULES = 12

_NOT_THE_PACKAGE = re.compile(r"tests?|testing|examples?|benchmarks?|docs?|setup|scripts|conftest")
_PROJECT = Distribution("", Metadata(NormalizedName(""), Version("0")))


def walk_from_starts(
    environment: Environment, facts: Facts, scope: WalkScope
) -> tuple[ImportWalk, bool]:
    """The result, and whether the same wheels would give it again."""
    own_names = {part.partition(".")[0] for path, _ in scope.own_code for part in path.split("/")}
    finder = ModuleFinder(environment, facts, [*scope.unread_modules, *own_names])
    sources = Sources(finder, environment.target.python.version.minor)
    importer = Importer(environment, sources, is_complete=scope.is_complete and not finder.unlisted)
    if scope.own_code:
        roots = _own_files(scope, sources)
    else:
        found = (_main_module(environment.distributions[name], finder) for name in scope.starts)
        mains = list(filter(None, found))
        sources.reach([*scope.imports, *mains])
        inner = (name for main in mains for name in _inner_modules(main, sources, importer))
        names = [*scope.imports, *mains, *inner]
        roots = sources.read([parent for name in names for parent in with_parents(name)])
    result = importer.run(roots)
    unlisted = (UnreadCode(each.name, "", why) for each, why in finder.unlisted.items())
    result = replace(result, unread=(*unlisted, *result.unread))
    return result, sources.is_repeatable and not finder.unlisted


def _own_files(scope: WalkScope, sources: Sources) -> list[ModuleSource]:
    """Each stands alone, since nothing says which of the project's folders are on `sys.path`."""
    codes = {path: parse_code(source) for path, source in scope.own_code if source}
    optional = {name.rpartition(".")[2] for code in codes.values() for name in code.conditional}
    files = [
        ModuleSource(f"<{index}>", ModuleFile(_PROJECT, path, is_package=False), code)
        for index, (path, code) in enumerate(codes.items())
        if not code.unparsed and path.rpartition("/")[2].removesuffix(".py") not in optional
    ]
    for file in files:
        sources.add(file)
    sources.reach({name for file in files for name in sources.imported_by(file)})
    return files


def _main_module(distribution: Distribution, finder: ModuleFinder) -> str | None:
    """The one that is named like the distribution, or else the largest.

    The others are often plug-ins and tools, which need packages that it does not require.
    """
    sizes = Counter(_top_modules(distribution, finder))
    own = _letters(distribution.name)

    def rank(name: str) -> tuple[bool, bool, bool, int, str]:
        letters = _letters(name)
        return letters == own, name[0] != "_", letters in own, sizes[name], name

    names = (n for n in sizes if _letters(n) == own or not _NOT_THE_PACKAGE.fullmatch(n))
    return max(names, key=rank, default=None)


def _top_modules(distribution: Distribution, finder: ModuleFinder) -> Iterator[str]:
    """For each file, the outermost module or regular package that holds it."""
    paths = finder.paths.get(distribution, ())
    packages = {path.rpartition("/")[0] for path in paths if path.endswith("/__init__.py")}
    for path in paths:
        root = next((each for each in finder.roots[1:] if path.startswith(each)), "")
        *folders, file = path[len(root) :].split("/")
        depths = range(1, len(folders) + 1)
        depth = next((n for n in depths if root + "/".join(folders[:n]) in packages), 0)
        parts = folders[:depth] if depth else [*folders, file.partition(".")[0]]
        if not all(map(str.isidentifier, parts)):
            continue
        # A loose file in a folder is a script or data, unless the folder is named for the package.
        if folders and not depth and _letters(".".join(parts)) != _letters(distribution.name):
            continue
        is_module = path.endswith((".py", *finder.suffixes[:3]))
        if is_module and not any(map(_NOT_THE_PACKAGE.fullmatch, parts[:-1])):
            yield ".".join(parts)


def _inner_modules(main: str, sources: Sources, importer: Importer) -> list[str]:
    """Of a small package whose `__init__.py` is empty: its modules, if most of them fail."""
    package = sources.get(main)
    if package is None or package.code != ModuleCode():
        return []
    folder = main.replace(".", "/") + "/"
    paths = sources.finder.paths[package.file.distribution]
    inside = [path[:-3] for path in paths if path.startswith(folder) and path.endswith(".py")]
    if len(inside) > MAX_INNER_MODULES:
        return []
    names = sorted(path.removesuffix("/__init__").replace("/", ".") for path in inside)
    modules = [each for each in sources.read(names) if each.code != ModuleCode()]
    sources.reach(each.name for each in modules)
    failing = [each.name for each in modules if any(n.provider for n in importer.load(each))]
    return failing if 2 * len(failing) > len(modules) else []


def _letters(name: str) -> str:
    return re.sub(r"[-_.]", "", name).lower()

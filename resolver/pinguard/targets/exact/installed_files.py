"""Which files belong to an installed distribution, whether or not a RECORD lists them."""

import csv
import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from pinguard.model.sonames import is_shared_object
from pinguard.targets.exact.interpreter import path_lines
from pinguard.targets.tree.base import Directory, FileTree, join

_QUOTED_PATH = re.compile(r"""['"](/[^'"\n]+)['"]""")
_NOT_PACKAGES = frozenset({"build", "dist", "docs", "test", "tests", "venv", "node_modules"})


def record_paths(record: str) -> list[str]:
    paths = (_first_field(line) for line in record.splitlines() if "__pycache__/" not in line)
    return [path.removeprefix("./") for path in paths if path]


def _first_field(line: str) -> str:
    if line.startswith('"'):
        with suppress(csv.Error):
            return next(csv.reader([line]))[0]
    return line.partition(",")[0]


def is_editable(direct_url: str) -> bool:
    return bool(re.search(r'"editable"\s*:\s*true', direct_url))


def is_import_hook(name: str) -> bool:
    """How setuptools, hatchling and pdm name the module that redirects an editable's imports."""
    return name.startswith(("__editable__", "_editable_")) and name.endswith(".py")


def package_files(tree: FileTree, folder: str, packages: Iterable[str]) -> list[str]:
    """The libraries and Python files of top-level packages, relative to `folder`."""
    wanted = set(packages)
    paths = []
    for name in tree.names(folder):
        real = tree.resolve(join(folder, name))
        if real and name in wanted and tree.is_folder(real):
            below = tree.walk(real, lambda path: posixpath.basename(path)[0] != ".")
            paths += [
                name + p[len(real) :] for p, entry in below if not isinstance(entry, Directory)
            ]
        elif name.partition(".")[0] in wanted:
            paths.append(name)
    return [path for path in paths if path.endswith(".py") or is_shared_object(path)]


def source_files(tree: FileTree, info: str, recorded: Sequence[str]) -> dict[str, list[str]]:
    """For each folder from which an editable install imports, its files there."""
    site, stem = posixpath.split(info)
    own_name = stem.partition("-")[0]
    declared = tree.lines(join(info, "top_level.txt"))
    packages: dict[str, list[str]] = {}
    for name in recorded:
        if name.endswith(".pth"):
            for folder in path_lines(tree, join(site, name)):
                packages[folder] = declared or [own_name, *_importable(tree, folder)]
        elif is_import_hook(name):
            paths = _QUOTED_PATH.findall("\n".join(tree.lines(join(site, name))))
            for path in filter(lambda path: tree.resolve(path) or tree.glob(f"{path}.*"), paths):
                folder, module = posixpath.split(path.removesuffix("/__init__.py"))
                packages.setdefault(folder, []).append(module.partition(".")[0])
    return {folder: package_files(tree, folder, names) for folder, names in packages.items()}


def _importable(tree: FileTree, folder: str) -> list[str]:
    def is_package(name: str) -> bool:
        # In a src layout every folder is a package; in a flat one only those that say so.
        return folder.endswith("/src") or tree.file(join(folder, name, "__init__.py")) is not None

    names = [name for name in tree.names(folder) if name not in _NOT_PACKAGES]
    modules = [name for name in names if name.endswith(".py") or is_shared_object(name)]
    return [name.partition(".")[0] for name in modules] + list(filter(is_package, names))

"""Find the Pythons in a tree, and choose the one that is meant."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from packaging.version import Version

from pinguard.data import table
from pinguard.model.errors import PinguardError
from pinguard.model.target import Distro, Python
from pinguard.targets.exact.interpreter import is_interpreter_name, read_python
from pinguard.targets.linux import DEFAULT_PATH
from pinguard.targets.tree.base import FileTree, join, newest_first

OLDEST_PYTHON = Version("3.8")
MAX_NAMED = 5

_VERSION = re.compile(r"(?:c?python-?)?([0-9]{1,2}(?:\.[0-9]{1,3}){0,2}(?:(?:a|b|rc)[0-9])?)(t?)")


class ChosenPython(NamedTuple):
    python: Python
    assumed_from: str = ""
    notes: tuple[str, ...] = ()

    @property
    def origin(self) -> str:
        return self.python.command or self.assumed_from


class PythonRequest(NamedTuple):
    version: Version
    free_threaded: bool

    def is_met_by(self, python: Python) -> bool:
        wanted = self.version.release[:2]
        same = python.version.release[: len(wanted)] == wanted
        return same and python.free_threaded == self.free_threaded


def parse_request(text: str) -> PythonRequest | None:
    """None for a path."""
    match = _VERSION.fullmatch(text)
    return PythonRequest(Version(match[1]), bool(match[2])) if match else None


def find_pythons(tree: FileTree, env: Mapping[str, str]) -> list[Python]:
    """Each environment once. What `python3` starts comes first."""
    found: dict[tuple[str, ...], Python] = {}
    for path in _executables(tree, env):
        if python := read_python(tree, path, env):
            found.setdefault(tuple(tree.resolve(s) or s for s in python.site_packages), python)
    return list(found.values())


def choose_python(
    tree: FileTree, name: str, env: Mapping[str, str], wanted: str | None, distro: Distro | None
) -> ChosenPython:
    request = parse_request(wanted) if wanted else None
    if wanted and request is None:
        return _supported(ChosenPython(_at_path(tree, name, env, wanted)), name)
    fitting = [each for each in find_pythons(tree, env) if not request or request.is_met_by(each)]
    usable = [each for each in fitting if each.version >= OLDEST_PYTHON] or fitting
    if not usable:
        return _supported(_assumed(name, request, distro), name)
    others = _commands(usable[1:])
    notes = (f"{name} also has {others}; choose one with --python",) if others else ()
    return _supported(ChosenPython(usable[0], notes=notes), name)


def python_at(tree: FileTree, path: str, env: Mapping[str, str]) -> Python | None:
    """`path` is an interpreter, or the folder of its environment."""
    inside = [join(path, "bin", name) for name in ("python3", "python")]
    found = (read_python(tree, each, env) for each in (inside if tree.is_folder(path) else [path]))
    return next(filter(None, found), None)


def _at_path(tree: FileTree, name: str, env: Mapping[str, str], wanted: str) -> Python:
    folders = [] if "/" in wanted else _search_path(tree, env)
    for folder in (*folders, "/"):
        if python := python_at(tree, join(folder, wanted.lstrip("/")), env):
            return python
    known = _commands(find_pythons(tree, env))
    raise PinguardError(
        f"{wanted} is not a Python in {name}",
        hint="--python takes a version such as 3.12, or a path" + (f": {known}" if known else ""),
    )


def _commands(pythons: list[Python]) -> str:
    return ", ".join(str(python.command) for python in pythons[:MAX_NAMED])


def _supported(choice: ChosenPython, name: str) -> ChosenPython:
    if Version(choice.python.minor) < OLDEST_PYTHON:
        raise PinguardError(
            f"Python {choice.python.minor} ({choice.origin}) of {name} is too old: "
            f"{OLDEST_PYTHON} and newer are supported",
            hint="name another with --python 3.12 or --python PATH",
        )
    return choice


def _assumed(name: str, request: PythonRequest | None, distro: Distro | None) -> ChosenPython:
    from pinguard.targets.described.distros import default_python  # Few roots need the catalogue.

    if request and len(request.version.release) > 1:
        version, origin = request.version, "--python"
        note = (
            f"{name} has no Python {version}; it is taken to be installed later, with no packages"
        )
    elif distro and (default := default_python(distro.name, distro.release)):
        version, origin = Version(default), f"python3 of {distro.name} {distro.release}"
        note = f"{name} has no Python; {version}, the {origin}, is assumed"
    else:
        raise PinguardError(f"{name} has no Python", hint="name the one it will get: --python 3.12")
    threaded = bool(request and request.free_threaded)
    site = f"/usr/local/lib/python{version.major}.{version.minor}{'t' * threaded}/site-packages"
    return ChosenPython(Python(version, "/usr/local", (site,), None, threaded), origin, (note,))


def _search_path(tree: FileTree, env: Mapping[str, str]) -> list[str]:
    active = [join(env[name], "bin") for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if env.get(name)]
    folders = [*active, *env.get("PATH", DEFAULT_PATH).split(":")]
    return [_behind_pyenv(tree, folder, env) for folder in folders if folder.startswith("/")]


def _behind_pyenv(tree: FileTree, folder: str, env: Mapping[str, str]) -> str:
    """Nothing in an image can be run, but `pyenv global` leaves its choice in a file."""
    home = folder.removesuffix("/shims")
    if home == folder:
        return folder
    chosen = env.get("PYENV_VERSION") or ":".join(tree.lines(f"{home}/version"))
    chosen = chosen.partition(":")[0]
    patterns = (f"{home}/versions/{chosen}/bin", f"{home}/versions/{chosen}.*/bin")
    found = (path for pattern in patterns for path in newest_first(tree.glob(pattern)))
    return next(found, folder) if chosen else folder


def _executables(tree: FileTree, env: Mapping[str, str]) -> Iterator[str]:
    folders = _search_path(tree, env)
    yield from (join(folder, name) for folder in folders for name in ("python3", "python"))
    for pattern in table("roots")["python"]["prefixes"]:
        folders += tree.glob(join(pattern, "bin"))
    for folder in dict.fromkeys(folders):
        names = filter(is_interpreter_name, tree.names(folder))
        yield from (join(folder, name) for name in names)

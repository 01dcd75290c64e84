"""What `uv sync` and `poetry install` share: a project, and its lock if it has one."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from pinguard.dockerfile.commands.install import InstallCommand, locate, not_read, view_of
from pinguard.dockerfile.commands.pip import keep_wheels, uninstall
from pinguard.dockerfile.paths import absolute
from pinguard.dockerfile.shell.arguments import Arguments
from pinguard.dockerfile.shell.call import Call
from pinguard.dockerfile.text import Text, is_known
from pinguard.model.build import Installer
from pinguard.project.document import Node, parse_toml, read_toml
from pinguard.project.pyproject.uv_sources import Workspace
from pinguard.project.reading import Reading, Selection

_LOCKS = {Installer.UV_SYNC: "uv.lock", Installer.POETRY: "poetry.lock"}
_REMOVED = "project.removed"


def nearest(call: Call, *names: str) -> str | None:
    """The folder, from the working one upwards, that has a file of one of these names."""
    folder = call.cwd
    while not any(call.tree.exists(absolute(folder, name)) for name in names):
        if folder == "/":
            return None
        folder = posixpath.dirname(folder)
    return folder


def project_folder(call: Call, installer: Installer) -> str:
    """The folder of its lock and environment: for a member of a uv workspace, the root."""
    folder = nearest(call, "pyproject.toml", _LOCKS[installer]) or call.cwd
    if installer is Installer.POETRY:
        return folder
    return Workspace(pyproject(call, folder)["tool"]["uv"], folder, view_of(call)).root.folder


def pyproject(call: Call, folder: str | None = None) -> Node:
    """The one in `folder`, or else the nearest. Empty unless it comes from the repository."""
    seen = absolute(folder or nearest(call, "pyproject.toml") or call.cwd, "pyproject.toml")
    path = call.tree.host_path(seen)
    return read_toml(path) if path else parse_toml(Path(seen), "")


def upgrade(call: Call, installer: Installer, only: Sequence[str] = ()) -> None:
    """The build writes its lock anew, for all packages or `only` some."""
    if only:
        call.unchecked(f"the lock is judged without its upgrade of {', '.join(only)}")
    else:
        call.tree.remove(absolute(project_folder(call, installer), _LOCKS[installer]))


def remove(call: Call, arguments: Arguments, environment: str, installer: Installer) -> None:
    """The packages leave the environment, and stay out of it when the project is synced."""
    uninstall(call, arguments, environment, installer)
    if not call.shell.uncertain:
        settings = call.image.settings
        settings[_REMOVED] = " ".join((settings.get(_REMOVED, ""), *arguments.names))


def without(reading: Reading, names: Iterable[str]) -> Reading:
    left_out = set(map(canonicalize_name, names))
    requirements = reading.step.demands
    kept = tuple(d for d in requirements if d.name not in left_out)
    return replace(reading, step=replace(reading.step, demands=kept))


def read_project(
    call: Call,
    installer: Installer,
    extras: Sequence[str],
    groups: Sequence[str],
    selection: Selection,
) -> Reading:
    folder = project_folder(call, installer)
    lock, project = absolute(folder, _LOCKS[installer]), absolute(folder, "pyproject.toml")
    seen = lock if call.tree.host_path(lock) else project
    path = call.tree.host_path(seen)
    if path is None:
        call.tree.context.missed.add(project)
        return not_read(call.absent(project), call.source)
    if not is_known(chosen := ", ".join((*extras, *groups, *selection.packages))):
        return not_read(f"only the build knows what it takes of the project: {chosen}", call.source)
    # A lock has megabytes, and is read again only if a file that it refers to has changed.
    key = (path, seen, tuple(extras), tuple(groups), selection)
    found, reading = call.tree.context.readings.get(key, ({}, None))
    if reading is None or any(locate(call, name) != file for name, file in found.items()):
        # Imported here because they are slow to import and most builds do not need them.
        from pinguard.project.lock.formats import read_lock
        from pinguard.project.pyproject.installing import read_pyproject

        found = {}
        read = read_lock if seen == lock else partial(read_pyproject, installer=installer)
        reading = read(
            path,
            extras=extras,
            groups=groups,
            selection=selection,
            locate=lambda name: found.setdefault(name, locate(call, name)),
            seen_as=seen,
        )
        call.tree.context.readings[key] = found, reading
    step = replace(reading.step, installer=installer, source=call.source, run=call.place)
    return without(replace(reading, step=step), call.image.settings.get(_REMOVED, "").split())


def build_wheel(call: Call, project: str, folder: str | None) -> None:
    own = Arguments({"no-deps": []}, [Text.at(project, call.source)])
    install = InstallCommand(call, own, Installer.UV_PIP, own, makes_wheels=True)
    keep_wheels(call, folder or f"{project}/dist", install.readings())

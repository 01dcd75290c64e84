"""What `uv sync` and `poetry install` share: a project, and its lock if it has one."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pinguard.model.build import Installer
from pinguard.project import readers
from pinguard.project.dockerfile.commands.arguments import Arguments
from pinguard.project.dockerfile.commands.call import Call, Result
from pinguard.project.dockerfile.commands.pip import keep_wheels
from pinguard.project.dockerfile.commands.request import Request, locate, unread
from pinguard.project.dockerfile.text import Text, is_known
from pinguard.project.dockerfile.tree import Listed, absolute
from pinguard.project.document import Node, read_toml
from pinguard.project.reading import Reading, Selection

_LOCKS = {Installer.UV_SYNC: "uv.lock", Installer.POETRY: "poetry.lock"}


def nearest(call: Call, folder: str, name: str) -> str | None:
    """The folder, from this one upwards, that has a file of this name."""
    while not call.tree.exists(absolute(folder, name)):
        if folder == "/":
            return None
        folder = posixpath.dirname(folder)
    return folder


def project_folder(call: Call, installer: Installer) -> str:
    found = (nearest(call, call.cwd, name) for name in (_LOCKS[installer], "pyproject.toml"))
    return next(filter(None, found), call.cwd)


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
        return unread(f"{call.origin(project)} is not in the repository", call.source)
    if not is_known(chosen := ", ".join((*extras, *groups, *selection.packages))):
        return unread(f"only the build knows what it takes of the project: {chosen}", call.source)
    # A lock has megabytes, and is read again only if a file that it refers to has changed.
    key = (path, seen, tuple(extras), tuple(groups), selection)
    found, reading = call.tree.context.readings.get(key, ({}, None))
    if reading is None or any(locate(call, name) != file for name, file in found.items()):
        found = {}
        unlocked = partial(readers.read_pyproject, installer=installer)
        read = readers.read_lock if seen == lock else unlocked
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
    return replace(reading, step=step)


def pyproject(call: Call) -> tuple[str, Node] | None:
    """The nearest one of the repository's, and its folder in the image."""
    folder = nearest(call, call.cwd, "pyproject.toml")
    path = call.tree.host_path(absolute(folder, "pyproject.toml")) if folder else None
    return (folder, read_toml(path)) if folder and path else None


def build_wheel(call: Call, project: str, folder: str | None) -> Result:
    own = Arguments({"no-deps": []}, [Text.at(project, call.source)])
    request = Request(call, own, Installer.UV_PIP, own, makes_wheels=True)
    keep_wheels(call, folder or f"{project}/dist", request.readings())
    return Result()


def export(call: Call, readings: tuple[Reading, ...], output: str | None) -> Result:
    if output:
        call.write(call.path(output), Listed(readings))
    return Result(output=Listed(readings))

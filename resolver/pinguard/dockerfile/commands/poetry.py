"""Poetry: its commands, its settings, and the environment into which it installs."""

import re
from dataclasses import replace
from functools import reduce

from pinguard.dockerfile.commands import projects
from pinguard.dockerfile.commands.pip import export, record
from pinguard.dockerfile.commands.python import other_installer
from pinguard.dockerfile.paths import absolute
from pinguard.dockerfile.pythons import choice_of
from pinguard.dockerfile.shell.arguments import Arguments
from pinguard.dockerfile.shell.call import Call, CommandResult, Handler
from pinguard.model.build import Installer
from pinguard.project.document import Node, read_toml
from pinguard.project.reading import ALL, Reading, Selection


def _poetry(call: Call) -> CommandResult:
    head = call.parse(leading=True)
    if head.names[:1] == ["run"]:
        return call.within(_environment(call)).run(head.operands[1:])
    arguments = call.parse()
    call = replace(call, cwd=call.path(arguments.last("directory") or "."))
    if arguments.has("dry-run"):
        return CommandResult()
    if arguments.names[:1] == ["update"] or arguments.has("regenerate"):
        projects.upgrade(call, Installer.POETRY, only=arguments.names[1:])
    match arguments.names:
        case ["install" | "sync" | "update", *_] if not arguments.has("only-root", "lock"):
            reading = _read(call, arguments, default_groups=True)
            step = replace(reading.step, sync=arguments.has("sync") or "sync" in arguments.names)
            record(call, _environment(call), [replace(reading, step=step)])
        case ["export", *_]:
            reading = _read(call, arguments, default_groups=False)
            return export(call, (reading,), arguments.last("output"))
        case ["config", key, value] | ["env", "use" as key, value]:
            call.image.settings[f"poetry.{key}"] = value
        case ["build", *_]:
            projects.build_wheel(call, ".", arguments.last("output"))
        case ["remove", *_]:
            named = Arguments(operands=arguments.operands[1:])
            projects.remove(call, named, _environment(call), Installer.POETRY)
        case ["add", *_] | ["source", "add", *_]:
            call.unchecked("what `poetry add` or `poetry source add` changes is not followed")
        case ["install" | "sync" | "update", *_]:
            pass
        case _:
            return other_installer(call)
    return CommandResult()


def _setting(call: Call, key: str) -> str:
    if variable := call.setting(f"POETRY_{re.sub('[.-]', '_', key).upper()}"):
        return variable
    folder = projects.project_folder(call, Installer.POETRY)
    if path := call.tree.host_path(absolute(folder, "poetry.toml")):
        node = reduce(Node.__getitem__, key.split("."), read_toml(path))
        if node:
            return str(node.value)
    return call.image.settings.get(f"poetry.{key}", "")


def _environment(call: Call) -> str:
    if (active := call.setting("VIRTUAL_ENV")) in call.image.environments:
        return active
    if _setting(call, "virtualenvs.create").lower() in ("false", "0"):
        return call.environment()
    folder = projects.project_folder(call, Installer.POETRY)
    prefix = absolute(folder, ".venv")
    in_project = _setting(call, "virtualenvs.in-project").lower() in ("true", "1")
    if not in_project and prefix not in call.image.environments:
        cache = _setting(call, "cache-dir") or "~/.cache/pypoetry"
        store = _setting(call, "virtualenvs.path") or f"{cache}/virtualenvs"
        prefix = call.path(f"{store}/project")
    if prefix in call.image.environments:
        return prefix
    python = choice_of(call.image, call.environment(_setting(call, "use") or "python3"))
    return call.create_environment(prefix, python)


def _read(call: Call, arguments: Arguments, *, default_groups: bool) -> Reading:
    listed = arguments.listed
    only = listed("only")
    selection = Selection(
        main=("main" in only or not only) and "main" not in listed("without"),
        default_groups=default_groups and not only,
        without=(*listed("without"), *(["dev"] if arguments.has("no-dev") else [])),
    )
    extras = (ALL,) if arguments.has("all-extras") else listed("extras")
    named = tuple(group for group in (*listed("with"), *only) if group != "main")
    groups = (ALL,) if arguments.has("all-groups") else named
    return projects.read_project(call, Installer.POETRY, extras, groups, selection)


HANDLERS: dict[str, Handler] = {"poetry": _poetry}

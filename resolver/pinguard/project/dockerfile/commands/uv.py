"""uv: its pip interface and its projects. pip-tools works the same way."""

from dataclasses import replace

from packaging.utils import canonicalize_name

from pinguard.model.build import Installer, Step
from pinguard.project.dockerfile.commands import projects, uv_pythons
from pinguard.project.dockerfile.commands.arguments import Arguments, parse
from pinguard.project.dockerfile.commands.call import UNDECIDED, Call, Handler, Result
from pinguard.project.dockerfile.commands.indexes import index_obstacle, read_indexes
from pinguard.project.dockerfile.commands.pip import install_folder, record, uninstall
from pinguard.project.dockerfile.commands.python import current, install_tool
from pinguard.project.dockerfile.commands.request import Request, as_gaps, locate
from pinguard.project.dockerfile.commands.settings import uv_settings
from pinguard.project.dockerfile.pythons import (
    create_environment,
)
from pinguard.project.dockerfile.text import Text
from pinguard.project.dockerfile.tree import absolute
from pinguard.project.pyproject.uv import settings
from pinguard.project.reading import ALL, Reading, Selection, merge
from pinguard.project.view import View


def _uv(call: Call) -> Result:
    head = call.parse("uv", leading=True)
    if not head.operands:
        return Result()
    command, *words = head.operands
    typed = parse(words, "uv", leading=command.value == "run")
    typed.options |= head.options
    arguments = uv_settings(call, typed)
    if folder := arguments.last("directory", "project"):
        call = replace(call, cwd=call.path(folder))
    if command.value == "pip" and typed.operands:
        return _pip(call, arguments.operands.pop(0).value, arguments, typed)
    handler = _COMMANDS.get(command.value)
    return handler(call, arguments) if handler and not arguments.has("dry-run") else Result()


def _pip(call: Call, command: str, arguments: Arguments, typed: Arguments) -> Result:
    if command in ("sync", "compile"):
        arguments = Arguments(arguments.options | {"requirement": arguments.operands})
    if command == "sync":
        arguments.options |= {"exact": [], "no-deps": []}
    request = Request(call, arguments, Installer.UV_PIP, typed)
    if command == "compile":
        return projects.export(call, tuple(request.readings()), arguments.last("output-file"))
    environment = _pip_environment(call, arguments)
    if command in ("install", "sync") and not arguments.has("dry-run"):
        *prebuilt, reading = request.readings()
        if reading.step.demands and not arguments.has("no-config"):
            reading = merge(reading, _project_settings(call))
        record(
            call, environment, (*prebuilt, reading), install_folder(call, arguments, environment)
        )
    elif command == "uninstall":
        uninstall(call, arguments, environment, Installer.UV_PIP)
    else:
        return UNDECIDED
    return Result()


def _project_settings(call: Call) -> Reading:
    """`uv pip` too obeys the constraints and indexes under [tool.uv]."""
    if not (project := projects.pyproject(call)):
        return Reading()
    folder, root = project
    return Reading(settings(root["tool"]["uv"], folder, View(lambda name: locate(call, name))))


def _pip_environment(call: Call, arguments: Arguments) -> str:
    chosen = arguments.last("python") or ""
    if "/" in chosen or chosen.startswith("."):
        is_prefix = call.path(chosen) in call.image.environments
        return call.path(chosen) if is_prefix else current(call, chosen)
    if not arguments.has("system"):
        above = projects.nearest(call, call.cwd, ".venv/bin/activate")
        for prefix in call.setting("VIRTUAL_ENV"), call.setting("CONDA_PREFIX"), f"{above}/.venv":
            if (
                prefix
                and (real := call.tree.trail(call.path(prefix))[-1]) in call.image.environments
            ):
                return real
    return current(call, chosen or "python3")


def _project_environment(call: Call, arguments: Arguments) -> str:
    name = call.setting("VIRTUAL_ENV") if arguments.has("active") else None
    name = name or call.setting("UV_PROJECT_ENVIRONMENT") or ".venv"
    prefix = absolute(projects.project_folder(call, Installer.UV_SYNC), name)
    if prefix in ("/usr", "/usr/local"):
        return current(call)
    if prefix in call.image.environments:
        return prefix
    return create_environment(
        call.image, prefix, uv_pythons.interpreter(call, arguments)[0], call.source
    )


def _read(call: Call, arguments: Arguments) -> Reading:
    has, values = arguments.has, arguments.values
    only = (*values("only-group"), *(["dev"] if has("only-dev") else []))
    selection = Selection(
        main=not only,
        default_groups=not only and not has("no-default-groups"),
        without=(*values("no-group"), *(["dev"] if has("no-dev") else [])),
        packages=(ALL,) if has("all-packages") else values("package"),
    )
    extras = (ALL,) if has("all-extras") else values("extra")
    if has("all-extras") and has("no-extra") and (project := projects.pyproject(call)):
        offered = project[1]["project"]["optional-dependencies"].names()
        extras = tuple(name for name in offered if name not in values("no-extra"))
    groups = (ALL,) if has("all-groups") else (*values("group"), *only)
    reading = projects.read_project(call, Installer.UV_SYNC, extras, groups, selection)
    skipped = {canonicalize_name(name) for name in values("no-install-package", "no-emit-package")}
    kept = (d for d in reading.step.demands if canonicalize_name(d.requirement.name) not in skipped)
    reading = replace(reading, step=replace(reading.step, demands=tuple(kept)))
    if any(demand.locked for demand in reading.step.demands):
        return reading
    reading = merge(reading, Reading(Step(indexes=read_indexes(arguments, Installer.UV_SYNC))))
    obstacle = index_obstacle(arguments)
    return as_gaps(reading, obstacle) if obstacle else reading


def _sync(call: Call, arguments: Arguments) -> Result:
    reading = _read(call, arguments)
    step = replace(reading.step, sync=not arguments.has("inexact"))
    record(call, _project_environment(call, arguments), [replace(reading, step=step)])
    return Result()


def _run(call: Call, arguments: Arguments) -> Result:
    if projects.nearest(call, call.cwd, "pyproject.toml") and not arguments.has("no-project"):
        environment = _project_environment(call, arguments)
        # After a `uv sync` it adds at most the default groups, which do not ship.
        if not arguments.has("no-sync") and not any(
            install.environment == environment for install in call.image.installs
        ):
            _sync(call, Arguments(arguments.options | {"inexact": []}))
    else:
        environment = _pip_environment(call, arguments)
    words = arguments.operands
    if arguments.has("module") or (words and words[0].value.endswith(".py")):
        start = ("python", "-m") if arguments.has("module") else ("python",)
        words = [*(Text.at(word, call.source) for word in start), *words]
    return call.within(environment).run(words)


def _add(call: Call, arguments: Arguments) -> Result:
    own = Arguments(
        {k: v for k, v in arguments.options.items() if k != "group"}, arguments.operands
    )
    readings = Request(call, own, Installer.UV_PIP, own).readings()
    record(call, _project_environment(call, arguments), readings)
    return Result()


def _build(call: Call, arguments: Arguments) -> Result:
    project = (arguments.names or ["."])[0]
    return projects.build_wheel(call, project, arguments.last("output-file"))


def _tool(call: Call, arguments: Arguments) -> Result:
    return install_tool(call, arguments.names)


def _export(call: Call, arguments: Arguments) -> Result:
    return projects.export(call, (_read(call, arguments),), arguments.last("output-file"))


def _compile(call: Call) -> Result:
    arguments = call.parse("pip")
    inputs = arguments.operands or [Text.at("requirements.in", call.source)]
    own = Arguments(arguments.options | {"requirement": inputs})
    readings = tuple(Request(call, own, Installer.PIP, own).readings())
    if call.name == "pip-sync":
        record(call, current(call), readings)
        return Result()
    usual = f"{inputs[0].value.removesuffix('.in').replace('pyproject.toml', 'requirements')}.txt"
    return projects.export(call, readings, arguments.last("output-file") or usual)


_COMMANDS = {
    "add": _add,
    "build": _build,
    "export": _export,
    "python": uv_pythons.python,
    "run": _run,
    "sync": _sync,
    "tool": _tool,
    "venv": uv_pythons.venv,
}
HANDLERS: dict[str, Handler] = {"uv": _uv, "pip-compile": _compile, "pip-sync": _compile}

"""uv: `uv pip`, and the commands that work on a project."""

from collections.abc import Callable
from dataclasses import replace

from packaging.requirements import Requirement

from pinguard.dockerfile.commands import projects, uv_pythons
from pinguard.dockerfile.commands.install import InstallCommand, as_unchecked, view_of
from pinguard.dockerfile.commands.pip import install_folder, record, uninstall
from pinguard.dockerfile.commands.python import current, install_tool
from pinguard.dockerfile.commands.settings import (
    blocker_in,
    over_configured,
    read_indexes,
    uv_settings,
)
from pinguard.dockerfile.knowledge import known
from pinguard.dockerfile.pythons import create_environment
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.call import UNDECIDED, Call, CommandResult, Handler
from pinguard.dockerfile.text import Text, is_known
from pinguard.dockerfile.tree import absolute
from pinguard.model.build import Indexes, Installer, RequirementLine, Step
from pinguard.project.pyproject import uv
from pinguard.project.reading import ALL, Reading, Selection, is_locked, merge

_ADDED = "uv.added"


def _pip(call: Call, command: str, arguments: Arguments, typed: Arguments) -> CommandResult:
    environment = _environment_for(call, arguments)
    if command == "uninstall":
        uninstall(call, arguments, environment, Installer.UV_PIP)
        return CommandResult()
    if command not in ("install", "sync", "compile"):
        return UNDECIDED
    if command != "install":
        arguments = Arguments(arguments.options | {"requirement": arguments.operands})
    if command == "sync":
        arguments.options |= {"exact": [], "no-deps": []}
    *prebuilt, own = InstallCommand(call, arguments, Installer.UV_PIP, typed).readings()
    readings = (*prebuilt, _configured(call, arguments, own) if own.step.demands else own)
    if command == "compile":
        return projects.export(call, readings, arguments.last("output-file"))
    record(call, environment, readings, install_folder(call, arguments, environment))
    return CommandResult()


def _configured(call: Call, arguments: Arguments, reading: Reading) -> Reading:
    """With the settings of the nearest uv.toml or pyproject.toml."""
    backend = arguments.last("torch-backend")
    folder = projects.nearest(call, "uv.toml", "pyproject.toml")
    if folder and not arguments.has("no-config"):
        place = (projects.pyproject(call, folder)["tool"]["uv"], folder, view_of(call))
        settings = uv.settings(*place, for_pip=True)
        indexes = over_configured(arguments, reading.step.indexes, settings.indexes)
        reading = merge(reading, Reading(settings))
        reading = replace(reading, step=replace(reading.step, indexes=indexes))
        tables = uv.option_tables(*place, for_pip=True)
        backend = backend or uv.option(tables, "torch-backend").text()
    return _with_torch_backend(call, reading, backend) if backend else reading


def _with_torch_backend(call: Call, reading: Reading, backend: str) -> Reading:
    """PyTorch's index also holds old releases of common packages, which uv does not take."""
    if backend == "auto" or not is_known(backend):
        reason = f"only the build knows what --torch-backend={backend} stands for"
        return as_unchecked(reading, reason)
    index = Indexes(known("uv.torch_index").format(backend), first_match=True)
    places = (
        RequirementLine(Requirement(n), call.source, indexes=index)
        for n in known("uv.torch_packages")
    )
    return merge(reading, Reading(Step(constraints=tuple(places))))


def _environment_for(call: Call, arguments: Arguments) -> str:
    chosen = arguments.last("python") or ""
    if "/" in chosen or chosen.startswith("."):
        is_prefix = call.path(chosen) in call.image.environments
        return call.path(chosen) if is_prefix else current(call, chosen)
    above = projects.nearest(call, ".venv/bin/activate")
    prefixes = call.setting("VIRTUAL_ENV"), call.setting("CONDA_PREFIX"), above and f"{above}/.venv"
    for prefix in filter(None, () if arguments.has("system") else prefixes):
        if (real := call.tree.link_chain(call.path(prefix))[-1]) in call.image.environments:
            return real
    return current(call, chosen or "python3")


def _sync(call: Call, arguments: Arguments) -> CommandResult:
    if arguments.has("script"):
        call.unchecked("the inline metadata of a script is not read")
        return CommandResult()
    reading = _read(call, arguments)
    # What `uv add` brought is in the build's pyproject.toml, though not in the one that is read.
    exact = not arguments.has("inexact") and _ADDED not in call.image.settings
    step = replace(reading.step, sync=exact)
    record(call, _environment(call, arguments), [replace(reading, step=step)])
    return CommandResult()


def _run(call: Call, arguments: Arguments) -> CommandResult:
    if projects.nearest(call, "pyproject.toml") and not arguments.has("no-project"):
        environment = _synced(call, arguments)
    else:
        environment = _environment_for(call, arguments)
    words = arguments.operands
    if arguments.has("module") or (words and words[0].value.endswith(".py")):
        start = ("python", "-m") if arguments.has("module") else ("python",)
        words = [*(Text.at(word, call.source) for word in start), *words]
    return call.within(environment).run(words)


def _add(call: Call, arguments: Arguments) -> CommandResult:
    # Here these two say where the requirement goes, and what is asked of it.
    options = {k: v for k, v in arguments.options.items() if k not in ("group", "extra")}
    own = Arguments(options, arguments.operands)
    record(call, _synced(call, own), InstallCommand(call, own, Installer.UV_PIP, own).readings())
    call.image.settings[_ADDED] = "true"
    return CommandResult()


def _remove(call: Call, arguments: Arguments) -> CommandResult:
    projects.remove(call, arguments, _environment(call, arguments), Installer.UV_PIP)
    return CommandResult()


def _lock(call: Call, arguments: Arguments) -> CommandResult:
    if arguments.has("upgrade", "upgrade-package"):
        only = () if arguments.has("upgrade") else arguments.values("upgrade-package")
        projects.upgrade(call, Installer.UV_SYNC, only)
    return CommandResult()


def _build(call: Call, arguments: Arguments) -> CommandResult:
    project = (arguments.names or ["."])[0]
    return projects.build_wheel(call, project, arguments.last("output-file"))


def _export(call: Call, arguments: Arguments) -> CommandResult:
    return projects.export(call, (_read(call, arguments),), arguments.last("output-file"))


def _synced(call: Call, arguments: Arguments) -> str:
    """Sync only an empty environment: a filled one would gain default groups at most."""
    environment = _environment(call, arguments)
    filled = any(install.environment == environment for install in call.image.installs)
    if projects.nearest(call, "pyproject.toml") and not (filled or arguments.has("no-sync")):
        _sync(call, Arguments(arguments.options | {"inexact": []}))
    return environment


def _environment(call: Call, arguments: Arguments) -> str:
    name = call.setting("VIRTUAL_ENV") if arguments.has("active") else None
    name = name or call.setting("UV_PROJECT_ENVIRONMENT") or ".venv"
    prefix = absolute(projects.project_folder(call, Installer.UV_SYNC), name)
    if prefix in ("/usr", "/usr/local"):
        return current(call)
    if prefix in call.image.environments:
        return prefix
    python, _ = uv_pythons.interpreter(call, arguments)
    return create_environment(call.image, prefix, python, call.source)


def _read(call: Call, arguments: Arguments) -> Reading:
    _lock(call, arguments)
    groups = arguments.listed("group", "only-group") + _dev(arguments, "only-dev")
    groups = (ALL,) if arguments.has("all-groups") else groups
    extras, selection = _extras(call, arguments), _selection(call, arguments)
    reading = projects.read_project(call, Installer.UV_SYNC, extras, groups, selection)
    reading = projects.without(reading, arguments.listed("no-install-package", "no-emit-package"))
    if is_locked(reading.step):
        return reading
    if blocker := blocker_in(arguments):
        return as_unchecked(reading, blocker)
    typed = read_indexes(arguments, Installer.UV_SYNC)
    indexes = over_configured(arguments, typed, reading.step.indexes)
    return replace(reading, step=replace(reading.step, indexes=indexes))


def _extras(call: Call, arguments: Arguments) -> tuple[str, ...]:
    if not arguments.has("all-extras"):
        return arguments.listed("extra")
    if not arguments.has("no-extra"):
        return (ALL,)
    offered = projects.pyproject(call)["project"]["optional-dependencies"].names()
    return tuple(name for name in offered if name not in arguments.listed("no-extra"))


def _selection(call: Call, arguments: Arguments) -> Selection:
    packages = (ALL,) if arguments.has("all-packages") else arguments.listed("package")
    own = projects.nearest(call, "pyproject.toml")
    if not packages and own and own != projects.project_folder(call, Installer.UV_SYNC):
        packages = tuple(projects.pyproject(call, own)["project"]["name"].texts())
    only_groups = arguments.has("only-group", "only-dev")
    return Selection(
        main=not only_groups,
        default_groups=not only_groups and not arguments.has("no-default-groups"),
        without=arguments.listed("no-group") + _dev(arguments, "no-dev"),
        packages=packages,
    )


def _dev(arguments: Arguments, flag: str) -> tuple[str, ...]:
    return ("dev",) if arguments.has(flag) else ()


_COMMANDS: dict[str, Callable[[Call, Arguments], CommandResult]] = {
    "add": _add,
    "build": _build,
    "export": _export,
    "lock": _lock,
    "python": uv_pythons.python,
    "remove": _remove,
    "run": _run,
    "sync": _sync,
    "tool": lambda call, arguments: install_tool(call, arguments.names),
    "venv": uv_pythons.venv,
}


def _uv(call: Call) -> CommandResult:
    head = call.parse("uv", leading=True)
    if not head.operands:
        return CommandResult()
    command, *words = head.operands
    typed = parse(words, "uv", leading=command.value == "run")
    typed.options |= head.options
    arguments = uv_settings(call, typed)
    if folder := arguments.last("directory", "project"):
        call = replace(call, cwd=call.path(folder))
    if arguments.has("dry-run"):
        return call.assumed_success()
    if command.value == "pip" and typed.operands:
        return _pip(call, arguments.operands.pop(0).value, arguments, typed)
    handler = _COMMANDS.get(command.value)
    return handler(call, arguments) if handler else CommandResult()


HANDLERS: dict[str, Handler] = {"uv": _uv}

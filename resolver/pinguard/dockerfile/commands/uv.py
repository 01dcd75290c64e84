"""`uv pip`, and the commands of uv that work on a project."""

from dataclasses import replace

from packaging.requirements import Requirement

from pinguard.dockerfile.commands import projects, uv_python
from pinguard.dockerfile.commands.install import InstallCommand, as_unchecked, view_of
from pinguard.dockerfile.commands.pip import export, record, uninstall
from pinguard.dockerfile.commands.python import other_installer, tool
from pinguard.dockerfile.commands.settings import blocker_in, read_indexes, uv_settings
from pinguard.dockerfile.knowledge import known
from pinguard.dockerfile.paths import absolute
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.call import UNDECIDED, Call, CommandResult, Handler
from pinguard.dockerfile.text import Text, is_known, unknown
from pinguard.model.build import Indexes, Installer, RequirementLine, Step
from pinguard.project.pyproject import uv
from pinguard.project.reading import ALL, Reading, Selection, is_locked, joined_indexes, merge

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
        return export(call, readings, arguments.last("output-file"))
    record(call, environment, readings, arguments)
    return CommandResult()


def _over_configured(arguments: Arguments, typed: Indexes, configured: Indexes) -> Indexes:
    """uv's options come before the settings in its files."""
    decisive = typed if arguments.has("index-strategy") else configured
    both = joined_indexes(typed, configured, Installer.UV_PIP)
    return replace(both, first_match=decisive.first_match, strategy=decisive.strategy)


def _configured(call: Call, arguments: Arguments, reading: Reading) -> Reading:
    """With the settings of the nearest uv.toml or pyproject.toml."""
    backend = arguments.last("torch-backend")
    folder = projects.nearest(call, "uv.toml", "pyproject.toml")
    if folder and not arguments.has("no-config"):
        place = (projects.pyproject(call, folder)["tool"]["uv"], folder, view_of(call))
        settings = uv.settings(*place, for_pip=True)
        indexes = _over_configured(arguments, reading.step.indexes, settings.indexes)
        reading = merge(reading, Reading(settings))
        reading = replace(reading, step=replace(reading.step, indexes=indexes))
        tables = uv.option_tables(*place, for_pip=True)
        backend = backend or uv.option(tables, "torch-backend").text()
    return _with_torch_backend(call, reading, backend) if backend else reading


def _with_torch_backend(call: Call, reading: Reading, backend: str) -> Reading:
    """PyTorch's index also holds old releases of common packages, which uv does not take."""
    if backend == "auto":
        # uv asks the driver, which a build does not have, unless a variable stands in for it.
        stated = any(map(call.setting, known("uv.accelerator_variables")))
        backend = unknown("auto") if stated else "cpu"
    if not is_known(backend):
        return as_unchecked(reading, f"only the build knows --torch-backend={backend}")
    index = Indexes(known("uv.torch_index").format(backend), first_match=True)
    packages = map(Requirement, known("uv.torch_packages"))
    lines = tuple(RequirementLine(package, call.source, indexes=index) for package in packages)
    return merge(reading, Reading(Step(constraints=lines)))


def _environment_for(call: Call, arguments: Arguments) -> str:
    chosen = arguments.last("python") or ""
    if "/" in chosen or chosen.startswith("."):
        is_prefix = call.path(chosen) in call.image.environments
        return call.path(chosen) if is_prefix else call.environment(chosen)
    above = projects.nearest(call, ".venv/bin/activate")
    prefixes = call.setting("VIRTUAL_ENV"), call.setting("CONDA_PREFIX"), above and f"{above}/.venv"
    for prefix in filter(None, () if arguments.has("system") else prefixes):
        if (real := call.tree.link_chain(call.path(prefix))[-1]) in call.image.environments:
            return real
    return call.environment(chosen or "python3")


def _sync(call: Call, arguments: Arguments) -> None:
    if arguments.has("script"):
        call.unchecked("the inline metadata of a script is not read")
        return
    reading = _read(call, arguments)
    # What `uv add` brought is in the build's pyproject.toml, though not in the one that is read.
    exact = not arguments.has("inexact") and _ADDED not in call.image.settings
    step = replace(reading.step, sync=exact)
    record(call, _environment(call, arguments), [replace(reading, step=step)])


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


def _add(call: Call, arguments: Arguments) -> None:
    # For `uv add`, --group and --extra describe the new requirement and select nothing.
    options = {k: v for k, v in arguments.options.items() if k not in ("group", "extra")}
    own = Arguments(options, arguments.operands)
    record(call, _synced(call, own), InstallCommand(call, own, Installer.UV_PIP, own).readings())
    call.image.settings[_ADDED] = "true"


def _lock(call: Call, arguments: Arguments) -> None:
    if arguments.has("upgrade", "upgrade-package"):
        only = () if arguments.has("upgrade") else arguments.values("upgrade-package")
        projects.upgrade(call, Installer.UV_SYNC, only)


def _synced(call: Call, arguments: Arguments) -> str:
    """Sync as `uv run` does. After an earlier install, only extras or groups are worth a step."""
    environment = _environment(call, arguments)
    filled = any(install.environment == environment for install in call.image.installs)
    gains = not filled or arguments.has("extra", "all-extras", "group", "all-groups", "package")
    if projects.nearest(call, "pyproject.toml") and gains and not arguments.has("no-sync"):
        _sync(call, Arguments(arguments.options | {"inexact": []}))
    return environment


def _environment(call: Call, arguments: Arguments) -> str:
    name = call.setting("VIRTUAL_ENV") if arguments.has("active") else None
    name = name or call.setting("UV_PROJECT_ENVIRONMENT") or ".venv"
    prefix = absolute(projects.project_folder(call, Installer.UV_SYNC), name)
    if prefix in ("/usr", "/usr/local"):
        return call.environment()
    if prefix in call.image.environments:
        return prefix
    python, _ = uv_python.find_interpreter(call, arguments)
    return call.create_environment(prefix, python, seeded=False)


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
    indexes = _over_configured(arguments, typed, reading.step.indexes)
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


def _subcommand(call: Call, command: str, arguments: Arguments) -> CommandResult:
    match command:
        case "add":
            _add(call, arguments)
        case "remove":
            projects.remove(call, arguments, _environment(call, arguments), Installer.UV_PIP)
        case "lock":
            _lock(call, arguments)
        case "sync":
            _sync(call, arguments)
        case "build":
            projects.build_wheel(call, (arguments.names or ["."])[0], arguments.last("output-file"))
        case "export":
            return export(call, (_read(call, arguments),), arguments.last("output-file"))
        case "run":
            return _run(call, arguments)
        case "python":
            return uv_python.python(call, arguments)
        case "venv":
            return uv_python.venv(call, arguments)
        case _:
            return other_installer(call)
    return CommandResult()


def _uv(call: Call) -> CommandResult:
    head = call.parse("uv", leading=True)
    if not head.operands:
        return CommandResult()
    command, *words = head.operands
    if command.value == "tool":
        return tool(call, words)
    typed = parse(words, "uv", leading=command.value == "run")
    typed.options |= head.options
    arguments = uv_settings(call, typed)
    if folder := arguments.last("directory", "project"):
        call = replace(call, cwd=call.path(folder))
    if arguments.has("dry-run"):
        return call.assumed_success()
    if command.value == "pip" and typed.operands:
        return _pip(call, arguments.operands.pop(0).value, arguments, typed)
    return _subcommand(call, command.value, arguments)


HANDLERS: dict[str, Handler] = {"uv": _uv}

"""uv: `uv pip`, the commands that work on a project, and the interpreter that it picks."""

import re
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from pinguard.data import table
from pinguard.dockerfile.commands import projects
from pinguard.dockerfile.commands.install import InstallCommand, as_unchecked, view_of
from pinguard.dockerfile.commands.pip import export, record, uninstall
from pinguard.dockerfile.commands.python import other_installer, tool
from pinguard.dockerfile.commands.settings import blocker_in, read_indexes, uv_settings
from pinguard.dockerfile.knowledge import known, mentions
from pinguard.dockerfile.paths import absolute
from pinguard.dockerfile.pythons import add_interpreter, choice_of, make_default, minor_in
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.call import QUIET, UNDECIDED, Call, CommandResult, Handler
from pinguard.dockerfile.state import StageState
from pinguard.dockerfile.text import Text, is_known, unknown
from pinguard.model.build import Indexes, Installer, PythonChoice, RequirementLine, Step
from pinguard.project.pyproject import uv
from pinguard.project.reading import ALL, Reading, Selection, is_locked, joined_indexes, merge

_ADDED = "uv.added"
_MINORS = [f"3.{number}" for number in range(7, 100)]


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
    """A filled environment gains default groups at most, unless the command asks for more."""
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
    python, _ = _interpreter(call, arguments)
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


def _interpreter(call: Call, arguments: Arguments) -> tuple[PythonChoice, str]:
    """The interpreter that uv would pick, and the environment that belongs to it."""
    pinned = projects.nearest(call, ".python-version")
    text = call.tree.read(absolute(pinned, ".python-version")) if pinned else None
    request = arguments.last("python") or (re.sub("#.*", "", text.value).strip() if text else "")
    request = request or _required_by_project(call)
    managed = [each for each in call.image.providers.values() if each.provider == "uv"]
    version = None if "/" in request else minor_in(request)
    environment = call.environment(request if "/" in request else version or "python3")
    found = choice_of(call.image, environment)
    if version and found.version and found.provider == "image":
        return PythonChoice(version, "uv", source=call.source), environment
    return managed[-1] if managed and not request else found, environment


def _required_by_project(call: Call) -> str:
    """uv fetches the newest Python that `requires-python` allows, if the image has no such one."""
    image = call.image
    try:
        allowed = SpecifierSet(projects.pyproject(call)["project"]["requires-python"].text())
    except InvalidSpecifier:
        return ""
    fitting = [minor for minor in _MINORS if any(allowed.filter((minor, f"{minor}.99")))]
    if not fitting or image.base_python in fitting:
        return ""
    if added := [version for version in image.providers if version in fitting]:
        return added[-1]
    is_capped = _MINORS[-1] not in fitting
    own = image.base_python or _distribution_python(image)
    if len(fitting) == 1 or (is_capped and not _has_unknown_python(image)):
        return fitting[-1]
    if own is None or own in fitting:
        return ""
    # The newest of all changes with the release of uv, so the oldest that fits stands in for it.
    return fitting[-1] if is_capped else fitting[0]


def _has_unknown_python(image: StageState) -> bool:
    if image.base_python:
        return False
    installed = any(package.name.startswith("python3") for package in image.os_packages)
    return installed or not mentions("base.without_python", image.base)


def _distribution_python(image: StageState) -> str | None:
    """The only Python that a bare image can have, unless the build names another."""
    named = re.search(r"(ubuntu|debian):?(\d+(?:\.\d\d)?)", image.base)
    if not named or not mentions("base.without_python", image.base):
        return None
    return minor_in(table("distros")["release"][named[1]].get(named[2], {}).get("python", ""))


def _venv(call: Call, arguments: Arguments) -> CommandResult:
    name = (arguments.names or [call.setting("UV_PROJECT_ENVIRONMENT") or ".venv"])[0]
    choice, environment = _interpreter(call, arguments)
    system_site = environment if arguments.has("system-site-packages") else None
    seeded = arguments.has("seed") or bool(call.setting("UV_VENV_SEED"))
    call.create_environment(call.path(name), choice, system_site, seeded=seeded)
    return QUIET


def _python(call: Call, arguments: Arguments) -> CommandResult:
    verb, *names = arguments.names or [""]
    version = minor_in(names[0] if names else arguments.last("python") or "")
    if verb == "pin" and version:
        call.write(call.path(".python-version"), call.prints(version).output)
    elif verb == "install" and version:
        add_interpreter(call.image, version, "uv", call.source)
        if arguments.has("default"):
            make_default(call.image, f"python{version}")
    elif verb == "find":
        choice = PythonChoice(version) if version else _interpreter(call, arguments)[0]
        return call.prints(f"/usr/bin/python{choice.version or 3}")
    return QUIET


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
            return _python(call, arguments)
        case "venv":
            return _venv(call, arguments)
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

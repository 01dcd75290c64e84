"""The commands of uv that work on a project."""

from dataclasses import replace

from pinguard.dockerfile.commands import projects, uv_pip, uv_pythons
from pinguard.dockerfile.commands.indexes import obstacle_in, over_configured, read_indexes
from pinguard.dockerfile.commands.pip import record
from pinguard.dockerfile.commands.python import current
from pinguard.dockerfile.commands.request import Request, as_gaps
from pinguard.dockerfile.pythons import create_environment
from pinguard.dockerfile.shell.arguments import Arguments
from pinguard.dockerfile.shell.call import Call, Result
from pinguard.dockerfile.text import Text
from pinguard.dockerfile.tree import absolute
from pinguard.model.build import Installer
from pinguard.project.reading import ALL, Reading, Selection, is_locked

_ADDED = "uv.added"


def sync(call: Call, arguments: Arguments) -> Result:
    if arguments.has("script"):
        call.gap("the inline metadata of a script is not read")
        return Result()
    reading = _read(call, arguments)
    # What `uv add` brought is in the build's pyproject.toml, though not in the one that is read.
    exact = not arguments.has("inexact") and _ADDED not in call.image.settings
    step = replace(reading.step, sync=exact)
    record(call, _environment(call, arguments), [replace(reading, step=step)])
    return Result()


def run(call: Call, arguments: Arguments) -> Result:
    if projects.nearest(call, "pyproject.toml") and not arguments.has("no-project"):
        environment = _synced(call, arguments)
    else:
        environment = uv_pip.environment_for(call, arguments)
    words = arguments.operands
    if arguments.has("module") or (words and words[0].value.endswith(".py")):
        start = ("python", "-m") if arguments.has("module") else ("python",)
        words = [*(Text.at(word, call.source) for word in start), *words]
    return call.within(environment).run(words)


def add(call: Call, arguments: Arguments) -> Result:
    # Here these two say where the requirement goes, and what is asked of it.
    options = {k: v for k, v in arguments.options.items() if k not in ("group", "extra")}
    own = Arguments(options, arguments.operands)
    record(call, _synced(call, own), Request(call, own, Installer.UV_PIP, own).readings())
    call.image.settings[_ADDED] = "true"
    return Result()


def remove(call: Call, arguments: Arguments) -> Result:
    projects.remove(call, arguments, _environment(call, arguments), Installer.UV_PIP)
    return Result()


def lock(call: Call, arguments: Arguments) -> Result:
    if arguments.has("upgrade", "upgrade-package"):
        only = () if arguments.has("upgrade") else arguments.values("upgrade-package")
        projects.upgrade(call, Installer.UV_SYNC, only)
    return Result()


def build(call: Call, arguments: Arguments) -> Result:
    project = (arguments.names or ["."])[0]
    return projects.build_wheel(call, project, arguments.last("output-file"))


def export(call: Call, arguments: Arguments) -> Result:
    return projects.export(call, (_read(call, arguments),), arguments.last("output-file"))


def _synced(call: Call, arguments: Arguments) -> str:
    """The environment. After a `uv sync` at most default groups are added, which do not ship."""
    environment = _environment(call, arguments)
    filled = any(install.environment == environment for install in call.image.installs)
    if projects.nearest(call, "pyproject.toml") and not (filled or arguments.has("no-sync")):
        sync(call, Arguments(arguments.options | {"inexact": []}))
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
    lock(call, arguments)
    groups = arguments.listed("group", "only-group") + _dev(arguments, "only-dev")
    groups = (ALL,) if arguments.has("all-groups") else groups
    extras, selection = _extras(call, arguments), _selection(call, arguments)
    reading = projects.read_project(call, Installer.UV_SYNC, extras, groups, selection)
    reading = projects.without(reading, arguments.listed("no-install-package", "no-emit-package"))
    if is_locked(reading.step):
        return reading
    if obstacle := obstacle_in(arguments):
        return as_gaps(reading, obstacle)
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

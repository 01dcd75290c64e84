"""pip-compile and pip-sync."""

from pinguard.dockerfile.commands import projects
from pinguard.dockerfile.commands.install import InstallCommand
from pinguard.dockerfile.commands.pip import record
from pinguard.dockerfile.commands.python import current
from pinguard.dockerfile.commands.settings import pip_settings
from pinguard.dockerfile.shell.arguments import Arguments
from pinguard.dockerfile.shell.call import Call, CommandResult, Handler
from pinguard.dockerfile.text import Text
from pinguard.model.build import Installer
from pinguard.project.reading import Reading


def _compile(call: Call) -> CommandResult:
    arguments = call.parse("pip")
    first = (arguments.names or ["requirements.in"])[0]
    usual = f"{first.removesuffix('.in').replace('pyproject.toml', 'requirements')}.txt"
    readings = _read(call, arguments, "requirements.in")
    return projects.export(call, readings, arguments.last("output-file") or usual)


def _sync(call: Call) -> CommandResult:
    record(call, current(call), _read(call, call.parse("pip"), "requirements.txt"))
    return CommandResult()


def _read(call: Call, arguments: Arguments, default: str) -> tuple[Reading, ...]:
    inputs = arguments.operands or [Text.at(default, call.source)]
    typed = Arguments(arguments.options | {"requirement": inputs})
    settings = pip_settings(call, typed, current(call))
    return tuple(InstallCommand(call, settings, Installer.PIP, typed).readings())


HANDLERS: dict[str, Handler] = {"pip-compile": _compile, "pip-sync": _sync}

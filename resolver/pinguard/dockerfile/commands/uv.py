"""uv: the options that all its commands share, and which command is meant."""

from collections.abc import Callable
from dataclasses import replace

from pinguard.dockerfile.commands import uv_pip, uv_projects, uv_pythons
from pinguard.dockerfile.commands.python import install_tool
from pinguard.dockerfile.commands.settings import uv_settings
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.call import Call, Handler, Result

_COMMANDS: dict[str, Callable[[Call, Arguments], Result]] = {
    "add": uv_projects.add,
    "build": uv_projects.build,
    "export": uv_projects.export,
    "lock": uv_projects.lock,
    "python": uv_pythons.python,
    "remove": uv_projects.remove,
    "run": uv_projects.run,
    "sync": uv_projects.sync,
    "tool": lambda call, arguments: install_tool(call, arguments.names),
    "venv": uv_pythons.venv,
}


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
    if arguments.has("dry-run"):
        return call.presumed()
    if command.value == "pip" and typed.operands:
        return uv_pip.pip(call, arguments.operands.pop(0).value, arguments, typed)
    handler = _COMMANDS.get(command.value)
    return handler(call, arguments) if handler else Result()


HANDLERS: dict[str, Handler] = {"uv": _uv}

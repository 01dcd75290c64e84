"""The interpreter: `-m pip`, `-m venv`, setup.py, and programs that may install something."""

import posixpath
import re
from collections.abc import Sequence

from pinguard.dockerfile.commands.edits import note_named_files
from pinguard.dockerfile.commands.pip import pip
from pinguard.dockerfile.knowledge import is_one_of, mentions
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.pythons import choice_of, note_new_pip
from pinguard.dockerfile.shell.arguments import parse
from pinguard.dockerfile.shell.call import QUIET, Call, CommandResult, Handler
from pinguard.dockerfile.text import Text
from pinguard.dockerfile.tree import Written
from pinguard.project.spec_syntax import leading_name

_OTHER_INSTALLERS = ("pipenv", "pdm", "hatch", "rye", "flit", "mim", "maturin")


def python(call: Call) -> CommandResult:
    environment = call.environment(call.program)
    words = list(call.words)
    while words and re.fullmatch(r"-[BEIOPSbdqsuv]+|-[WX].*", words[0].value):
        del words[: 2 if words[0].value in ("-W", "-X") else 1]
    first = words[0].value if words else "-"
    if first in ("-V", "--version"):
        return call.assumed_success()
    if first == "-m" and words[1:]:
        return _module(call.running(words[1:]), environment)
    if first.startswith("-m") and first[2:]:
        return _module(call.running([words[0][2:], *words[1:]]), environment)
    if first == "-c":
        return _scan_code(call, Text.join(words[1:2]), "Python code")
    return _script(call.running(words or [Text.at("-", call.source)]), environment)


def _module(call: Call, environment: str) -> CommandResult:
    if call.program == "pip":
        return pip(call, environment)
    if call.program in ("venv", "virtualenv"):
        return _venv(call, environment)
    if call.program == "ensurepip":
        note_new_pip(call.image, environment)
        return QUIET
    if call.program == "build":
        arguments = call.parse()
        project = (arguments.names or ["."])[0]
        folder = arguments.last("outdir") or f"{project}/dist"
        return _as_pip(call, environment, "wheel", "--no-deps", "-w", folder, project)
    if call.program in ("uv", "poetry", "pipx", "piptools", "conda", *_OTHER_INSTALLERS):
        return call.shell.dispatch(call)
    if isinstance(file := call.open(f"{call.program.replace('.', '/')}.py"), Written):
        return _scan_code(call, file.text, call.program)
    installs = mentions("python.installing_names", call.program) or "install" in call.parse().names
    if installs and not is_one_of("commands.harmless", call.program):
        call.unchecked(f"the module {call.program} may install something", system=True)
    return call.assumed_success()


def _as_pip(call: Call, environment: str, *words: str) -> CommandResult:
    return pip(call.running([Text.at(word, call.source) for word in ("pip", *words)]), environment)


def _script(call: Call, environment: str) -> CommandResult:
    origin, values = call.origin(call.program), call.values
    if mentions("installers.of_pip", origin):
        note_new_pip(call.image, environment)
        if call.parse("pip").names:
            return _as_pip(call, environment, "install", *values)
    if mentions("installers.without_libraries", origin):
        return CommandResult()
    if call.name == "setup.py":
        project = posixpath.dirname(call.path(call.program))
        if "install" in values or "develop" in values:
            return _as_pip(call, environment, "install", project)
        if "bdist_wheel" in values:
            folder = parse(call.words, "setup").last("dist-dir") or "dist"
            return _as_pip(call, environment, "wheel", "--no-deps", "-w", folder, project)
        return call.assumed_success()
    if isinstance(file := call.open(call.program), Written):
        return _scan_code(call, file.text, "Python code" if call.program == "-" else call.program)
    installs = mentions("python.installing_names", call.line)
    gpu = installs and is_about_gpus(f"{origin} {call.line}")
    call.unchecked(f"the script {origin} is not in the repository", system=installs, gpu=gpu)
    return call.assumed_success()


def _scan_code(call: Call, code: Text, name: str) -> CommandResult:
    """Python is not followed. It is unchecked if it may change what gets installed."""
    if mentions("python.installing_code", code.value):
        gpu = is_about_gpus(code.value) and mentions("python.installing_names", code.value)
        call.unchecked(f"{name} may install something", system=True, gpu=gpu)
    elif mentions("python.editing_code", code.value):
        if mentions("python.requirement_files", f"{code.value} {call.line}"):
            call.unchecked(f"{name} may rewrite a requirements file")
        else:
            note_named_files(call, f"{code.value} {call.line}")
    return call.assumed_success()


def _venv(call: Call, environment: str) -> CommandResult:
    arguments = call.parse("venv")
    if interpreter := arguments.last("python"):
        environment = call.environment(interpreter)
    system_site = environment if arguments.has("system-site-packages") else None
    for name in arguments.names:
        choice = choice_of(call.image, environment)
        call.create_environment(call.path(name), choice, system_site)
    return QUIET


def tool(call: Call, words: Sequence[Text]) -> CommandResult:
    """pipx and `uv tool`, whose environments are not followed."""
    verb, *rest = words or [Text()]
    if verb.value == "run":
        return _run_tool(call, rest)
    if verb.value not in ("install", "inject"):
        return other_installer(call)
    for name in parse(rest, "tool").names:
        if not is_one_of("python.tools", leading_name(name) or ""):
            call.unchecked(f"{name} is installed as a tool, in an environment of its own")
    return CommandResult()


def _run_tool(call: Call, words: Sequence[Text]) -> CommandResult:
    """The tool's own environment is thrown away. What counts is what the tool does."""
    name, *rest = parse(words, "tool", leading=True).operands or [Text()]
    return call.run([name.rewritten(leading_name(name.value) or name.value), *rest])


def other_installer(call: Call) -> CommandResult:
    """A subcommand that is not followed, and that counts unless it is known to install nothing."""
    verbs = " ".join(call.parse().names[:2])
    if verbs and not is_one_of("python.harmless_verbs", verbs):
        call.unchecked(f"`{call.name} {call.parse().names[0]}` is not followed")
    return call.assumed_success()


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_OTHER_INSTALLERS, other_installer),
    "pipx": lambda call: tool(call, call.parse(leading=True).operands),
    "uvx": lambda call: _run_tool(call, call.words),
    "python": python,
    "virtualenv": lambda call: _venv(call, call.environment()),
}

"""pip and pip-tools, and the recording of what any installer installs."""

from collections.abc import Iterable
from dataclasses import replace

from pinguard.dockerfile.commands.install import InstallCommand, as_unchecked, locate, not_read
from pinguard.dockerfile.commands.settings import pip_config, pip_settings
from pinguard.dockerfile.knowledge import is_one_of
from pinguard.dockerfile.pythons import builder_of, note_new_pip
from pinguard.dockerfile.shell.arguments import Arguments
from pinguard.dockerfile.shell.call import UNDECIDED, Call, CommandResult, Handler
from pinguard.dockerfile.state import Install
from pinguard.dockerfile.text import Text, is_known
from pinguard.dockerfile.tree import WHEELS, Exported
from pinguard.model.build import Installer, Step, Transfer
from pinguard.project.reading import Reading, merge
from pinguard.project.requirements import read_requirements
from pinguard.project.spec_syntax import leading_name

_UNDECIDED = "installed or removed under a condition that cannot be decided"
_CROSS = ("platform", "python-platform", "python-version")
"""With these, an installer chooses wheels for another system than its own."""


def record(
    call: Call, environment: str, readings: Iterable[Reading], arguments: Arguments | None = None
) -> None:
    folder = _install_folder(call, arguments, environment) if arguments else None
    arguments = arguments or Arguments({})
    transfer = Transfer.PACKAGES if arguments.has("target") else Transfer.PREFIX
    here = builder_of(call.image, environment, transfer, chooses=not arguments.has(*_CROSS))
    for reading in readings:
        maker = reading.step.builder or here
        builder = maker if maker.chooses else here
        reading = replace(reading, step=replace(reading.step, builder=builder))
        if call.shell.uncertain:
            reading = as_unchecked(reading, _UNDECIDED)
        step = reading.step if reading.step.source else None
        unchecked = tuple(
            replace(each, system_libraries=True, gpu_libraries=True)
            if is_one_of("libraries.wheels", each.package or "")
            else each
            for each in reading.gaps
        )
        call.image.installs.append(Install(environment, step, unchecked, maker.image, folder))
        if step and any(line.requirement.name.lower() == "pip" for line in step.demands):
            note_new_pip(call.image, environment)


def _install_folder(call: Call, arguments: Arguments, environment: str) -> str | None:
    if folder := arguments.last("target", "prefix", "root"):
        return call.path(folder)
    # pip falls back on the user's own folder where it may not write to the system's.
    unprivileged = call.image.user not in ("root", "0") and not environment.startswith("/")
    if arguments.has("user") or unprivileged:
        return call.path(call.setting("PYTHONUSERBASE") or "~/.local")
    return None


def pip(call: Call, environment: str) -> CommandResult:
    typed = call.parse("pip")
    command = typed.operands.pop(0).value if typed.operands else ""
    arguments = pip_settings(call, typed, environment)
    makes_wheels = command != "install"
    install = InstallCommand(call, arguments, Installer.PIP, typed, makes_wheels)
    if arguments.has("dry-run", "help"):
        return CommandResult()
    if command == "install":
        record(call, environment, install.readings(), arguments)
    elif command in ("wheel", "download"):
        maker = builder_of(
            call.image, environment, Transfer.WHEELS, chooses=not arguments.has(*_CROSS)
        )
        made = (replace(r, step=replace(r.step, builder=maker)) for r in install.readings())
        keep_wheels(call, arguments.last("wheel-dir", "dest") or ".", made)
    elif command == "uninstall":
        uninstall(call, typed, environment, Installer.PIP)
    elif command == "config":
        pip_config(call, typed, environment)
    elif command in ("show", "check", "list", "freeze"):
        return UNDECIDED
    elif not is_known(command):
        call.unchecked("only the build knows what this call of pip does")
    return CommandResult()


def keep_wheels(call: Call, folder: str, readings: Iterable[Reading]) -> None:
    if call.shell.uncertain:
        readings = [as_unchecked(reading, _UNDECIDED) for reading in readings]
    path = call.path(f"{folder}/{WHEELS}")
    before = call.tree.files.get(path)
    earlier = before.readings if isinstance(before, Exported) else ()
    call.tree.put(path, Exported((*earlier, *readings)))


def uninstall(call: Call, arguments: Arguments, environment: str, installer: Installer) -> None:
    names = [name for name in arguments.names if is_known(name)]
    parts = [
        not_read(f"only the build knows what is uninstalled: {name}", call.source)
        for name in arguments.names
        if not is_known(name)
    ]
    for name in arguments.values("requirement"):
        if content := locate(call, name):
            listed = read_requirements(content, env={}, locate=lambda _: None, seen_as=name)
            names += [line.requirement.name for line in listed.step.demands]
    removes = tuple(filter(None, map(leading_name, names)))
    step = Step(removes=removes, installer=installer, source=call.source, run=call.place)
    record(call, environment, [merge(Reading(step), *parts)])


def export(call: Call, readings: tuple[Reading, ...], output: str | None) -> CommandResult:
    if output:
        call.write(call.path(output), Exported(readings))
    return CommandResult(output=Exported(readings))


def _pip(call: Call) -> CommandResult:
    chosen = call.parse("pip").last("python")
    if chosen and call.path(chosen) in call.image.environments:
        return pip(call, call.path(chosen))
    return pip(call, call.environment(chosen or call.program))


def _compile(call: Call) -> CommandResult:
    arguments = call.parse("pip")
    first = (arguments.names or ["requirements.in"])[0]
    usual = f"{first.removesuffix('.in').replace('pyproject.toml', 'requirements')}.txt"
    readings = _read(call, arguments, "requirements.in")
    return export(call, readings, arguments.last("output-file") or usual)


def _sync(call: Call) -> CommandResult:
    record(call, call.environment(), _read(call, call.parse("pip"), "requirements.txt"))
    return CommandResult()


def _read(call: Call, arguments: Arguments, default: str) -> tuple[Reading, ...]:
    inputs = arguments.operands or [Text.at(default, call.source)]
    typed = Arguments(arguments.options | {"requirement": inputs})
    settings = pip_settings(call, typed, call.environment())
    return tuple(InstallCommand(call, settings, Installer.PIP, typed).readings())


HANDLERS: dict[str, Handler] = {"pip": _pip, "pip-compile": _compile, "pip-sync": _sync}

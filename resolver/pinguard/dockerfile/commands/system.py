"""Builds from source, and the system's own tools."""

import re
from dataclasses import replace

from pinguard.dockerfile.knowledge import is_one_of
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.pythons import add_interpreter, make_default, minor_in
from pinguard.dockerfile.shell.call import QUIET, UNDECIDED, Call, CommandResult, Handler
from pinguard.dockerfile.text import is_known


def _ldconfig(call: Call) -> CommandResult:
    arguments = call.parse()
    if not arguments.has("n"):
        folders = (call.path(name) for name in arguments.names if is_known(name))
        call.image.library_folders += folders
    return UNDECIDED if arguments.has("p") else QUIET


def _build(call: Call) -> CommandResult:
    """make, cmake and other build tools."""
    values, arguments = call.values, call.parse("make")
    is_make = call.name in ("make", "gmake")
    if is_make:
        call = replace(call, cwd=call.path(arguments.last("directory") or "."))
    place = f"{call.cwd} {call.origin('.')}"
    if not any(re.fullmatch(r"(--|alt|.*[-_])?install([-_/].*)?", value) for value in values):
        targets = [name for name in arguments.names if not is_one_of("commands.compiles", name)]
        if is_make and call.tree.host_path(call.path(arguments.last("file") or "Makefile")):
            call.unchecked(f"`{call.name}` runs the repository's Makefile", system=True)
        elif is_make and targets:
            call.unchecked(f"what `{call.name} {targets[0]}` does is not known", system=True)
        call.note_files(call.cwd, f"`{call.name}` builds in {call.cwd}", loose=True)
    elif found := re.search(r"(?i)python-(3\.\d+)", place):
        add_interpreter(call.image, found[1], "source", call.source)
        if "altinstall" not in values:
            make_default(call.image, f"python{found[1]}")
    else:
        gpu = is_about_gpus(f"{place} {call.line}")
        reason = f"`{call.name}` installs what was built in {call.cwd}"
        # A project's own `make install` often runs pip, and a GPU library often has bindings.
        own = call.tree.host_path(call.path("Makefile")) is not None
        call.unchecked(reason, system=True, gpu=gpu, python=gpu or own)
    return call.assumed_success()


def _pyenv(call: Call) -> CommandResult:
    verb, *names = call.parse().names or [""]
    if names and (version := minor_in(names[0])):
        add_interpreter(call.image, version, "source", call.source)
        if verb in ("global", "local", "shell"):
            make_default(call.image, f"python{version}")
    return QUIET


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("make", "gmake", "cmake", "ninja", "meson", "bazel"), _build),
    **dict.fromkeys(("ldconfig", "ldconfig.real"), _ldconfig),
    "pyenv": _pyenv,
}

"""pixi: the environments of a workspace, and the commands that run in them."""

import posixpath

from pinguard.dockerfile.commands.conda import python_named, record_conda
from pinguard.dockerfile.commands.install import view_of
from pinguard.dockerfile.commands.pip import record
from pinguard.dockerfile.commands.python import other_installer
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.call import Call, CommandResult, Handler
from pinguard.dockerfile.state import unchecked_step
from pinguard.dockerfile.text import Text
from pinguard.model.build import PythonChoice
from pinguard.model.errors import PinguardError

_INSTALLING = ("install", "i", "run", "r", "shell-hook")


def _pixi(call: Call) -> CommandResult:
    verb, *rest = call.parse("pixi", leading=True).operands or [Text()]
    if verb.value not in _INSTALLING:
        return other_installer(call)
    arguments = parse(rest, "pixi", leading=True)
    try:
        prefixes = _install(call, arguments)
    except PinguardError as error:
        reason = f"pixi's workspace cannot be read: {error.message}"
        call.image.unchecked.append(unchecked_step(reason, error.source or call.source, gpu=True))
        return call.assumed_success()
    if verb.value in ("run", "r"):
        # A task's name is an unknown program, and is reported as one.
        return call.within(prefixes[0], "CONDA_PREFIX").run(arguments.operands)
    return CommandResult()


def _install(call: Call, arguments: Arguments) -> list[str]:
    """The prefixes of the environments that it names."""
    # Imported here because PyYAML is slow to import and few builds need it.
    from pinguard.project.conda.pixi import DEFAULT, PixiWorkspace, find_manifest

    view = view_of(call)
    folder = call.path(arguments.last("manifest-path") or ".")
    folder = posixpath.dirname(folder) if folder.endswith(".toml") else folder
    while not (manifest := find_manifest(folder, view)):
        if folder == posixpath.dirname(folder):
            call.tree.context.missed.add(call.path("pixi.toml"))
            raise PinguardError(call.absent(call.path("pixi.toml")))
        folder = posixpath.dirname(folder)
    call.shell.budget.text(manifest.stat().st_size, call.source)
    workspace = PixiWorkspace(manifest, folder, view)
    names = workspace.environments if arguments.has("all") else arguments.values("environment")
    prefixes = {f"{folder.rstrip('/')}/.pixi/envs/{name}": name for name in names or [DEFAULT]}
    for prefix, name in prefixes.items():
        if name not in workspace.environments:
            raise PinguardError(f"it has no environment {name!r}")
        if prefix not in call.image.environments:
            step, wheels = workspace.read(name)
            call.create_environment(prefix, PythonChoice(python_named(step.specs), "conda"))
            record_conda(call, prefix, step)
            record(call, prefix, [wheels])
    return list(prefixes)


HANDLERS: dict[str, Handler] = {"pixi": _pixi}

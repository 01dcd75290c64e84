"""`uv pip`."""

from dataclasses import replace

from packaging.requirements import Requirement

from pinguard.dockerfile.commands import projects
from pinguard.dockerfile.commands.indexes import over_configured
from pinguard.dockerfile.commands.pip import install_folder, record, uninstall
from pinguard.dockerfile.commands.python import current
from pinguard.dockerfile.commands.request import Request, as_gaps, view_of
from pinguard.dockerfile.knowledge import known
from pinguard.dockerfile.shell.arguments import Arguments
from pinguard.dockerfile.shell.call import UNDECIDED, Call, Result
from pinguard.dockerfile.text import is_known
from pinguard.model.build import Indexes, Installer, RequirementLine, Step
from pinguard.project.pyproject import uv
from pinguard.project.reading import Reading, merge


def pip(call: Call, command: str, arguments: Arguments, typed: Arguments) -> Result:
    environment = environment_for(call, arguments)
    if command == "uninstall":
        uninstall(call, arguments, environment, Installer.UV_PIP)
        return Result()
    if command not in ("install", "sync", "compile"):
        return UNDECIDED
    if command != "install":
        arguments = Arguments(arguments.options | {"requirement": arguments.operands})
    if command == "sync":
        arguments.options |= {"exact": [], "no-deps": []}
    *prebuilt, own = Request(call, arguments, Installer.UV_PIP, typed).readings()
    readings = (*prebuilt, _configured(call, arguments, own) if own.step.demands else own)
    if command == "compile":
        return projects.export(call, readings, arguments.last("output-file"))
    record(call, environment, readings, install_folder(call, arguments, environment))
    return Result()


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
        return as_gaps(reading, f"only the build knows what --torch-backend={backend} stands for")
    index = Indexes(known("uv.torch_index").format(backend), first_match=True)
    places = (
        RequirementLine(Requirement(n), call.source, indexes=index)
        for n in known("uv.torch_packages")
    )
    return merge(reading, Reading(Step(constraints=tuple(places))))


def environment_for(call: Call, arguments: Arguments) -> str:
    chosen = arguments.last("python") or ""
    if "/" in chosen or chosen.startswith("."):
        is_prefix = call.path(chosen) in call.image.environments
        return call.path(chosen) if is_prefix else current(call, chosen)
    above = projects.nearest(call, ".venv/bin/activate")
    prefixes = call.setting("VIRTUAL_ENV"), call.setting("CONDA_PREFIX"), above and f"{above}/.venv"
    for prefix in filter(None, () if arguments.has("system") else prefixes):
        if (real := call.tree.trail(call.path(prefix))[-1]) in call.image.environments:
            return real
    return current(call, chosen or "python3")

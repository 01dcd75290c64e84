"""conda, mamba and micromamba: their environments and pip lines. Their solves are unchecked."""

import re
from dataclasses import replace

from packaging.utils import canonicalize_name

from pinguard.dockerfile.commands.install import InstallCommand
from pinguard.dockerfile.commands.pip import record
from pinguard.dockerfile.commands.settings import pip_settings
from pinguard.dockerfile.knowledge import is_one_of, known
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.pythons import make_default, minor_in
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.call import QUIET, Call, CommandResult, Handler
from pinguard.dockerfile.state import SYSTEM, unchecked_step
from pinguard.dockerfile.text import Text, is_known, unknown
from pinguard.dockerfile.tree import Written
from pinguard.model.build import Installer, PythonChoice
from pinguard.model.errors import PinguardError
from pinguard.project.reading import Reading

_USUAL_ROOT = "/opt/conda"
_YAML_COST = 15
"""PyYAML is slow, so a character of YAML counts this many more times against the limit."""


def install_conda(call: Call, origin: str) -> CommandResult:
    """The Miniconda, Miniforge or Anaconda installer."""
    flavour = re.findall(r"(?i)mini(?:conda|forge)|anaconda|mambaforge", origin) or ["miniconda"]
    usual = f"~/{flavour[0].lower()}3".replace("mambaforge3", "mambaforge")
    prefix = call.path(call.parse("conda").last("prefix") or usual)
    version = re.search(r"py3(\d+)", origin)
    python = PythonChoice(f"3.{version[1]}" if version else None, "conda")
    call.create_environment(prefix, python)
    return QUIET


def _root(call: Call) -> str:
    roots = (
        prefix
        for prefix, environment in call.image.environments.items()
        if environment.python.provider == "conda" and "/envs/" not in prefix
    )
    called = re.match(r"/.*conda[^/]*(?=/bin/)", call.program)
    usual = called[0] if called else _USUAL_ROOT
    return call.setting("MAMBA_ROOT_PREFIX") or next(roots, usual)


def prefix_of(call: Call, name: str) -> str:
    if "/" in name:
        return call.path(name)
    if name in ("", "base"):
        return _root(call)
    made = (prefix for prefix in call.image.environments if prefix.endswith(f"/envs/{name}"))
    return next(made, f"{_root(call)}/envs/{name}")


def activate(call: Call, prefix: str, variable: str = "CONDA_PREFIX") -> CommandResult:
    changes = call.activation(prefix, variable)
    call.shell.variables |= changes
    call.shell.exported.update(changes)
    return QUIET


def _deactivate(call: Call) -> CommandResult:
    variable = "VIRTUAL_ENV" if call.name == "deactivate" else "CONDA_PREFIX"
    variables = call.shell.variables
    if prefix := variables.pop(variable, None):
        variables["PATH"] = variables.get("PATH", unknown("PATH")).replace(f"{prefix}/bin:", "", 1)
    return QUIET


def _conda(call: Call) -> CommandResult:
    head = call.parse("conda", leading=True)
    if head.names[:1] == ["run"]:
        inner = parse(head.operands[1:], "conda", leading=True)
        prefix = prefix_of(call, inner.last("name", "prefix") or head.last("name") or "")
        return call.within(prefix, "CONDA_PREFIX").run(inner.operands)
    arguments = call.parse("conda")
    words = arguments.operands[1 if arguments.names[:1] == ["env"] else 0 :]
    verb = words[0].value if words else ""
    if verb == "activate":
        return activate(call, prefix_of(call, words[1].value if words[1:] else ""))
    if verb == "deactivate":
        return _deactivate(call)
    if verb in ("create", "install", "update", "upgrade"):
        if arguments.names[0] == "env" and not arguments.has("file"):
            arguments.options["file"] = [Text.at("environment.yml", call.source)]
        _solve(call, arguments, words[1:])
    if verb in ("remove", "uninstall"):
        call.unchecked(f"what `{call.name} {verb}` takes away is not followed")
    return call.assumed_success() if verb in ("list", "info") else CommandResult()


def _solve(call: Call, arguments: Arguments, specs: list[Text]) -> None:
    name, pips = arguments.last("name", "prefix"), list[tuple[str, Text]]()
    for word in arguments.texts("file"):
        titled, listed, lines = _read_file(call, word)
        name, specs = name or titled, specs + listed
        pips += [(call.path(f"{word.value}/.."), Text.join(lines, "\n"))] if lines else []
    prefix = prefix_of(call, name or call.setting("CONDA_PREFIX") or "")
    environment = _with_python(call, prefix, specs)
    names = {re.split(r"[\s=<>!\[]", s.value.rpartition("::")[2])[0]: s.source for s in specs}
    unchecked = []
    if others := [name for name in names if not is_one_of("conda.own_packages", name)]:
        gpu = any(is_about_gpus(name) or is_one_of("conda.gpu_packages", name) for name in others)
        unseen = not all(map(is_known, others))
        reason = f"a conda solve: {', '.join(others)}"
        unchecked.append(unchecked_step(reason, call.source, system=True, gpu=gpu or unseen))
    for name in filter(lambda name: is_one_of("conda.gpu_packages", name), names):
        package = canonicalize_name(known("conda.renamed").get(name, name))
        step = unchecked_step("installed by conda", names[name])
        unchecked.append(replace(step, package=package))
    record(call, environment, [Reading(gaps=tuple(unchecked))])
    for folder, text in pips:
        inner = replace(call, cwd=folder, stdin=Written(text))
        own = Arguments({"requirement": [Text.at("-", call.source)]})
        install = InstallCommand(inner, pip_settings(inner, own, environment), Installer.PIP, own)
        record(inner, environment, install.readings())


def _with_python(call: Call, prefix: str, specs: list[Text]) -> str:
    pins = (re.match(r"(?:.*::)?python\s*(?:==?|\s|~=)\s*(3\.\d+)", spec.value) for spec in specs)
    version = next((minor_in(pin[1]) for pin in pins if pin), None)
    if not version and prefix in call.image.environments:
        return prefix
    if prefix == _root(call) and prefix not in call.image.environments:  # The base image's conda.
        if not version:
            return SYSTEM
        make_default(call.image, prefix)
    python = PythonChoice(version, "conda", source=call.source)
    return call.create_environment(prefix, python)


def _read_file(call: Call, word: Text) -> tuple[str | None, list[Text], list[Text]]:
    """The environment's name, the conda packages and the pip lines in a `--file`."""
    file = call.open(word.value)
    if not isinstance(file, Written):
        return None, [word.rewritten(unknown(word.value))], []
    lines = [line for line in file.text.lines() if line.value.strip()[:1] not in ("", "#")]
    is_yaml = word.value.endswith((".yml", ".yaml")) or "dependencies:" in file.text.value
    if not (lines and is_yaml):
        return None, lines, []
    # Imported here because PyYAML is slow to import and few builds need it.
    from pinguard.dockerfile.commands.environment_yml import read_environment

    call.shell.budget.text(len(file.text) * _YAML_COST, call.source)
    try:
        return read_environment(file.text)
    except PinguardError as error:
        reason = f"{word.value} cannot be read: {error.message}"
        call.image.unchecked.append(unchecked_step(reason, error.source, gpu=True))
        return None, [], []


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("conda", "mamba", "micromamba"), _conda),
    "deactivate": _deactivate,
}

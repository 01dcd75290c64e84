"""conda, mamba and micromamba: their environments, their channels, and what each is asked for."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from pinguard.dockerfile.commands.install import InstallCommand, locate, view_of
from pinguard.dockerfile.commands.pip import record
from pinguard.dockerfile.commands.settings import pip_settings
from pinguard.dockerfile.knowledge import is_one_of, known, mentions
from pinguard.dockerfile.pythons import make_default, minor_in
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.call import QUIET, Call, CommandResult, Handler
from pinguard.dockerfile.state import SYSTEM, Install, unchecked_step
from pinguard.dockerfile.text import Text, is_known, printable, unknown
from pinguard.dockerfile.tree import Written
from pinguard.model.build import Installer, PythonChoice
from pinguard.model.conda import CondaSettings, CondaSpec, CondaStep
from pinguard.model.errors import LimitError, PinguardError
from pinguard.project.conda.condarc import condarc_paths, is_strict, read_settings
from pinguard.project.reading import unique
from pinguard.project.view import Lines, lines_of

if TYPE_CHECKING:
    from pinguard.project.conda.files import CondaFile

_YAML_COST = 2
"""PyYAML is slow, so a character of YAML counts this many times against the limit."""


def install_conda(call: Call, origin: str) -> CommandResult:
    """The Miniconda, Miniforge or Anaconda installer."""
    flavour = re.findall(r"(?i)mini(?:conda|forge)|anaconda|mambaforge", origin) or ["miniconda"]
    usual = f"~/{flavour[0].lower()}3".replace("mambaforge3", "mambaforge")
    prefix = call.path(call.parse("conda").last("prefix") or usual)
    version = re.search(r"py3(\d+)", origin)
    python = PythonChoice(f"3.{version[1]}" if version else None, "conda")
    call.create_environment(prefix, python)
    call.image.settings["conda.installer"] = flavour[0]
    return QUIET


def _root(call: Call) -> str:
    roots = (
        prefix
        for prefix, environment in call.image.environments.items()
        if environment.python.provider == "conda" and "/envs/" not in prefix
    )
    called = re.match(r"/.*conda[^/]*(?=/bin/)", call.program)
    usual = called[0] if called else known("conda.usual_root")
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
    if verb == "config":
        _config(call, arguments)
    if verb in ("create", "install", "update", "upgrade") and not arguments.has("dry-run"):
        if arguments.names[0] == "env" and not arguments.has("file"):
            arguments.options["file"] = [Text.at("environment.yml", call.source)]
        _install(call, arguments, words[1:], creates=verb == "create")
    if verb in ("remove", "uninstall"):
        call.unchecked(f"what `{call.name} {verb}` takes away is not followed")
    return call.assumed_success() if verb in ("list", "info") else CommandResult()


def _conda_lock(call: Call) -> CommandResult:
    arguments = call.parse("conda")
    if arguments.names[:1] == ["install"]:
        lock = arguments.operands[1:2] or [Text.at("conda-lock.yml", call.source)]
        _install(call, Arguments(arguments.options | {"file": lock}), [], creates=True)
    return CommandResult()


def _config(call: Call, arguments: Arguments) -> None:
    """conda writes `--add channels X`, and micromamba `prepend channels X`."""
    settings = call.image.settings
    words = [value.removeprefix("--") for value in call.values]
    for action, key, value in zip(words, words[1:], words[2:], strict=False):
        if action == "set" and key in ("channel_alias", "channel_priority"):
            settings[f"conda.{key}"] = value
        elif action in ("add", "prepend", "append", "remove") and key == "channels":
            others = [each for each in _configured(call).channels or () if each != value]
            first, last = [value] * (action in ("add", "prepend")), [value] * (action == "append")
            settings["conda.channels"] = " ".join((*first, *others, *last))
    if any(value.startswith("LD_LIBRARY_PATH=") for value in arguments.names):
        reason = "activating the environment changes LD_LIBRARY_PATH"
        call.unchecked(reason, gpu=True, python=False)


def _configured(call: Call) -> CondaSettings:
    said = call.image.settings
    distribution = f"{call.name} {said.get('conda.installer') or call.image.base}"
    usual = "conda-forge" if mentions("conda.of_conda_forge", distribution) else "defaults"
    env = {name: value for name, value in call.env.items() if is_known(value)}
    paths = filter(call.tree.exists, map(call.path, condarc_paths(_root(call), env)))
    try:
        from_files = read_settings((_lines(call, path) or () for path in paths), env)
    except LimitError:
        raise
    except PinguardError:
        from_files = read_settings([], env)  # conda stops at such a file, and says why.
    commanded = CondaSettings(
        tuple(said["conda.channels"].split()) if "conda.channels" in said else None,
        is_strict(said.get("conda.channel_priority")),
        said.get("conda.channel_alias"),
    )
    return CondaSettings((usual,)) | from_files | commanded


def _install(call: Call, arguments: Arguments, words: list[Text], *, creates: bool) -> None:
    files = {word.value: _read_file(call, word.value) for word in arguments.texts("file")}
    read = [file for file in files.values() if file]
    name = arguments.last("name", "prefix") or next((f.name for f in read if f.name), None)
    prefix = prefix_of(call, name or call.setting("CONDA_PREFIX") or "")
    specs = [CondaSpec(printable(word.value), word.source) for word in words]
    specs += (spec for file in read for spec in file.step.specs)
    # The base environment of micromamba's image starts empty.
    creates |= "micromamba" in call.image.base and not any(i.conda for i in call.image.installs)
    environment = _with_python(call, prefix, python_named(specs))
    step = CondaStep(
        tuple(specs),
        call.source,
        _settings(call, arguments, read),
        creates and len(read) == len(files),
        cuda=call.setting("CONDA_OVERRIDE_CUDA") or "",
        library_path=next(filter(None, (file.step.library_path for file in read)), None),
        unknown=_why_unknown(call, arguments, specs),
    )
    if specs or step.unknown:
        record_conda(call, environment, step)
    for path, file in files.items():
        if file and file.locked:
            record(call, environment, [file.locked])
        if file and file.pip_lines:
            _pip_lines(call, environment, call.path(f"{path}/.."), file.pip_lines)


def _why_unknown(call: Call, arguments: Arguments, specs: list[CondaSpec]) -> str | None:
    if unseen := next((spec.text for spec in specs if "${" in spec.text), None):
        return f"only the build knows {unseen}"
    if option := next(filter(arguments.has, ("clone", "no-deps", "only-deps", "revision")), None):
        return f"--{option} is not followed"
    return "they depend on a condition that cannot be decided" if call.shell.uncertain else None


def _settings(call: Call, arguments: Arguments, files: "list[CondaFile]") -> CondaSettings:
    configured = _configured(call)
    named = (name for file in files for name in file.step.settings.channels or ())
    channels = unique((*map(printable, arguments.values("channel")), *named))
    if not (arguments.has("override-channels") or "nodefaults" in channels):
        channels = unique((*channels, *(configured.channels or ())))
    strict = arguments.has("strict-channel-priority") or is_strict(
        arguments.last("channel-priority")
    )
    return configured | CondaSettings(channels, strict, arguments.last("channel-alias"))


def record_conda(call: Call, environment: str, step: CondaStep) -> None:
    """conda's steps are taken to run before pip's, though a later one overwrites pip's packages."""
    earlier = (each for each in call.image.installs if each.environment == environment)
    named = step.specs if any(each.step and each.step.demands for each in earlier) else ()
    unchecked = tuple(
        replace(
            unchecked_step("conda installs it after pip has run", spec.source),
            package=canonicalize_name(known("conda.renamed").get(spec.name, spec.name)),
        )
        for spec in named
        if is_one_of("conda.gpu_packages", spec.name)
    )
    call.image.installs.append(Install(environment, None, unchecked, call.image.base, conda=step))


def _pip_lines(call: Call, environment: str, folder: str, lines: Lines) -> None:
    text = Text.join((Text.at(line, source) for line, source in lines), "\n")
    inner = replace(call, cwd=folder, stdin=Written(text))
    own = Arguments({"requirement": [Text.at("-", call.source)]})
    if call.name == "conda":  # It runs `pip install -U`, which mamba does not.
        own.options["upgrade"] = [Text.at("1", call.source)]
    install = InstallCommand(inner, pip_settings(inner, own, environment), Installer.PIP, own)
    record(inner, environment, install.readings())


def python_named(specs: Iterable[CondaSpec]) -> str | None:
    versions = (minor_in(spec.version or "") for spec in specs if spec.name == "python")
    return next(filter(None, versions), None)


def _with_python(call: Call, prefix: str, version: str | None) -> str:
    if not version and prefix in call.image.environments:
        return prefix
    if prefix == _root(call) and prefix not in call.image.environments:  # The base image's conda.
        if not version:
            return SYSTEM
        make_default(call.image, prefix)
    python = PythonChoice(version, "conda", source=call.source)
    return call.create_environment(prefix, python)


def _lines(call: Call, name: str) -> Lines | None:
    content = locate(call, name)
    if content is None or (isinstance(content, Path) and not content.is_file()):
        return None
    lines = lines_of(content) or [("", call.source)]
    call.shell.budget.text(sum(len(line) for line, _ in lines) * _YAML_COST, call.source)
    return lines


def _read_file(call: Call, name: str) -> "CondaFile | None":
    from pinguard.project.conda.files import read_conda_file

    lines = _lines(call, name)
    try:
        if lines is None:
            call.tree.context.missed.add(call.path(name))
            raise PinguardError(call.absent(call.path(name)), source=call.source)
        return read_conda_file(name, lines, view_of(call))
    except PinguardError as error:
        reason = f"{name} cannot be read: {error.message}"
        call.image.unchecked.append(unchecked_step(reason, error.source, gpu=True))
        return None


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("conda", "mamba", "micromamba"), _conda),
    "conda-lock": _conda_lock,
    "deactivate": _deactivate,
}

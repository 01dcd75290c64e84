"""The operating system's package managers, and builds from source."""

import re
from dataclasses import replace

from pinguard.dockerfile.knowledge import is_one_of, known, mentions
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.pythons import add_interpreter, make_default, minor_in
from pinguard.dockerfile.shell.call import QUIET, UNDECIDED, Call, CommandResult, Handler
from pinguard.dockerfile.text import Text, is_known
from pinguard.dockerfile.tree import Symlink
from pinguard.model.build import OsPackage

_INSTALLERS = {
    **dict.fromkeys(("apt", "apt-get", "aptitude", "apt-fast"), "apt"),
    **dict.fromkeys(("dnf", "dnf5", "yum", "microdnf", "tdnf"), "dnf"),
    "apk": "apk",
}
_PYTHON_PACKAGE = re.compile(r"python3\.?(\d+)(?:-.*)?")
# dnf takes name-version-release, and a name may itself end in numbers: cuda-cudart-12-4.
_RPM_VERSION = re.compile(
    r"-(?:\d+:)?\d+\.\d+[^-]*-\d[^-]*$|-\d+(?:\.[\d*]+){2,}$|\.(x86_64|aarch64)$"
)


def _manage(call: Call) -> CommandResult:
    installer = _INSTALLERS[call.name]
    arguments = call.parse(installer)
    verb, *names = arguments.operands or [Text()]
    if arguments.has("download-only", "simulate"):
        return CommandResult()
    if verb.value in ("install", "reinstall", "localinstall", "add"):
        recommends = not arguments.has("no-install-recommends") and not re.search(
            r"(?i)(Install-Recommends|install_weak_deps)\W+(0|false|no)",
            f"{call.line} {_apt_configuration(call)}",
        )
        named = [package for word in names if (package := _package(call, installer, word))]
        _add(call, [replace(package, recommends=recommends) for package in named])
    elif verb.value in ("remove", "purge", "autoremove", "erase", "del"):
        for name in names:
            if is_known(name.value) and not call.shell.uncertain:
                package = OsPackage(name.value, installer, name.source, removed=True)
                call.image.os_packages.append(package)
    elif is_one_of("os.open_ended", verb.value):
        reason = f"`{call.name} {verb.value}` installs packages that it does not name"
        call.unchecked(reason, system=True, gpu=is_about_gpus(call.line), python=False)
    elif verb.value in ("list", "show", "info", "search", "policy"):
        return UNDECIDED
    return CommandResult()


def _apt_configuration(call: Call) -> str:
    paths = ("/etc/apt/apt.conf", *call.tree.glob("/etc/apt/apt.conf.d/*"))
    return " ".join((call.tree.read(path) or Text()).value for path in paths)


def _add(call: Call, packages: list[OsPackage]) -> None:
    if not call.shell.uncertain:
        call.image.os_packages += packages
    elif names := ", ".join(package.name for package in packages):
        reason = f"installed under a condition that cannot be decided: {names}"
        call.unchecked(reason, system=True, gpu=is_about_gpus(names), python=False)


def _package(call: Call, installer: str, word: Text) -> OsPackage | None:
    call = call.running([word])
    if re.search(r"\.(deb|rpm|apk)$|^[./]|://", word.value):
        _package_file(call, word.value)
        return None
    name = re.split(r"[=/<>~]|:(?=[a-z])", word.value)[0]
    if installer == "dnf":
        name = _RPM_VERSION.sub("", _RPM_VERSION.sub("", name))
    if python := _PYTHON_PACKAGE.fullmatch(name):
        add_interpreter(call.image, f"3.{python[1]}", "os", word.source)
    if name == "python-is-python3":
        call.tree.put("/usr/bin/python", Symlink("/usr/bin/python3"))
    if not is_known(name):
        wholly = name.startswith("\0")
        reason = f"only the build knows which OS packages {name} stands for"
        call.unchecked(reason, system=True, gpu=wholly or is_about_gpus(name), python=False)
    return OsPackage(name, installer, word.source) if name and is_known(name) else None


def _package_file(call: Call, name: str) -> None:
    origin = call.origin(name)
    if not mentions("os.repository_packages", f"{name} {origin}"):
        gpu = is_about_gpus(f"{name} {origin}") or "*" in name or not is_known(name)
        call.unchecked(f"a package file is installed: {origin}", system=True, gpu=gpu, python=False)


def _dpkg(call: Call) -> CommandResult:
    arguments = call.parse()
    if arguments.has("print-architecture"):
        return call.prints(known("platform.docker_names").get(call.shell.machine, ""))
    if arguments.has("q") or not arguments.has("i", "U", "x", "install", "upgrade", "unpack"):
        return UNDECIDED
    for name in arguments.names:
        for path in call.paths(name) if "://" not in name else [name]:
            _package_file(call, path)
    return CommandResult()


def _ldconfig(call: Call) -> CommandResult:
    arguments = call.parse()
    if not arguments.has("n"):
        folders = (call.path(name) for name in arguments.names if is_known(name))
        call.image.library_folders += folders
    return UNDECIDED if arguments.has("p") else QUIET


def _build(call: Call) -> CommandResult:
    """make, cmake and other build tools."""
    values = call.values
    place = f"{call.cwd} {call.origin('.')}"
    if not any(re.fullmatch(r"(--|alt|.*[-_])?install([-_/].*)?", value) for value in values):
        if call.name == "make" and call.tree.host_path(call.path("Makefile")):
            call.unchecked(f"`{call.name}` runs the repository's Makefile", system=True)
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
    **dict.fromkeys(_INSTALLERS, _manage),
    **dict.fromkeys(("dpkg", "rpm"), _dpkg),
    **dict.fromkeys(("make", "gmake", "cmake", "ninja", "meson", "bazel"), _build),
    **dict.fromkeys(("ldconfig", "ldconfig.real"), _ldconfig),
    "pyenv": _pyenv,
}

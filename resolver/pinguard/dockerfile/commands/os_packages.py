"""The operating system's package managers."""

import fnmatch
import re
from dataclasses import replace

from pinguard.dockerfile.knowledge import is_one_of, known, mentions
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.pythons import add_interpreter
from pinguard.dockerfile.shell.call import QUIET, UNDECIDED, Call, CommandResult, Handler
from pinguard.dockerfile.text import Text, is_known
from pinguard.dockerfile.tree import Symlink
from pinguard.model.build import OsPackage

_INSTALLERS = {
    **dict.fromkeys(("apt", "apt-get", "aptitude", "apt-fast"), "apt"),
    **dict.fromkeys(("dnf", "dnf5", "yum", "microdnf", "tdnf", "zypper"), "dnf"),
    "apk": "apk",
}
_CLEAN_UP = ("apk", "aptitude", "dnf", "dnf5")
"""They remove unused dependencies without being asked."""
_MANUAL, _AUTO, _UNSURE = "manual", "auto", "unsure"
_KEPT = "apt.kept"
"""Set once packages that only the build knows are marked as manual."""
_PYTHON_PACKAGE = re.compile(r"python3\.?(\d+)(?:-.*)?")
# dnf takes name-version-release, and a name may itself end in numbers: cuda-cudart-12-4.
_RPM_VERSION = re.compile(
    r"-(?:\d+:)?\d+\.\d+[^-]*-\d[^-]*$|-\d+(?:\.[\d*]+){2,}$|\.(x86_64|aarch64)$"
)


def _manage(call: Call) -> CommandResult:
    installer = _INSTALLERS[call.name]
    arguments = call.parse(installer)
    verb, *names = arguments.operands or [Text()]
    if arguments.has("download-only", "simulate", "only-upgrade"):
        return CommandResult()
    if verb.value in ("install", "reinstall", "localinstall", "add", "in"):
        recommends = not arguments.has("no-install-recommends") and not re.search(
            r"(?i)(Install-Recommends|install_weak_deps)\W+(0|false|no)",
            f"{call.line} {_apt_configuration(call)}",
        )
        unwanted = [word for word in names if installer == "apt" and word.value.endswith("-")]
        wanted = (word for word in names if word not in unwanted)
        named = [package for word in wanted if (package := _package(call, installer, word))]
        _add(call, [replace(package, recommends=recommends) for package in named])
        _note_request(call, [package.name for package in named], arguments.last("virtual"))
        _remove(call, installer, [word[:-1] for word in unwanted])
    elif is_one_of("os.removing", verb.value):
        _remove(call, installer, names)
    elif is_one_of("os.open_ended", verb.value):
        reason = f"`{call.name} {verb.value}` installs packages that it does not name"
        call.unchecked(reason, system=True, gpu=is_about_gpus(call.line), python=False)
    elif verb.value in ("list", "show", "info", "search", "policy"):
        return UNDECIDED
    by_default = call.name in _CLEAN_UP and is_one_of("os.removing", verb.value)
    asked = verb.value.startswith("auto") and is_one_of("os.removing", verb.value)
    if (by_default or asked or arguments.has("autoremove")) and not arguments.has("noautoremove"):
        _autoremove(call, installer)
    return CommandResult()


def _note_request(call: Call, names: list[str], virtual: str | None) -> None:
    marks = call.image.os_marks
    for name in names:
        # What apk has been asked for twice outlives either virtual package.
        marks[name] = virtual if virtual and marks.get(name, _AUTO) == _AUTO else _MANUAL


def _as_glob(name: str) -> str:
    """apt takes regular expressions too, of which the usual forms are globs in other words."""
    glob = name.partition(":")[0].replace(".*", "*")
    return f"{glob[1:]}*".replace("$*", "") if glob.startswith("^") else glob.removesuffix("$")


def _remove(call: Call, installer: str, words: list[Text]) -> None:
    marks, certain = call.image.os_marks, not call.shell.uncertain
    for word in (word for word in words if not _is_foreign(call, word.value)):
        if not is_known(word.value):
            # It is mostly a list of build dependencies, so the base image's packages stay.
            unsure = OsPackage("*", installer, word.source, removed=True, autoremoved=True)
            call.image.os_packages.append(replace(unsure, certain=False))
            continue
        glob = _as_glob(_RPM_VERSION.sub("", word.value) if installer == "dnf" else word.value)
        members = [name for name, mark in marks.items() if mark == glob]
        marks |= dict.fromkeys(
            (*members, *fnmatch.filter(marks, glob)), _AUTO if certain else _UNSURE
        )
        removal = OsPackage(glob, installer, word.source, removed=True, certain=certain)
        # apk keeps a package that another one needs.
        call.image.os_packages.append(replace(removal, autoremoved=installer == "apk"))


def _autoremove(call: Call, installer: str) -> None:
    marks = call.image.os_marks
    unused = {name: mark for name, mark in marks.items() if mark in (_AUTO, _UNSURE)}
    # An entry with no name triggers the autoremove, if only dependencies were removed.
    for name, mark in (unused or {"": _AUTO}).items() if marks else ():
        certain = mark == _AUTO and not call.shell.uncertain and _KEPT not in call.image.settings
        removal = OsPackage(name, installer, call.source, removed=True, autoremoved=True)
        call.image.os_packages.append(replace(removal, certain=certain))
        if certain:
            marks.pop(name, None)


def _apt_mark(call: Call) -> CommandResult:
    verb, *names = call.parse("apt").names or [""]
    marks = call.image.os_marks
    if verb == "showmanual":
        # The base image's own packages are taken to stay, so one name stands for them.
        manual = (name for name, mark in marks.items() if mark == _MANUAL)
        return call.prints("\n".join(("base-files", *manual)))
    for name in names if verb in (_AUTO, _MANUAL) else ():
        matched = fnmatch.filter(marks, _as_glob(name) if is_known(name) else "*")
        decided = is_known(name) and not call.shell.uncertain
        if verb == _AUTO:
            marks |= dict.fromkeys(matched, _AUTO if decided else _UNSURE)
        elif not decided:
            call.image.settings[_KEPT] = "true"
        elif matched:
            marks |= dict.fromkeys(matched, _MANUAL)
        elif name != "base-files":  # It came as a dependency.
            _add(call, [OsPackage(name, "apt", call.source, recommends=False)])
    return QUIET


def _is_foreign(call: Call, name: str) -> bool:
    """`libgomp1:i386` and `libgomp.i686` are of no use to this machine's programs."""
    suffix = re.search(r":([a-z]\w+)(?:$|[=/])|\.(i[3-6]86)$", name)
    own = known("platform.docker_names").get(call.shell.machine)
    return bool(suffix and suffix[1] not in (own, "all", "any", "native"))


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
    if _is_foreign(call, word.value):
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
    if arguments.has(*(("r", "P", "remove", "purge") if call.name == "dpkg" else ("e", "erase"))):
        _remove(call, "apt" if call.name == "dpkg" else "dnf", arguments.operands)
        return CommandResult()
    if arguments.has("q") or not arguments.has("i", "U", "x", "install", "upgrade", "unpack"):
        return UNDECIDED
    for name in arguments.names:
        for path in call.paths(name) if "://" not in name else [name]:
            _package_file(call, path)
    return CommandResult()


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_INSTALLERS, _manage),
    **dict.fromkeys(("dpkg", "rpm"), _dpkg),
    "apt-mark": _apt_mark,
}

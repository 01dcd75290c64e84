"""The interpreter that uv picks, and `uv venv` and `uv python`."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from pinguard.data import table
from pinguard.dockerfile.commands import projects
from pinguard.dockerfile.knowledge import mentions
from pinguard.dockerfile.paths import absolute
from pinguard.dockerfile.pythons import add_interpreter, choice_of, make_default, minor_in
from pinguard.dockerfile.shell.arguments import Arguments
from pinguard.dockerfile.shell.call import QUIET, Call, CommandResult
from pinguard.dockerfile.state import StageState
from pinguard.model.build import PythonChoice

_MINORS = [f"3.{number}" for number in range(7, 100)]


def find_interpreter(call: Call, arguments: Arguments) -> tuple[PythonChoice, str]:
    """The interpreter that uv would pick, and the environment that belongs to it."""
    pinned = projects.nearest(call, ".python-version")
    text = call.tree.read(absolute(pinned, ".python-version")) if pinned else None
    request = arguments.last("python") or (re.sub("#.*", "", text.value).strip() if text else "")
    request = request or _required_by_project(call)
    managed = [each for each in call.image.providers.values() if each.provider == "uv"]
    version = None if "/" in request else minor_in(request)
    environment = call.environment(request if "/" in request else version or "python3")
    found = choice_of(call.image, environment)
    if version and found.version and found.provider == "image":
        return PythonChoice(version, "uv", source=call.source), environment
    return managed[-1] if managed and not request else found, environment


def _required_by_project(call: Call) -> str:
    """uv fetches the newest Python that `requires-python` allows, if the image has no such one."""
    image = call.image
    try:
        allowed = SpecifierSet(projects.pyproject(call)["project"]["requires-python"].text())
    except InvalidSpecifier:
        return ""
    fitting = [minor for minor in _MINORS if any(allowed.filter((minor, f"{minor}.99")))]
    if not fitting or image.base_python in fitting:
        return ""
    if added := [version for version in image.providers if version in fitting]:
        return added[-1]
    is_capped = _MINORS[-1] not in fitting
    own = image.base_python or _distribution_python(image)
    if len(fitting) == 1 or (is_capped and not _has_unknown_python(image)):
        return fitting[-1]
    if own is None or own in fitting:
        return ""
    # The newest of all changes with the release of uv, so the oldest that fits stands in for it.
    return fitting[-1] if is_capped else fitting[0]


def _has_unknown_python(image: StageState) -> bool:
    if image.base_python:
        return False
    installed = any(package.name.startswith("python3") for package in image.os_packages)
    return installed or not mentions("base.without_python", image.base)


def _distribution_python(image: StageState) -> str | None:
    """The only Python that a bare image can have, unless the build names another."""
    named = re.search(r"(ubuntu|debian):?(\d+(?:\.\d\d)?)", image.base)
    if not named or not mentions("base.without_python", image.base):
        return None
    return minor_in(table("distros")["release"][named[1]].get(named[2], {}).get("python", ""))


def venv(call: Call, arguments: Arguments) -> CommandResult:
    name = (arguments.names or [call.setting("UV_PROJECT_ENVIRONMENT") or ".venv"])[0]
    choice, environment = find_interpreter(call, arguments)
    system_site = environment if arguments.has("system-site-packages") else None
    seeded = arguments.has("seed") or bool(call.setting("UV_VENV_SEED"))
    call.create_environment(call.path(name), choice, system_site, seeded=seeded)
    return QUIET


def python(call: Call, arguments: Arguments) -> CommandResult:
    verb, *names = arguments.names or [""]
    version = minor_in(names[0] if names else arguments.last("python") or "")
    if verb == "pin" and version:
        call.write(call.path(".python-version"), call.prints(version).output)
    elif verb == "install" and version:
        add_interpreter(call.image, version, "uv", call.source)
        if arguments.has("default"):
            make_default(call.image, f"python{version}")
    elif verb == "find":
        choice = PythonChoice(version) if version else find_interpreter(call, arguments)[0]
        return call.prints(f"/usr/bin/python{choice.version or 3}")
    return QUIET

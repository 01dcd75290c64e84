"""An image's interpreters: those of its base, those added, and which one a name leads to."""

import posixpath
import re
from dataclasses import replace

from pinguard.dockerfile.context import Context
from pinguard.dockerfile.knowledge import known, mentions
from pinguard.dockerfile.paths import absolute
from pinguard.dockerfile.state import SYSTEM, StageState
from pinguard.dockerfile.text import unknown
from pinguard.dockerfile.tree import MadeFolder, Opaque, Removed, StageTree, Symlink
from pinguard.model.build import Builder, PythonChoice, Transfer
from pinguard.model.source import Source

PYTHON = re.compile(r"python(?:3(?:\.?\d+t?)?|\0.*)?")
PIP = re.compile(r"pip-?(?:3(?:\.?\d+)?|\0.*)?")

_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LOCAL_NAMES = tuple(f"/usr/local/bin/{name}" for name in ("pip", "pip3", "python", "python3"))


def minor_in(text: str) -> str | None:
    """`3.11` from `python3.11`, `3.11.9` or `cpython-3.11`."""
    found = re.search(r"(?<![\d.])3\.(\d{1,2})(?!\d)", text)
    return f"3.{found[1]}" if found else None


def base_image(reference: str, source: Source, context: Context) -> StageState:
    """With the ENV values, the WORKDIR and the Python that follow from its name and tag."""
    image = StageState(reference, source, StageTree(context))
    for pattern in known("base.variables"):
        if found := re.search(pattern, reference):
            image.variables |= found.groupdict()
    for pattern, folder in known("base.workdirs").items():
        if re.search(pattern, reference):
            image.workdir = folder
            image.tree.put(folder, MadeFolder())
    if name := known("base.workdir_variables").get(image.workdir):
        image.variables[name] = image.workdir
    tagged = (re.search(pattern, reference) for pattern in known("base.python"))
    image.base_python = next((found[1] for found in tagged if found), None)
    if mentions("base.own_python", reference):
        for path in _LOCAL_NAMES:
            image.tree.put(path, Opaque())
    return image


def which(image: StageState, name: str, search_path: str | None, cwd: str) -> str:
    """The program's path. One that the Dockerfile did not make is assumed to be in /usr/bin."""
    if "/" in name:
        return absolute(cwd, name)
    for folder in (search_path or _USUAL_PATH).replace(unknown("PATH"), _USUAL_PATH).split(":"):
        path = absolute(absolute(cwd, folder), name)
        real = absolute(image.tree.link_chain(posixpath.dirname(path))[-1], name)
        placed = image.tree.files.get(real) not in (None, Removed()) or image.tree.host_path(path)
        if folder and (placed or _is_environments_own(image, real)):
            return path
    return f"/usr/bin/{name}"


def _registered(image: StageState, prefix: str) -> str:
    """Match a conda environment by name, since a base image's conda may be in any folder."""
    _, envs, name = prefix.rpartition("/envs/")
    namesakes = (other for other in image.environments if envs and other.endswith(envs + name))
    return prefix if prefix in image.environments else next(namesakes, prefix)


def _is_environments_own(image: StageState, path: str) -> bool:
    folder, name = posixpath.split(path)
    environment = image.environments.get(_registered(image, folder.removesuffix("/bin")))
    if not environment or not (PYTHON.fullmatch(name) or PIP.fullmatch(name)):
        return False
    return len({minor_in(name), environment.python.version} - {None}) < 2


def environment_of(image: StageState, program: str) -> str:
    """The environment into which the `python` or `pip` at this path installs."""
    paths = image.tree.link_chain(program)
    if paths[-1] in ("/usr/bin/pip", "/usr/bin/pip3"):
        paths += image.tree.link_chain("/usr/bin/python3")  # Its shebang names that interpreter.
    for path in paths:
        prefix = _registered(image, posixpath.dirname(posixpath.dirname(path)))
        if prefix in image.environments:
            return prefix
    dotted = re.sub(r"(?:(?<=python)|(?<=/cp))3(?=\d)", "3.", paths[-1])
    return system_environment(image, minor_in(dotted))


def system_environment(image: StageState, version: str | None) -> str:
    return SYSTEM if version in (None, image.base_python) else f"python{version}"


def choice_of(image: StageState, environment: str) -> PythonChoice:
    if environment in image.environments:
        return image.environments[environment].python
    version = minor_in(environment)
    return image.providers.get(version or "", PythonChoice(version))


def builder_of(
    image: StageState, environment: str, transfer: Transfer, *, chooses: bool
) -> Builder:
    python = choice_of(image, environment)
    python = replace(python, version=python.version or image.base_python)
    # Without a version it is the base's or the distribution's, unless another may have been added.
    from_os = any("python" in package.name for package in image.os_packages)
    plain = python.provider in ("image", "os") and not may_have_other_pythons(image)
    plain = plain and not image.providers and (from_os or mentions("base.own_python", image.base))
    known_python = python if python.version or plain else None
    return Builder(image.base, image.source, image.arch, known_python, transfer, chooses)


def may_have_other_pythons(image: StageState) -> bool:
    """Beyond its base's, its OS packages and its `providers`."""
    conda = any(each.python.provider == "conda" for each in image.environments.values())
    return image.copied_python or conda or any(each.system_libraries for each in image.unchecked)


def _interpreter_of(environment: str) -> str:
    if environment.startswith("/"):
        return f"{environment}/bin/python"
    return f"/usr/bin/{environment}"


def add_interpreter(image: StageState, version: str, provider: str, source: Source | None) -> None:
    if version != image.base_python:
        image.providers.setdefault(version, PythonChoice(version, provider, source=source))


def make_default(image: StageState, environment: str) -> None:
    for path in _LOCAL_NAMES:
        image.tree.put(path, Symlink(_interpreter_of(environment)))


def note_new_pip(image: StageState, environment: str) -> None:
    """Installing pip writes a `pip` command that belongs to the interpreter which ran it."""
    if environment != SYSTEM and not environment.startswith("/"):
        for path in _LOCAL_NAMES[:2]:
            image.tree.put(path, Symlink(_interpreter_of(environment)))

"""The Python of a described target."""

import re
from dataclasses import replace

from packaging.version import Version

from pinguard.data import table
from pinguard.model.build import PythonChoice
from pinguard.model.errors import PinguardError
from pinguard.model.target import TKINTER, Python, Target, UnknownLibraries
from pinguard.targets.described.distros import release_of, unknown_release
from pinguard.targets.described.files import (
    add_libraries,
    add_off_path,
    add_unsure,
    files_of,
    installer_of,
    put_libraries,
)
from pinguard.targets.described.modules import may_have_tk
from pinguard.targets.described.notes import add_note, add_unknown_libraries, record
from pinguard.targets.described.releases import as_of, minor_of
from pinguard.targets.described.system import NO_PYTHON, compiler_runtime
from pinguard.targets.os_packages.debian import add_base

CONDA_PREFIX = "/opt/conda"
CONDA_LIBRARIES = UnknownLibraries("a conda environment holds libraries of its own")

_VERSION = re.compile(
    r"(?:(?:.*/)?c?python-?)?(3\.\d{1,2}(?:\.\d{1,2}(?:(?:a|b|rc)\d)?)?)(t?)", re.ASCII
)


def choose_python(target: Target, choice: PythonChoice) -> Target:
    """Changes nothing if the target already has that Python."""
    current = target.python
    version, free_threaded = _parse(choice) if choice.version else (None, current.free_threaded)
    if version and current.guessed:
        target = assume_python(target, version, origin=str(choice.source or "as asked"))
        current = target.python
    another = version is not None and (
        version.release[:2] != current.version.release[:2] or free_threaded != current.free_threaded
    )
    into_conda = choice.provider == "conda" and current.prefix != (choice.prefix or CONDA_PREFIX)
    if current is NO_PYTHON or another or into_conda:
        target = _install_chosen(target, version, choice, free_threaded=free_threaded)
    elif version and len(version.release) > len(current.version.release):
        target = replace(target, python=replace(current, version=version))
    prefix = choice.prefix or ("/.venv" if choice.isolated and choice.provider != "conda" else None)
    if prefix and prefix != target.python.prefix:
        return enter_environment(target, prefix, isolated=choice.isolated)
    return target


def install_python(
    target: Target,
    version: Version,
    provider: str,
    origin: str,
    *,
    prefix: str | None = None,
    free_threaded: bool = False,
) -> Target:
    """`provider` is one of PythonChoice's, or `docker` for the build of the official images."""
    abi = f"{version.major}.{version.minor}{'t' if free_threaded else ''}"
    prefix = prefix or (CONDA_PREFIX if provider == "conda" else "/usr/local")
    on_apt = installer_of(target) == "apt"
    packages = "dist-packages" if provider in ("os", "image") and on_apt else "site-packages"
    folders = (f"{prefix}/lib/python{abi}/{packages}",)
    unlisted = table("image-packages")["unlisted"].get(provider)
    python = Python(version, prefix, folders, free_threaded=free_threaded, unlisted=unlisted)
    # The slim images keep tkinter, and drop the Tk that it links.
    lacks = TKINTER if provider == "docker" and on_apt and not may_have_tk(target) else frozenset()
    target = replace(target, python=replace(python, seeded=_seeded(version, provider), lacks=lacks))
    target = _add_its_libraries(target, provider, f"libpython{abi}.so.1.0", on_apt=on_apt)
    return record(target, "Python", f"{version}{'t' if free_threaded else ''}", origin)


def enter_environment(target: Target, prefix: str, *, isolated: bool) -> Target:
    python = target.python
    own = f"{prefix}/lib/python{python.minor}{'t' if python.free_threaded else ''}/site-packages"
    folders = (own,) if isolated else (own, *python.site_packages)
    python = replace(python, prefix=prefix, site_packages=folders)
    if isolated:
        python = replace(python, unlisted=None, seeded=_seeded(python.version, "venv"))
    return replace(target, python=python)


def _seeded(version: Version, origin: str) -> frozenset[str]:
    """A tag without a patch release has the newest."""
    seeded = table("image-packages")["seeded"]
    newest = version if version.release[2:] else Version(f"{version}.99")
    names = as_of(seeded[origin], newest) if origin in ("docker", "venv") else seeded["system"]
    return frozenset(str(names).split())


def confirm_python(target: Target, origin: str) -> Target:
    """Drop the note that the distribution's python3 is assumed, once the build installs it."""
    version = target.python.version
    note = _assumption(target, version, "image")
    if note not in target.notes:
        return target
    notes = tuple(each for each in target.notes if each != note)
    return record(replace(target, notes=notes), "Python", version, origin)


def assume_python(target: Target, version: Version, *, origin: str | None = None) -> Target:
    """Take the image's own Python to be this release. With no `origin`, that is a guess."""
    old, files = target.python, files_of(target)
    note = "nothing says which Python the image has, so {} is assumed; --python names another"

    def moved(path: str | None) -> str:
        return (path or "").replace(f"python{old.minor}", f"python{minor_of(version)}")

    folders = tuple(map(moved, old.site_packages))
    own = tuple(replace(each, location=moved(each.location)) for each in files.distributions)
    target = replace(
        target,
        python=replace(old, version=version, site_packages=folders, guessed=origin is None),
        files=replace(files, distributions=own),
        notes=tuple(each for each in target.notes if each != note.format(old.version)),
    )
    target = record(target, "Python", version, origin or "assumed")
    return target if origin else add_note(target, note.format(version))


def distribution_python(target: Target) -> Version:
    return Version((release_of(target).facts or unknown_release().facts)["python"])


def _parse(choice: PythonChoice) -> tuple[Version, bool]:
    if match := _VERSION.fullmatch(choice.version or ""):
        return Version(match[1]), bool(match[2])
    raise PinguardError(
        f"{choice.version!r} names no release of Python 3",
        hint="give one such as `--python 3.12`; a path is only looked up with --root or --snapshot",
        source=choice.source,
    )


def _install_chosen(
    target: Target, version: Version | None, choice: PythonChoice, *, free_threaded: bool
) -> Target:
    own = target.python
    provider = choice.provider
    origin = str(choice.source or "as asked")
    if version is None:
        version = distribution_python(target) if own is NO_PYTHON else own.version
        if provider != "os":
            origin = "assumed"
            target = add_note(target, _assumption(target, version, provider))
    elif provider == "image" and own is not NO_PYTHON:
        note = f"the image's own Python is {own.minor}; it is judged with {version}, as asked"
        target = add_note(target, note)
    if provider == "image" and version.release[:2] == distribution_python(target).release[:2]:
        provider = "os"
    prefix = choice.prefix if provider == "conda" else None
    target = install_python(
        target, version, provider, origin, prefix=prefix, free_threaded=free_threaded
    )
    return replace(target, python=replace(target.python, guessed=own.guessed))


def _assumption(target: Target, version: Version, provider: str) -> str:
    if provider != "image":
        cause = f"nothing says which Python comes from {provider}, so {version} is assumed"
    elif target.distro:
        cause = f"the image has no Python, so its distribution's python3 ({version}) is assumed"
    else:
        cause = f"the image does not say which Python it has, so {version} is assumed"
    return f"{cause}; --python names another"


def _add_its_libraries(target: Target, provider: str, libpython: str, *, on_apt: bool) -> Target:
    folder = f"{target.python.prefix}/lib"
    if provider == "conda":
        # Conda's Python has this folder as its RPATH, so every module looks there first.
        conda = table("distros")["conda"]
        target = replace(target, python=replace(target.python, rpath=(folder,)))
        # A package of conda's that is not known may have loaded these for a wheel with a RUNPATH.
        target = put_libraries(target, compiler_runtime(conda, or_newer=True), folder)
        target = add_off_path(target, [libpython, *conda["libraries"].split()], folder)
        return add_unknown_libraries(target, CONDA_LIBRARIES.reason)
    if provider in ("docker", "uv"):
        return add_libraries(target, [libpython, "libpython3.so"], folder)
    if on_apt:
        target = add_base(target, "python3")
    elif target.libc.family == "musl":
        target = add_libraries(target, table("os-packages")["apk"]["python3"].split())
    if provider != "os":
        return add_unsure(target, [libpython], "this Python may be built with a shared library")
    # Debian links its Python statically, and ships libpython in another package.
    return target if on_apt else add_libraries(target, [libpython])

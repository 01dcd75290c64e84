"""What to read in a folder: its Dockerfiles, or else the files that list its requirements."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.dockerfile.discovery import find_dockerfiles
from pinguard.dockerfile.knowledge import is_one_of
from pinguard.inputs.defined import builds_of, find_definitions, with_skipped
from pinguard.inputs.reader import InputReader
from pinguard.model.build import Build, Step, UncheckedStep
from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line
from pinguard.project.names import LOCK_NAMES, PROJECT_FILES, is_conda, is_requirements
from pinguard.project.reading import Reading
from pinguard.project.requirements import read_requirements
from pinguard.project.text import read_text, shown, source_of

MAX_PROJECT_SEARCH_DEPTH = 2

_AUXILIARY = re.compile(
    r"(?<![a-z])(dev|develop|development|devcontainer|docs?|tests?|testing|lint|ci|build"
    r"|examples?|constraints?|node_modules|venv|third_party|vendor)(?![a-z])"
)
_RUNS_PYTHON = re.compile(r"python|\bpip|conda|torch|cuda|rocm|nvcr\.io|tensorflow", re.IGNORECASE)


def read_folder(folder: Path, reader: InputReader) -> list[Build]:
    defined, skipped = builds_of(find_definitions(folder), reader)
    return with_skipped(_read_folder(folder, reader, defined), skipped)


def _read_folder(folder: Path, reader: InputReader, defined: list[Build]) -> list[Build]:
    """A Dockerfile that a compose file or its like builds is not read with its defaults too."""
    images, errors = list(defined), {}
    built = {build.dockerfile.resolve() for build in defined if build.dockerfile}
    for path in (each for each in find_dockerfiles(folder) if each.resolve() not in built):
        try:
            images += reader.dockerfile(path)
        except PinguardError as error:
            errors[path] = error
    unread = [Build(dockerfile=path, gaps=(_unreadable(e, path),)) for path, e in errors.items()]
    relevant = [build for build in images if build.steps or _may_install(build)]
    installing = [build for build in images if _packages(build)]
    if not all(_is_auxiliary(build, folder) for build in installing):
        return relevant + unread
    if errors and not images:
        raise next(iter(errors.values()))
    covered = {name for build in installing for name in _packages(build)}
    conda = [each for each in _read_conda(folder, reader) if covered.isdisjoint(_packages(each))]
    with_wheels = [build for build in conda if build.steps]
    if with_wheels and _is_pixi(folder):
        return [*with_wheels, *relevant, *unread]
    included = {line.source for build in conda for step in build.steps for line in step.demands}
    readings = [
        reading
        for reading in _read_dependencies(folder, reader, MAX_PROJECT_SEARCH_DEPTH)
        if covered.isdisjoint(_packages(reading.as_build()))
        if not any(line.source in included for line in reading.step.demands)
    ]
    hosts = [build for build in images if build not in installing and _runs_python(build)]
    if hosts and readings:
        # Of an image's several environments, the one that was made last is likely the project's.
        hosts = list({(host.dockerfile, host.name): host for host in hosts}.values())
        assumed = [_installed_on(host, reading) for host in hosts for reading in readings]
        return [*assumed, *with_wheels, *installing, *unread]
    if builds := [*map(Reading.as_build, readings), *with_wheels, *relevant, *unread] or conda:
        return builds
    problem = f"found nothing in {shown(folder)} that installs Python packages"
    hint = "name a Dockerfile, a requirements file, a pyproject.toml or a lock file"
    raise PinguardError(problem, hint=hint)


def _packages(build: Build) -> set[NormalizedName]:
    """The packages that it requires, other than installers such as pip and uv."""
    names = (line.requirement.name for step in build.steps for line in step.demands)
    return {canonicalize_name(name) for name in names if not is_one_of("python.tools", name)}


def _is_auxiliary(build: Build, folder: Path) -> bool:
    """A Dockerfile for documentation or tests does not say what the project installs."""
    return bool(_AUXILIARY.search(os.path.relpath(build.dockerfile or folder, folder).lower()))


def _read_dependencies(folder: Path, reader: InputReader, depth: int) -> Iterator[Reading]:
    """Its lock, else its project, else its requirements files, else those of its folders."""
    locks = [folder / name for name in LOCK_NAMES] + sorted(folder.glob("pylock.*.toml"))
    if lock := next(filter(os.path.isfile, locks), None):
        yield reader.lock(lock)
        return
    path = next(filter(os.path.isfile, (folder / name for name in PROJECT_FILES)), None)
    project = reader.project(path) if path else Reading()
    files = _requirements_files(folder)
    if project.step.demands:
        yield project
        # Imported late: a folder with a Dockerfile seldom needs it, and it slows the start.
        from pinguard.project.pyproject.installing import read_pyproject

        # Its groups alone, such as uv's `dev`, do not say what the project needs.
        if not (path and files) or read_pyproject(path).step.demands:
            return
    if files:
        yield from _outermost([_read_requirements_file(files, file, folder) for file in files])
    elif project.gaps or project.step.projects:
        yield project
    elif depth:
        for child in sorted(folder.glob("[!.]*/")):
            if _is_own(child):
                yield from _read_dependencies(child, reader, depth - 1)


def _is_pixi(folder: Path) -> bool:
    project = folder / "pyproject.toml"
    has_table = project.is_file() and re.search(r"(?m)^[ \t]*\[tool\.pixi\b", read_text(project))
    return bool(has_table) or os.path.isfile(folder / "pixi.toml")


def _read_conda(folder: Path, reader: InputReader) -> Iterator[Build]:
    """Its pixi workspace, else its conda-lock.yml, else its environment files."""
    files = [path for path in sorted(folder.glob("*.y*ml")) if is_conda(path) and path.is_file()]
    files = [path for path in files if re.search(r"(?m)^(dependencies|package):", read_text(path))]
    files = [path for path in files if not _AUXILIARY.search(path.stem.lower())] or files
    files = [path for path in files if path.name == "conda-lock.yml"] or files
    if _is_pixi(folder):
        files = [next(filter(Path.is_file, (folder / "pixi.toml", folder / "pyproject.toml")))]
    for path in files:
        try:
            yield from reader.conda(path)
        except PinguardError as error:
            yield Build((Step(),), gaps=(_unreadable(error, path),), name=shown(path))


def _is_own(folder: Path) -> bool:
    foreign = folder.is_symlink() or os.path.exists(folder / "pyvenv.cfg")
    return folder.is_dir() and not foreign and not _AUXILIARY.search(folder.name.lower())


def _requirements_files(folder: Path) -> list[Path]:
    """Those for tests and documentation count only where there are no others."""
    found = sorted([*folder.glob("*"), *folder.glob("requirements/*")])
    files = [
        path
        for path in found
        if is_requirements(path) and path.is_file()
        if path.suffix != ".in" or path.with_suffix(".txt") not in found
    ]
    return [path for path in files if not _AUXILIARY.search(path.stem.lower())] or files


def _read_requirements_file(files: list[Path], path: Path, folder: Path) -> Reading:
    try:
        return read_requirements(path, env=os.environ, cwd=folder)
    except PinguardError as error:
        if len(files) == 1:
            raise
        return Reading(Step(source=source_of(path)), (_unreadable(error, path),))


def _unreadable(error: PinguardError, path: Path) -> UncheckedStep:
    return UncheckedStep(one_line(error.message), error.source or source_of(path))


def _outermost(readings: list[Reading]) -> list[Reading]:
    """Files are often alternatives, so each is checked alone, unless another includes it."""
    asked = [{line.source for line in reading.step.demands} for reading in readings]
    return [
        reading
        for reading, own in zip(readings, asked, strict=True)
        if not any(own < other for other in asked) or (reading.gaps and not own)
    ]


def _may_install(build: Build) -> bool:
    return bool(build.conda or (build.gaps and _runs_python(build)))


def _runs_python(build: Build) -> bool:
    return bool(build.dockerfile and _RUNS_PYTHON.search(read_text(build.dockerfile)))


def _installed_on(host: Build, reading: Reading) -> Build:
    """Add the repository's requirements to an image with no readable install line."""
    reason = f"no install line could be read, so {reading.step.source} is judged in its place"
    unchecked = (*host.gaps, UncheckedStep(reason, host.image_source), *reading.gaps)
    return replace(host, steps=(*host.steps, reading.step), gaps=unchecked)

"""From the inputs on a command line to builds."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pinguard.model.build import Build, Gap, Step
from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line
from pinguard.project.dockerfile.discovery import find_dockerfiles
from pinguard.project.folder import PROJECT_FILES
from pinguard.project.kinds import Kind, is_requirements_name, kind_of
from pinguard.project.locks import LOCK_NAMES, is_pylock, read_lock
from pinguard.project.pyproject import read_pyproject, usual_installer
from pinguard.project.reading import Reading, merge, unique
from pinguard.project.requirements import parse_requirement, read_requirements
from pinguard.project.specs import is_url
from pinguard.project.text import read_text, shown, source_of
from pinguard.project.view import no_such_path

MAX_PROJECT_SEARCH_DEPTH = 2

_SIDE_LINE = re.compile(
    r"(?<![a-z])(dev|develop|development|docs?|tests?|testing|lint|ci|build|examples?|constraints?"
    r"|node_modules|venv|third_party|vendor)(?![a-z])"
)
_RUNS_PYTHON = re.compile(r"python|\bpip|conda|torch|cuda|rocm|nvcr\.io|tensorflow", re.IGNORECASE)


def read_inputs(
    inputs: Sequence[str],
    *,
    requirement_files: Sequence[Path | str] = (),
    constraint_files: Sequence[Path | str] = (),
    extras: Sequence[str] = (),
    groups: Sequence[str] = (),
    build_args: Mapping[str, str] | None = None,
    stage: str | None = None,
    context: Path | str | None = None,
) -> list[Build]:
    """Requirements, wheels and requirements files make one build; every other input its own."""
    reader = _Reader(extras, groups, build_args or {}, stage, Path(context) if context else None)
    plain = [_requirements(_existing(name)) for name in requirement_files]
    builds: list[Build] = []
    for text in unique(inputs):
        kind = kind_of(text)
        if kind is Kind.REQUIREMENT:
            plain.append(parse_requirement(text))
        elif kind is Kind.REQUIREMENTS:
            plain.append(_requirements(Path(text), cwd=Path(text).parent))
        else:
            builds += reader.builds(kind, Path(text))
    if plain:
        builds.insert(0, _build(merge(*plain)))
    reader.refuse_unused_options(builds)
    limits = [_requirements(_existing(name), constraints=True) for name in constraint_files]
    return [_constrained(build, merge(*limits)) for build in builds] if limits else builds


def _existing(name: Path | str) -> Path:
    if is_url(str(name).replace(":/", "://", 1)) and not os.path.exists(name):
        raise PinguardError(f"{name} is a URL", hint="download the file, and name the copy")
    if not os.path.exists(name):
        raise no_such_path(Path(name), str(name))
    return Path(name)


def _requirements(path: Path, *, constraints: bool = False, cwd: Path = Path()) -> Reading:
    if path.name in PROJECT_FILES or (path.name in LOCK_NAMES and not is_pylock(path)):
        raise PinguardError(
            "is not a requirements file", hint="name it without -r or -c", source=source_of(path)
        )
    return read_requirements(path, constraints=constraints, env=os.environ, cwd=cwd)


def _build(reading: Reading) -> Build:
    return Build(steps=(reading.step,), gaps=reading.gaps)


def is_locked(step: Step) -> bool:
    return any(demand.locked for demand in step.demands)


def _constrained(build: Build, limits: Reading) -> Build:
    steps = tuple(
        merge(Reading(step), limits).step if step.demands and not is_locked(step) else step
        for step in build.steps
    )
    return replace(build, steps=steps, gaps=unique((*build.gaps, *limits.gaps)))


def _installs(build: Build) -> bool:
    return any(step.demands for step in build.steps)


@dataclass
class _Reader:
    extras: Sequence[str]
    groups: Sequence[str]
    build_args: Mapping[str, str]
    stage: str | None
    context: Path | None
    saw_project: bool = False

    def builds(self, kind: Kind, path: Path) -> list[Build]:
        if kind is Kind.DOCKERFILE:
            return self._dockerfile(path)
        return self._folder(path) if kind is Kind.FOLDER else [_build(self._project(kind, path))]

    def refuse_unused_options(self, builds: list[Build]) -> None:
        if builds and (self.extras or self.groups) and not self.saw_project:
            raise PinguardError(
                "extras and groups belong to a pyproject.toml or a lock file, and none is read",
                hint="name that file as the input; a Dockerfile chooses its own extras",
            )
        if builds and self.stage and not any(build.dockerfile for build in builds):
            raise PinguardError(f"the stage {self.stage!r} is named, but no Dockerfile is read")

    def _dockerfile(self, path: Path) -> list[Build]:
        from pinguard.project.dockerfile.builds import read_dockerfile

        return read_dockerfile(
            path, build_args=self.build_args, stage=self.stage, context=self.context
        )

    def _project(self, kind: Kind, path: Path) -> Reading:
        self.saw_project = True
        if kind is Kind.LOCK:
            return read_lock(path, extras=self.extras, groups=self.groups)
        installer = usual_installer(path)
        return read_pyproject(path, extras=self.extras, groups=self.groups, installer=installer)

    def _folder(self, folder: Path) -> list[Build]:
        images, errors = self._images(folder)
        unread = [Build(dockerfile=path, gaps=(_gap(e, path),)) for path, e in errors.items()]
        if any(map(_installs, images)):
            return [build for build in images if build.steps or _may_install(build)] + unread
        if errors and not images:
            raise next(iter(errors.values()))
        readings = list(self._listings(folder, MAX_PROJECT_SEARCH_DEPTH))
        hosts = [build for build in images if _runs_python(build)]
        if hosts and readings:
            return [_assumed(host, reading) for host in hosts for reading in readings] + unread
        if builds := [*map(_build, readings), *filter(_may_install, images), *unread]:
            return builds
        raise PinguardError(
            f"found nothing in {shown(folder)} that installs Python packages",
            hint="name a Dockerfile, a requirements file, a pyproject.toml or a lock file",
        )

    def _images(self, folder: Path) -> tuple[list[Build], dict[Path, PinguardError]]:
        builds, errors = [], {}
        for path in find_dockerfiles(folder):
            try:
                builds += self._dockerfile(path)
            except PinguardError as error:
                errors[path] = error
        return builds, errors

    def _listings(self, folder: Path, depth: int) -> Iterator[Reading]:
        """Its lock, else its project, else its requirements files, else those of its folders."""
        locks = [folder / name for name in LOCK_NAMES] + sorted(folder.glob("pylock.*.toml"))
        if lock := next(filter(os.path.isfile, locks), None):
            yield self._project(Kind.LOCK, lock)
            return
        path = next(filter(os.path.isfile, (folder / name for name in PROJECT_FILES)), None)
        project = self._project(Kind.PROJECT, path) if path else Reading()
        if project.step.demands:
            yield project
        elif files := _requirements_files(folder):
            yield from _outermost([_one_of(files, file, folder) for file in files])
        elif project.gaps or project.step.projects:
            yield project
        elif depth:
            for child in sorted(folder.glob("[!.]*/")):
                if _is_own(child):
                    yield from self._listings(child, depth - 1)


def _is_own(folder: Path) -> bool:
    foreign = folder.is_symlink() or os.path.exists(folder / "pyvenv.cfg")
    return folder.is_dir() and not foreign and not _SIDE_LINE.search(folder.name.lower())


def _requirements_files(folder: Path) -> list[Path]:
    """Those for tests and documentation count only where there are no others."""
    found = sorted([*folder.glob("*"), *folder.glob("requirements/*")])
    files = [
        path
        for path in found
        if is_requirements_name(path) and path.is_file()
        if path.suffix != ".in" or path.with_suffix(".txt") not in found
    ]
    return [path for path in files if not _SIDE_LINE.search(path.stem.lower())] or files


def _one_of(files: list[Path], path: Path, folder: Path) -> Reading:
    try:
        return _requirements(path, cwd=folder)
    except PinguardError as error:
        if len(files) == 1:
            raise
        return Reading(Step(source=source_of(path)), (_gap(error, path),))


def _gap(error: PinguardError, path: Path) -> Gap:
    return Gap(one_line(error.message), error.source or source_of(path))


def _outermost(readings: list[Reading]) -> list[Reading]:
    """Files are often alternatives, so each is judged alone, unless another includes it."""
    asked = [{demand.source for demand in reading.step.demands} for reading in readings]
    return [
        reading
        for reading, own in zip(readings, asked, strict=True)
        if not any(own < other for other in asked) or (reading.gaps and not own)
    ]


def _runs_python(build: Build) -> bool:
    return bool(build.dockerfile and _RUNS_PYTHON.search(read_text(build.dockerfile)))


def _may_install(build: Build) -> bool:
    return bool(build.gaps) and _runs_python(build)


def _assumed(host: Build, reading: Reading) -> Build:
    """The repository's own requirements, on an image whose install lines say nothing."""
    reason = f"no install line could be read, so {reading.step.source} is judged in its place"
    gaps = (*host.gaps, Gap(reason, host.image_source), *reading.gaps)
    return replace(host, steps=(*host.steps, reading.step), gaps=gaps)

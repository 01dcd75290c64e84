"""From the inputs on a command line to builds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pinguard.inputs.kinds import InputKind, kind_of
from pinguard.inputs.reader import InputReader
from pinguard.model.build import Build
from pinguard.model.errors import PinguardError
from pinguard.project.names import PROJECT_FILES, is_lock, is_pylock
from pinguard.project.reading import Reading, is_locked, merge, unique
from pinguard.project.spec_syntax import is_url
from pinguard.project.specs import parse_requirement
from pinguard.project.text import source_of
from pinguard.project.view import no_such_path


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
    folder = Path(context) if context else None
    reader = InputReader(extras, groups, build_args or {}, stage, folder)
    plain = [_requirements(_existing(name)) for name in requirement_files]
    builds: list[Build] = []
    for text in unique(inputs):
        kind = kind_of(text)
        if kind is InputKind.REQUIREMENT:
            plain.append(parse_requirement(text))
        elif kind is InputKind.REQUIREMENTS:
            plain.append(_requirements(Path(text), cwd=Path(text).parent))
        else:
            builds += _builds(kind, Path(text), reader)
    if plain:
        builds.insert(0, merge(*plain).as_build())
    reader.refuse_unused(builds)
    files = [_requirements(_existing(name), constraints=True) for name in constraint_files]
    return [_constrained(build, merge(*files)) for build in builds] if files else builds


def _builds(kind: InputKind, path: Path, reader: InputReader) -> list[Build]:
    if kind is InputKind.FOLDER:
        # Each reader is imported when an input needs it, to keep the start fast.
        from pinguard.inputs.folder import read_folder

        return read_folder(path, reader)
    if kind is InputKind.DOCKERFILE:
        return reader.dockerfile(path)
    return [(reader.lock(path) if kind is InputKind.LOCK else reader.project(path)).as_build()]


def _existing(name: Path | str) -> Path:
    if is_url(str(name).replace(":/", "://", 1)) and not os.path.exists(name):
        raise PinguardError(f"{name} is a URL", hint="download the file, and name the copy")
    if not os.path.exists(name):
        raise no_such_path(Path(name), str(name))
    return Path(name)


def _requirements(path: Path, *, constraints: bool = False, cwd: Path = Path()) -> Reading:
    if path.name in PROJECT_FILES or (is_lock(path) and not is_pylock(path)):
        raise PinguardError(
            "is not a requirements file", hint="name it without -r or -c", source=source_of(path)
        )
    from pinguard.project.requirements import read_requirements

    return read_requirements(path, constraints=constraints, env=os.environ, cwd=cwd)


def _constrained(build: Build, constraints: Reading) -> Build:
    steps = tuple(
        merge(Reading(step), constraints).step if step.demands and not is_locked(step) else step
        for step in build.steps
    )
    return replace(build, steps=steps, gaps=unique((*build.gaps, *constraints.gaps)))

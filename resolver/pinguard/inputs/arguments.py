"""From the inputs on a command line to builds: tell the kind of each, and read it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from pinguard.inputs.git_requirements import with_git_dependencies
from pinguard.inputs.reader import InputReader
from pinguard.model.build import Build
from pinguard.model.clones import Clone
from pinguard.model.errors import PinguardError
from pinguard.model.text import closest
from pinguard.project.names import (
    CONDA_NAMES,
    CONFIG_NAME,
    PROJECT_FILES,
    defines_builds,
    is_dockerfile,
    is_input,
    is_lock,
    is_pylock,
)
from pinguard.project.reading import Reading, is_locked, merge, unique
from pinguard.project.spec_syntax import ARCHIVES, is_url, looks_like_path
from pinguard.project.specs import parse_requirement
from pinguard.project.text import read_text, source_of
from pinguard.project.view import no_such_path

_BARE_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_FILE_NAME = re.compile(
    r"(?i:.*\.(txt|in|toml|lock|dockerfile|hcl)|.*compose.*\.ya?ml)|(Docker|Container)file.*|setup\.py"
)
_FROM = re.compile(r"^[ \t]*(FROM[ \t]+[\w$-]|from[ \t]+\S+([ \t]+(?i:as)[ \t]+\S+)?\s*$)", re.M)
_LOCK_TABLE = re.compile(r"^(\[\[packages?\]\]|lock-version\s*=)", re.MULTILINE)
_CONDA_MARKS = {
    **dict.fromkeys((".yml", ".yaml"), r"^ {0,2}(dependencies|content_hash)\s*:"),
    **dict.fromkeys((".txt", ".lock", ""), r"(?i)(^|\r)[ \t]*@EXPLICIT\b"),
    ".toml": r"^[ \t]*\[tool\.pixi\.(workspace|project)\]",
}
_EXPORTS = {
    "Pipfile": "pipenv requirements > requirements.txt",
    "Pipfile.lock": "pipenv requirements > requirements.txt",
    "pdm.lock": "pdm export -o requirements.txt",
}
_OTHER_FORMATS = (".yml", ".yaml", ".json", ".py", ".ipynb", ".sh", ".md", ".so")


class InputKind(Enum):
    REQUIREMENT = auto()
    """Whatever `pip install` takes as an argument, wheels included."""
    REQUIREMENTS = auto()
    DOCKERFILE = auto()
    DEFINITIONS = auto()
    """A compose file, a bake file or a workflow."""
    CONDA = auto()
    """A file of conda's or pixi's."""
    LOCK = auto()
    PROJECT = auto()
    FOLDER = auto()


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
    clone: Clone | None = None,
    follow_bases: bool = True,
) -> list[Build]:
    """Requirements, wheels and requirements files make one build; every other input its own."""
    folder = Path(context) if context else None
    reader = InputReader(extras, groups, build_args or {}, stage, folder, clone, follow_bases)
    plain = [_requirements(_existing(name)) for name in requirement_files]
    builds: list[Build] = []
    environments: list[Build] = []
    for text in unique(inputs):
        kind, path = _kind_of(text), Path(text)
        if kind is InputKind.REQUIREMENT:
            plain.append(parse_requirement(text))
        elif kind is InputKind.REQUIREMENTS:
            plain.append(_requirements(path, cwd=path.parent))
        elif kind is InputKind.FOLDER:
            # Each reader is imported when an input needs it, to keep the start fast.
            from pinguard.inputs.folder import read_folder

            builds += read_folder(path, reader)
        elif kind is InputKind.DOCKERFILE:
            builds += _dockerfile(path, reader)
        elif kind is InputKind.DEFINITIONS:
            from pinguard.inputs.defined import read_defined

            builds += read_defined(path, reader)
        elif kind is InputKind.CONDA:
            environments += reader.conda(path)
        else:
            read = reader.lock if kind is InputKind.LOCK else reader.project
            builds.append(read(path).as_build())
    builds[:0] = _on_top(merge(*plain), environments) if plain else environments
    reader.refuse_unused(builds)
    builds = [with_git_dependencies(build, clone) for build in builds] if clone else builds
    files = [_requirements(_existing(name), constraints=True) for name in constraint_files]
    return [_constrained(build, merge(*files)) for build in builds] if files else builds


def _dockerfile(path: Path, reader: InputReader) -> list[Build]:
    builds = reader.dockerfile(path)
    if all(build.image for build in builds):
        return builds
    from pinguard.inputs.defined import with_defined_args

    return with_defined_args(path, builds, reader)


def _on_top(wheels: Reading, environments: list[Build]) -> list[Build]:
    """Requirements that are named beside a conda environment are installed into it."""
    return [
        replace(each, steps=(*each.steps, wheels.step), gaps=(*each.gaps, *wheels.gaps))
        for each in environments or [Build()]
    ]


def _existing(name: Path | str) -> Path:
    if is_url(str(name).replace(":/", "://", 1)) and not os.path.exists(name):
        raise PinguardError(f"{name} is a URL", hint="download the file, and name the copy")
    if not os.path.exists(name):
        raise no_such_path(Path(name), str(name))
    return Path(name)


def _requirements(path: Path, *, constraints: bool = False, cwd: Path = Path()) -> Reading:
    if path.name in PROJECT_FILES or (is_lock(path) and not is_pylock(path)):
        problem = "is not a requirements file"
        raise PinguardError(problem, hint="name it without -r or -c", source=source_of(path))
    from pinguard.project.requirements import read_requirements

    return read_requirements(path, constraints=constraints, env=os.environ, cwd=cwd)


def _constrained(build: Build, constraints: Reading) -> Build:
    steps = tuple(
        merge(Reading(step), constraints).step if step.demands and not is_locked(step) else step
        for step in build.steps
    )
    return replace(build, steps=steps, gaps=unique((*build.gaps, *constraints.gaps)))


def _kind_of(text: str) -> InputKind:
    if not text.strip():
        raise PinguardError("an input is empty", hint="name a requirement, a file or a folder")
    path, bare = Path(text), _BARE_NAME.fullmatch(text)
    if os.path.isdir(text):
        # `torch` is the package even if a folder has that name, unless it holds a project.
        return InputKind.FOLDER if not bare or _holds_project(path) else InputKind.REQUIREMENT
    if os.path.exists(text) and (not bare or path.suffix or is_input(path)):
        return _kind_of_file(path)
    _refuse_mistyped_path(text)
    return InputKind.REQUIREMENT


def _holds_project(folder: Path) -> bool:
    patterns = ["*"] if os.path.exists(folder / "__init__.py") else ["*", "*/*", "*/*/*"]
    return any(is_input(path) for pattern in patterns for path in folder.glob(pattern))


def _kind_of_file(path: Path) -> InputKind:
    if path.name.lower().endswith(ARCHIVES):
        return InputKind.REQUIREMENT
    if _is_conda(path):
        return InputKind.CONDA
    if path.name.lower() in PROJECT_FILES:
        return InputKind.PROJECT
    if is_lock(path):
        return InputKind.LOCK
    if is_dockerfile(path):
        return InputKind.DOCKERFILE
    if defines_builds(path):
        return InputKind.DEFINITIONS
    _refuse_other_format(path)
    # A pipe can be read only once.
    text = read_text(path) if path.is_file() else ""
    if _LOCK_TABLE.search(text):
        return InputKind.LOCK
    if path.suffix.lower() == ".toml":
        return InputKind.PROJECT
    return InputKind.DOCKERFILE if _FROM.search(text) else InputKind.REQUIREMENTS


def _is_conda(path: Path) -> bool:
    if path.name.lower() in CONDA_NAMES:
        return True
    mark = _CONDA_MARKS.get(path.suffix.lower())
    return bool(mark and path.is_file() and re.search(mark, read_text(path), re.MULTILINE))


def _refuse_other_format(path: Path) -> None:
    if path.name == CONFIG_NAME:
        problem, hint = "is a configuration, not an input", f"use --config {path}"
    elif path.name in _EXPORTS:
        problem, hint = "is in a format that pinguard does not read", _EXPORTS[path.name]
    elif path.suffix.lower() in _OTHER_FORMATS:
        problem = "is in a format that pinguard does not read"
        hint = "name a Dockerfile, a requirements file, a pyproject.toml or a lock file"
    else:
        return
    raise PinguardError(problem, hint=hint, source=source_of(path))


def _refuse_mistyped_path(text: str) -> None:
    if is_url(text) or re.search(r"[\[;@<>=]", text):
        return
    if re.fullmatch(r"[\w./-]{2,}:[\w.-]+", text):
        problem = f"{text!r} is neither a requirement nor a file"
        raise PinguardError(problem, hint=f"for an image, use --image {text}")
    nearby = [path.name for path in Path().glob("*") if is_input(path)]
    names_file = looks_like_path(text) or _FILE_NAME.fullmatch(text)
    if names_file or (nearby and closest(text, nearby, cutoff=0.9)):
        raise no_such_path(Path(text), text)

"""Tell what kind of thing a word on the command line names."""

import os
import re
from enum import Enum, auto
from pathlib import Path

from pinguard.model.errors import PinguardError
from pinguard.model.text import closest
from pinguard.project.names import CONFIG_NAME, PROJECT_FILES, is_dockerfile, is_input, is_lock
from pinguard.project.spec_syntax import ARCHIVES, is_url, looks_like_path
from pinguard.project.text import read_text, source_of
from pinguard.project.view import no_such_path

_BARE_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_FILE_NAME = re.compile(
    r"(?i:.*\.(txt|in|toml|lock|dockerfile))|(Docker|Container)file.*|setup\.py"
)
_FROM = re.compile(r"^[ \t]*(FROM[ \t]+[\w$-]|from[ \t]+\S+([ \t]+(?i:as)[ \t]+\S+)?\s*$)", re.M)
_LOCK_TABLE = re.compile(r"^(\[\[packages?\]\]|lock-version\s*=)", re.MULTILINE)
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
    LOCK = auto()
    PROJECT = auto()
    FOLDER = auto()


def kind_of(text: str) -> InputKind:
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
    if path.name.lower() in PROJECT_FILES:
        return InputKind.PROJECT
    if is_lock(path):
        return InputKind.LOCK
    if is_dockerfile(path):
        return InputKind.DOCKERFILE
    _refuse_other_format(path)
    # A pipe can be read only once.
    text = read_text(path) if path.is_file() else ""
    if _LOCK_TABLE.search(text):
        return InputKind.LOCK
    if path.suffix.lower() == ".toml":
        return InputKind.PROJECT
    return InputKind.DOCKERFILE if _FROM.search(text) else InputKind.REQUIREMENTS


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
        raise PinguardError(
            f"{text!r} is neither a requirement nor a file",
            hint=f"for an image, use --image {text}",
        )
    nearby = [path.name for path in Path().glob("*") if is_input(path)]
    if (
        looks_like_path(text)
        or _FILE_NAME.fullmatch(text)
        or (nearby and closest(text, nearby, cutoff=0.9))
    ):
        raise no_such_path(Path(text), text)

"""What the name of a file says about its kind."""

import re
from pathlib import Path

from pinguard.data import table

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
LOCK_NAMES = ("uv.lock", "poetry.lock", "pylock.toml")
CONDA_NAMES = ("pixi.toml", "pixi.lock", "conda-lock.yml", "environment.yml", "environment.yaml")
YAML = (".yml", ".yaml")
CONFIG_NAME = "pinguard.toml"
BUILD_ACTION = "docker/build-push-action"

_DOCKERFILE = re.compile(r"(?i).*(docker|container)file|(docker|container)file[._-].+")


def is_dockerfile(path: Path) -> bool:
    if not _DOCKERFILE.fullmatch(path.name):
        return False
    return path.suffix.lower() not in table("dockerfile")["discovery"]["other_suffixes"]


def is_compose(path: Path) -> bool:
    return bool(re.fullmatch(r"(?i)(.*[._-])?compose([._-].*)?\.ya?ml", path.name))


def is_bake(path: Path) -> bool:
    return bool(re.fullmatch(r"(?i)(.*[._-])?bake([._-].*)?\.hcl|docker-bake.*\.json", path.name))


def is_workflow(path: Path) -> bool:
    return path.suffix.lower() in YAML and path.absolute().parent.name == "workflows"


def defines_builds(path: Path) -> bool:
    return is_compose(path) or is_bake(path) or is_workflow(path) or path.suffix.lower() == ".hcl"


def is_conda(path: Path) -> bool:
    return bool(re.fullmatch(r"(?i)(.*[._-])?(conda|env|environment)([._-].*)?\.ya?ml", path.name))


def is_pylock(path: Path) -> bool:
    return bool(re.fullmatch(r"pylock(\..+)?\.toml", path.name))


def is_lock(path: Path) -> bool:
    return path.name in LOCK_NAMES or is_pylock(path)


def is_requirements(path: Path) -> bool:
    named = "requirements" in path.stem.lower() or path.parent.name == "requirements"
    return named and path.suffix.lower() in (".txt", ".in")


def is_input(path: Path) -> bool:
    is_project = path.name in PROJECT_FILES or path.name in CONDA_NAMES
    return is_project or is_lock(path) or is_requirements(path) or is_dockerfile(path)

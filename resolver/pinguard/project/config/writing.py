"""The text of a new pinguard.toml."""

import os
import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import tomlkit

from pinguard.model.config import NamedTarget
from pinguard.model.errors import PinguardError
from pinguard.model.flags import CONFIGURABLE
from pinguard.model.text import redact
from pinguard.project.config.tables import FORMAT_VERSION

_HEADER = "# What `pinguard check .` and `pinguard pin .` judge. Paths start at this file.\n"
_SECRET = re.compile(r"token|secret|passw|credential|auth|key|(^|_)pat$", re.IGNORECASE)


def is_secret(name: str, value: str) -> bool:
    """Whether a build argument is better not stored."""
    return bool(_SECRET.search(name)) or redact(value) != value


def config_text(folder: Path, target: NamedTarget) -> str:
    values = {field.name: getattr(target, field.name) for field in fields(target)}
    values["inputs"] = tuple(Path(text) if os.path.exists(text) else text for text in target.inputs)
    values["requirement_files"] = tuple(map(Path, target.requirement_files))
    values["build_args"] = {k: v for k, v in target.build_args.items() if not is_secret(k, v)}
    table = {"version": FORMAT_VERSION}
    for name, value in values.items():
        if value and name != "name":
            key = "requirements" if name == "requirement_files" else name.replace("_", "-")
            is_path = name in CONFIGURABLE and CONFIGURABLE[name].kind is Path
            table[key] = _plain(Path(value) if is_path else value, folder)
    return _HEADER + tomlkit.dumps(table)


def _plain(value: Any, folder: Path) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(each, folder) for each in value]
    if isinstance(value, Path):
        return Path(os.path.relpath(value, folder)).as_posix()
    if isinstance(value, str) and redact(value) != value:
        problem = f"{value} may hold credentials, which are never stored"
        hint = "put it in a requirements file, with ${VARIABLE} for the secret"
        raise PinguardError(problem, hint=hint)
    return value

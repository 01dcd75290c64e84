"""One `docker build`, as a file defines it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pinguard.model.errors import PinguardError
from pinguard.model.source import Source

MAX_BUILDS = 256
"""For one file. It is GitHub's limit for a matrix."""

_SECRET = re.compile(r"(?i)token|secret|pass|key|credential|auth")


@dataclass(frozen=True)
class Definition:
    name: str
    source: Source
    dockerfile: Path
    context: Path
    stage: str | None = None
    args: Mapping[str, str] = field(default_factory=dict, repr=False)
    """A part that cannot be evaluated is marked with `unknown`."""
    platforms: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    """The names that the image gets."""


Read = Definition | PinguardError
"""An error stands for one build that cannot be read; the file's other builds go on."""


def environment() -> dict[str, str]:
    """Without credentials, which a file could otherwise put into the URL of any host."""
    return {name: value for name, value in os.environ.items() if not _SECRET.search(name)}

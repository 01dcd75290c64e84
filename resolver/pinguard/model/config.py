"""What `[tool.pinguard]` or pinguard.toml says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.utils import NormalizedName

from pinguard.model.source import Source


@dataclass(frozen=True)
class NamedTarget:
    """Paths are usable from the working folder. Unset values leave the defaults."""

    name: str
    inputs: tuple[str, ...] = ()
    requirement_files: tuple[Path, ...] = ()
    output: Path | None = None
    image: str | None = None
    root: Path | None = None
    snapshot: Path | None = None
    python: str | None = None
    arch: str | None = None
    driver: str | None = None
    gpus: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    stage: str | None = None
    context: Path | None = None
    build_args: Mapping[str, str] = field(default_factory=dict, repr=False)
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    machines: tuple[str, ...] = ()
    machines_file: Path | None = None


@dataclass(frozen=True)
class ImageFacts:
    """What the user declares about an image that the catalogue does not know."""

    pattern: str
    """An image reference; `*` matches any text."""
    like: str | None = None
    """A known image on which it is built."""
    snapshot: Path | None = None
    distro: str | None = None
    """`ubuntu24.04`."""
    python: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    rocm: str | None = None
    libraries: tuple[str, ...] = ()
    os_packages: tuple[str, ...] = ()
    source: Source | None = None


@dataclass(frozen=True)
class Ignore:
    package: NormalizedName
    reason: str
    library: str | None = None
    """An entry of a finding's `missing`, or its kind; `*` matches any text."""
    source: Source | None = None


@dataclass(frozen=True)
class Config:
    path: Path | None = None
    defaults: NamedTarget = field(default_factory=lambda: NamedTarget("default"))
    """The top-level keys. Each of `targets` already has them merged in."""
    targets: tuple[NamedTarget, ...] = ()
    images: tuple[ImageFacts, ...] = ()
    ignores: tuple[Ignore, ...] = ()
    rules: tuple[tuple[Mapping[str, Any], Source], ...] = ()
    """Tables in the form of rules.toml, which `verdict.rules` validates."""

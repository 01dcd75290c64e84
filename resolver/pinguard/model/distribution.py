"""A package as the verdict sees it, and the further facts that it can ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, TypeAlias

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.artifact import Artifact, Metadata
from pinguard.model.elf import Elf, Symbols, Unread
from pinguard.model.gpu import GpuCode

UNKNOWN_RELEASE = "unknown"
"""The local version of an image's package whose release is not known: `1+unknown` is some 1.x,
and `0+unknown` is any."""


def may_satisfy(version: Version, specifier: SpecifierSet) -> bool:
    """An unknown release fails an exact `==`, and meets any range that its major allows."""
    if version.local != UNKNOWN_RELEASE:
        return specifier.contains(version, prereleases=True)
    if any(each.operator in ("==", "===") and "*" not in each.version for each in specifier):
        return specifier.contains(version)
    others = (s for s in specifier if Version(s.version.rstrip(".*")).major != version.major)
    return not version.major or all(each.contains(f"{version.major}.1") for each in others)


@dataclass(frozen=True)
class Distribution:
    key: str
    """Equal for equal content: a wheel's hash or URL, or the path of a `.dist-info` folder."""
    metadata: Metadata = field(compare=False)
    libraries: Mapping[str, Elf | Unread] = field(compare=False, default_factory=dict)
    """Each file named like a shared object, under its path in the wheel or in RECORD."""
    artifact: Artifact | None = field(compare=False, default=None)
    """None if it is already installed on the target."""
    location: str | None = field(compare=False, default=None)
    """The folder on the target in which it is installed."""
    unread: str | None = field(compare=False, default=None)
    """Why its files are unknown: an sdist, or a package that the catalogue only names."""
    offers: frozenset[str] = field(compare=False, default=frozenset())
    """Sonames that it is known to bring although it is unread."""
    offers_only: bool = field(compare=False, default=False)
    """It brings no others."""
    modules: frozenset[str] = field(compare=False, default=frozenset())
    """Top-level modules that it is known to bring although it is unread."""

    @property
    def name(self) -> NormalizedName:
        return self.metadata.name

    @property
    def version(self) -> Version:
        return self.metadata.version


class FactRequest(NamedTuple):
    distribution: Distribution
    path: str
    fact: str
    """Its name in `facts.table`."""


FactValue: TypeAlias = object
"""A value of the type that the fact's row declares, or `Unread`."""


class Topic(str, Enum):
    """A released name, like `Want` and `Answer`. Its values are names in `facts.table`."""

    CONFIRMED = "confirmed"
    SYMBOLS = "symbols"
    TEXT = "text"
    LISTING = "listing"
    GPU_SAMPLE = "gpu-sample"
    GPU_CODE = "gpu-code"


class Want(NamedTuple):
    distribution: Distribution
    path: str
    topic: Topic


Answer = Elf | Symbols | GpuCode | str | tuple[str, ...] | Unread

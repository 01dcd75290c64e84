"""A package as the verdict sees it, and the further facts that it can ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.artifact import Artifact, Metadata
from pinguard.model.elf import Elf, Symbols, Unread
from pinguard.model.gpu import GpuCode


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

    @property
    def name(self) -> NormalizedName:
        return self.metadata.name

    @property
    def version(self) -> Version:
        return self.metadata.version


class Topic(str, Enum):
    """What is asked about a file. Any answer can also be `Unread`."""

    CONFIRMED = "confirmed"
    """An `Elf` that is not inferred."""
    SYMBOLS = "symbols"
    TEXT = "text"
    """A small file as `str`."""
    LISTING = "listing"
    """Every path in the distribution, as `tuple[str, ...]`. The want's path is empty."""
    GPU_SAMPLE = "gpu-sample"
    """A `GpuCode` that may rest on part of the section."""
    GPU_CODE = "gpu-code"
    """A `GpuCode` that rests on all of it."""


class FactRequest(NamedTuple):
    distribution: Distribution
    path: str
    fact: str
    """Its name in `facts.table`."""


FactValue = Elf | Symbols | GpuCode | str | tuple[str, ...] | Unread


class Want(NamedTuple):
    distribution: Distribution
    path: str
    topic: Topic


Answer = FactValue

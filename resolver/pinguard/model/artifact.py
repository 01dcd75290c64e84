"""A file that an index offers, and the metadata inside it."""

from dataclasses import dataclass, field
from datetime import datetime

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import BuildTag, NormalizedName
from packaging.version import Version


@dataclass(frozen=True)
class Artifact:
    """A wheel or an sdist."""

    name: NormalizedName
    version: Version
    filename: str
    url: str = field(repr=False)
    """`https:`, `http:` or `file:`, with no password and no fragment. It may be signed."""
    tags: frozenset[Tag] = frozenset()
    """Empty for an sdist."""
    build: BuildTag = ()
    sha256: str | None = None
    size: int | None = None
    requires_python: str | None = None
    yanked: str | None = None
    """The reason, which may be empty; None if it is not yanked."""
    uploaded: datetime | None = None
    serves_metadata: bool = False
    metadata_sha256: str | None = None

    @property
    def is_wheel(self) -> bool:
        return bool(self.tags)


@dataclass(frozen=True)
class Metadata:
    name: NormalizedName
    version: Version
    requires: tuple[Requirement, ...] = ()
    extras: frozenset[NormalizedName] = frozenset()
    requires_python: SpecifierSet | None = None
    guessed: bool = False
    """From an sdist that does not promise that its build keeps these dependencies."""
    repaired: bool = False
    """A requirement was not valid. uv mends it likewise; pip, since 24.1, skips the release."""

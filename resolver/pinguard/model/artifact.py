"""A file that an index offers, and the metadata inside it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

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

    def __hash__(self) -> int:
        # It is a key thousands of times in a run, and these tell files apart.
        return hash((self.url, self.sha256))

    @property
    def is_wheel(self) -> bool:
        return bool(self.tags)


class Stub(NamedTuple):
    """An sdist made by wheel-stub. Its build downloads the real wheel from another index."""

    index_url: str
    refuses: bool
    """`stub_only`: the build fails on purpose instead."""

    def __str__(self) -> str:
        # An index that only a package names is never contacted.
        return f"its sdist is a stub, and the wheel needs --extra-index-url {self.index_url}"


@dataclass(frozen=True)
class Metadata:
    name: NormalizedName
    version: Version
    requires: tuple[Requirement, ...] = ()
    extras: frozenset[NormalizedName] = frozenset()
    requires_python: SpecifierSet | None = None
    guessed: bool = False
    """From an sdist that does not promise that its build keeps these dependencies."""
    optional: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    """Plain requirements of one extra, as text: most lines are such, and few are ever needed."""
    stub: Stub | None = None

    def requirements(self, extras: Iterable[str]) -> list[Requirement]:
        """Those whose markers may hold under these extras."""
        texts = (text for extra in sorted(extras) for text in self.optional.get(extra, ()))
        return [*self.requires, *map(Requirement, texts)]

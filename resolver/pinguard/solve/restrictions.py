"""What pinguard adds to the user's requirements while it searches."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version

MAX_WALK = 20
"""How many releases the search goes back."""


class Release(NamedTuple):
    name: NormalizedName
    version: Version

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def exactly(self) -> SpecifierSet:
        return SpecifierSet(f"==={self.version}")

    def meets(self, wanted: Requirement) -> bool:
        same = self.name == canonicalize_name(wanted.name)
        return same and wanted.specifier.contains(self.version, prereleases=True)


def major(version: Version) -> tuple[int, int]:
    return version.epoch, version.major


def is_too_far(start: Version, version: Version, walked: int, *, allow_major: bool) -> bool:
    """`walked` counts the releases from below `start` down to `version`."""
    return walked > MAX_WALK or (major(version) < major(start) and not allow_major)


@dataclass(frozen=True)
class Restrictions:
    specifiers: Mapping[NormalizedName, SpecifierSet] = field(default_factory=dict)
    banned: frozenset[Release] = frozenset()
    pairs: tuple[tuple[Release, Release], ...] = ()
    """Releases that may not be installed together. The resolver moves the second first."""
    start_versions: Mapping[NormalizedName, Version] = field(default_factory=dict)
    """The releases at which the search began, which limit how far it goes back."""
    allow_major: bool = False
    preferred: Mapping[NormalizedName, Version] = field(default_factory=dict)
    """These releases are tried first and then the nearest, not the newest."""

    def is_too_far(self, name: NormalizedName, version: Version, walked: int) -> bool:
        start = self.start_versions.get(name, version)
        return is_too_far(start, version, walked, allow_major=self.allow_major)

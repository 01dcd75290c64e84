"""Read the tables in which a value holds from one release on, and groups stand for members."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from packaging.version import Version

T = TypeVar("T")


def as_of(steps: Mapping[str, T], release: Version) -> T | None:
    """The value of the newest step that is not after `release`."""
    reached = [start for start in steps if Version(start) <= release]
    return steps[max(reached, key=Version)] if reached else None


def with_members(names: Iterable[str], groups: Mapping[str, str]) -> set[str]:
    """The names, and at any depth the members of those that are groups."""
    found: set[str] = set()
    pending = set(names)
    while pending:
        found |= pending
        pending = {member for name in pending for member in groups.get(name, "").split()} - found
    return found


def minor_of(release: Version) -> Version:
    return Version(f"{release.major}.{release.minor}")

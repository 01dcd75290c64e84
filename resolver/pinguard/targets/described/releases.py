"""Look up a release, or the members of a group of packages, in the catalogue's tables."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from packaging.version import Version

T = TypeVar("T")


class UncoveredError(Exception):
    """The tables do not cover a release. The message says which, and is shown to the user."""


def require_major(product: str, release: Version, majors: Iterable[int | str]) -> None:
    known = [str(major) for major in majors]
    if str(release.major) not in known:
        raise UncoveredError(
            f"the catalogue knows the libraries of {product} {', '.join(known)}, not of {release}"
        )


def as_of(steps: Mapping[str, T], release: Version) -> T | None:
    """Each value in `steps` holds from the release in its key until the next."""
    reached = [start for start in steps if Version(start) <= release]
    return steps[max(reached, key=Version)] if reached else None


def is_after(release: Version, through: str | None) -> bool:
    """`through` stands for its patch releases too."""
    last = Version(through).release if through else ()
    return release.release[: len(last)] > last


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

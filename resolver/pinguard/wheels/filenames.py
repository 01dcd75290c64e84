"""What the name of a wheel or an sdist says."""

import re
from functools import lru_cache
from urllib.parse import unquote

from packaging.tags import Tag, parse_tag
from packaging.utils import BuildTag, NormalizedName, canonicalize_name
from packaging.version import Version

SDIST_SUFFIXES = (".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz", ".tbz", ".txz", ".tar")
LONGEST_FILENAME = 255

_NAME = r"[A-Za-z0-9][A-Za-z0-9._]*"
_TAGS = r"[A-Za-z0-9_]+(?:\.[A-Za-z0-9_]+)*"
_WHEEL = re.compile(
    rf"(?P<name>{_NAME})-(?P<version>[A-Za-z0-9._!+]+)(?:-(?P<build>[0-9]+)(?P<rest>[\w.]*))?"
    rf"-(?P<tags>{_TAGS}-{_TAGS}-{_TAGS})\.whl",
    re.ASCII,
)
_HASH_FRAGMENT = re.compile(r"(?:^|&)sha256=([0-9a-fA-F]{64})(?:&|$)")
_SDIST_STEM = re.compile(r"[A-Za-z0-9][A-Za-z0-9._!+-]*")


def release_of(
    filename: str, project: NormalizedName | None = None
) -> tuple[NormalizedName, Version] | None:
    """None for a file that no installer would take, or that is not of `project`."""
    for name, text in _splits(filename) if len(filename) <= LONGEST_FILENAME else ():
        normalized, version = _name(name), _version(text)
        if version is not None and project in (None, normalized):
            return normalized, version
    return None


def tags_of(filename: str) -> tuple[frozenset[Tag], BuildTag]:
    """Both are empty for an sdist."""
    wheel = _WHEEL.fullmatch(filename)
    if wheel is None:
        return frozenset(), ()
    return _tags(wheel["tags"]), (int(wheel["build"]), wheel["rest"]) if wheel["build"] else ()


def filename_in(url: str) -> str:
    return unquote(url.partition("?")[0].rpartition("/")[2])


def declared_sha256(fragment: str) -> str | None:
    match = _HASH_FRAGMENT.search(fragment)
    return match[1].lower() if match else None


def _splits(filename: str) -> list[tuple[str, str]]:
    if wheel := _WHEEL.fullmatch(filename):
        return [(wheel["name"], wheel["version"])]
    suffix = next(filter(filename.lower().endswith, SDIST_SUFFIXES), None)
    if suffix is None or not _SDIST_STEM.fullmatch(stem := filename[: -len(suffix)]):
        return []
    # Older sdists have dashes in the name, and some in the version.
    return [(stem[:at], stem[at + 1 :]) for at, letter in enumerate(stem) if letter == "-"]


_name = lru_cache(maxsize=1024)(canonicalize_name)


@lru_cache(maxsize=4096)
def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _tags(text: str) -> frozenset[Tag]:
    try:
        return parse_tag(text)
    except ValueError:
        return frozenset([Tag("invalid", "invalid", "invalid")])

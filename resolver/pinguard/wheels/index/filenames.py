"""What the name of a wheel or an sdist says."""

import re
from functools import lru_cache
from urllib.parse import unquote

from packaging.tags import Tag, parse_tag
from packaging.utils import BuildTag, NormalizedName, canonicalize_name
from packaging.version import Version

SDIST_SUFFIXES = (".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz", ".tbz", ".txz", ".tar")
LONGEST_FILENAME = 255

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_VERSION = re.compile(r"[A-Za-z0-9._!+-]+")
_TAGS = r"\w+(?:\.\w+)*"
_WHEEL_END = re.compile(
    rf"(?:(?P<build>[0-9]+)(?P<rest>[\w.]*)-)?(?P<tags>{_TAGS}-{_TAGS}-{_TAGS})\.whl", re.ASCII
)
_TARGET_PLATFORM = re.compile(r"\bany\b|linux[0-9_]*_(?:x86_64|aarch64)", re.IGNORECASE)
_HASH_FRAGMENT = re.compile(r"(?:^|&)sha256=([0-9a-fA-F]{64})(?:&|$)")

Release = tuple[NormalizedName, Version]


def release_of(filename: str, project: NormalizedName | None = None) -> Release | None:
    """None for a file that no installer would take, or that is not of `project`."""
    if len(filename) > LONGEST_FILENAME:
        return None
    parts = filename.split("-", 2)
    if len(parts) == 3 and _wheel_end(parts[2]):
        return _release(parts[0], parts[1], project)
    suffix = next(filter(filename.lower().endswith, SDIST_SUFFIXES), None)
    stem = filename[: -len(suffix)] if suffix else ""
    # Older sdists have dashes in the name, and some in the version.
    dashes = (at for at, letter in enumerate(stem) if letter == "-")
    return next(filter(None, (_release(stem[:at], stem[at + 1 :], project) for at in dashes)), None)


def tags_of(filename: str) -> tuple[frozenset[Tag], BuildTag]:
    """Both are empty for an sdist."""
    return _wheel_end(filename.split("-", 2)[-1]) or (frozenset(), ())


def may_fit_a_target(filename: str) -> bool:
    """False for a wheel for another system, or for a machine that no target has."""
    return not filename.endswith(".whl") or _is_target_platform(filename.rpartition("-")[2])


@lru_cache(maxsize=1024)
def _is_target_platform(platforms: str) -> bool:
    return bool(_TARGET_PLATFORM.search(platforms))


def filename_in(url: str) -> str:
    return unquote(url.partition("?")[0].rpartition("/")[2])


def declared_sha256(fragment: str) -> str | None:
    match = _HASH_FRAGMENT.search(fragment)
    return match[1].lower() if match else None


# A page repeats the same few beginnings and ends thousands of times.
@lru_cache(maxsize=4096)
def _release(name: str, version: str, project: NormalizedName | None) -> Release | None:
    normalized = canonicalize_name(name)
    if project not in (None, normalized) or not (
        _NAME.fullmatch(name) and _VERSION.fullmatch(version)
    ):
        return None
    try:
        return normalized, Version(version)
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _wheel_end(text: str) -> tuple[frozenset[Tag], BuildTag] | None:
    match = _WHEEL_END.fullmatch(text)
    if match is None:
        return None
    try:
        tags = parse_tag(match["tags"])
    except ValueError:
        return None
    return tags, (int(match["build"]), match["rest"]) if match["build"] else ()

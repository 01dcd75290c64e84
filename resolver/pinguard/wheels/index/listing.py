"""The files of one page, packed so that a reader decodes only the releases that it looks at."""

import heapq
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from datetime import datetime, timezone
from functools import cached_property
from itertools import chain, groupby, islice
from typing import NamedTuple
from urllib.parse import urljoin

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import NormalizedName, canonicalize_version
from packaging.version import Version

from pinguard.model.artifact import Artifact
from pinguard.net.urls import is_remote
from pinguard.wheels.index.filenames import may_fit_a_target, release_of, tags_of

_PART = 16 << 10
_NEWEST = 8
_UNDATED = str(None)
_SHA256 = re.compile(r"[0-9a-fA-F]{64}")
_FRACTION = re.compile(r"\.[0-9]+")


class IndexLink(NamedTuple):
    filename: str
    url: str
    """As the page gives it, without the fragment."""
    sha256: str | None = None
    size: int | None = None
    requires_python: str | None = None
    yanked: str | None = None
    uploaded: str | None = None
    metadata: str | None = None
    """The sha256 of its metadata file; empty if that has none; None if there is no such file."""


class _ReleaseRow(NamedTuple):
    earliest: str
    """The time of the first upload; `_UNDATED` if a file has no date."""
    version: str
    part: int
    start: int
    end: int

    # One string a release loads several times faster than a list, and few are ever parsed.
    def __str__(self) -> str:
        return " ".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "_ReleaseRow":
        earliest, version, part, start, end = text.split()
        return cls(earliest, version, int(part), int(start), int(end))


def pack(links: Iterable[IndexLink], project: NormalizedName | None) -> list[bytes]:
    """A table of contents, newest first, then parts that each hold the links of some releases."""
    grouped: dict[NormalizedName, dict[Version, list[IndexLink]]] = {}
    for link in links:
        if release := release_of(link.filename, project):
            grouped.setdefault(release[0], {}).setdefault(release[1], []).append(link)
    contents: dict[str, dict[str, str]] = {}
    parts = [bytearray()]
    for name, versions in grouped.items():
        rows = contents[name] = {}
        for version in sorted(versions, reverse=True):
            # Most files are for other systems. One of them shows that the release exists.
            files = versions[version]
            files = [link for link in files if may_fit_a_target(link.filename)] or files[:1]
            earliest = _earliest([link.uploaded or "" for link in files])
            if len(parts[-1]) >= _PART:
                parts.append(bytearray())
            start = len(parts[-1])
            parts[-1] += _compact(files)
            row = _ReleaseRow(str(earliest), str(version), len(parts), start, len(parts[-1]))
            rows[canonicalize_version(version)] = str(row)
    return [_compact(contents), *map(bytes, parts)]


class Listing:
    def __init__(self, part: Callable[[int], bytes], base: str) -> None:
        """`part(n)` returns the nth item of `pack`'s result."""
        self._part = part
        self._base = base
        self._contents: dict[str, dict[str, str]] = json.loads(part(0))

    @classmethod
    def of(
        cls, links: Iterable[IndexLink] = (), project: NormalizedName | None = None, base: str = ""
    ) -> "Listing":
        return cls(pack(links, project).__getitem__, base)

    def has(self, name: NormalizedName) -> bool:
        return name in self._contents

    def lacks_dates(self, name: NormalizedName) -> bool:
        return any(row.startswith(_UNDATED) for row in self._contents.get(name, {}).values())

    def versions(self, name: NormalizedName, before: float | None) -> Iterator[Version]:
        for row in self._contents.get(name, {}).values():
            earliest, version, _ = row.split(" ", 2)
            if earliest == _UNDATED or _is_old_enough(float(earliest), before):
                yield Version(version)

    def artifacts(
        self, name: NormalizedName, version: Version, before: float | None, tags: Set[Tag] | None
    ) -> Iterator[Artifact]:
        found = self._contents.get(name, {}).get(canonicalize_version(version))
        if found is None:
            return
        row = _ReleaseRow.parse(found)
        version = Version(row.version)
        for link in map(IndexLink._make, json.loads(self._part(row.part)[row.start : row.end])):
            own, _ = tags_of(link.filename)
            if own and tags is not None and tags.isdisjoint(own):
                continue
            url = link.url if is_remote(link.url) else urljoin(self._base, link.url)
            artifact = artifact_of(name, version, link, url)
            if _is_old_enough(artifact.uploaded.timestamp() if artifact.uploaded else None, before):
                yield artifact


def artifact_of(name: NormalizedName, version: Version, link: IndexLink, url: str) -> Artifact:
    tags, build = tags_of(link.filename)
    uploaded = _timestamp(link.uploaded)
    return Artifact(
        name=name,
        version=version,
        filename=link.filename,
        url=url,
        tags=tags,
        build=build,
        sha256=_digest(link.sha256),
        size=link.size,
        requires_python=link.requires_python,
        yanked=link.yanked,
        uploaded=None if uploaded is None else datetime.fromtimestamp(uploaded, timezone.utc),
        serves_metadata=link.metadata is not None,
        metadata_sha256=_digest(link.metadata),
    )


class Releases(Mapping[Version, Sequence[Artifact]]):
    """One project across several listings, newest first; files in the order of the listings."""

    def __init__(
        self,
        name: NormalizedName,
        listings: Sequence[Listing],
        before: float | None,
        *,
        in_turn: bool = False,
    ) -> None:
        """With `in_turn`, all releases of one listing come before those of the next."""
        self._in_turn = in_turn
        self._name = name
        self._listings = listings
        self._before = before

    def __iter__(self) -> Iterator[Version]:
        each = [listing.versions(self._name, self._before) for listing in self._listings]
        if len(each) == 1:
            return each[0]
        if self._in_turn:
            return iter(dict.fromkeys(chain(*each)))
        return (version for version, _ in groupby(heapq.merge(*each, reverse=True)))

    def matching(self, specifier: SpecifierSet) -> Iterator[Version]:
        """Most callers stop among the newest. The rest are parsed once, for backtracking."""
        yield from specifier.filter(islice(self, _NEWEST), prereleases=True)
        yield from specifier.filter(self._all[_NEWEST:], prereleases=True)

    def __bool__(self) -> bool:
        return next(iter(self), None) is not None

    def __len__(self) -> int:
        return len(self._all)

    @cached_property
    def _all(self) -> list[Version]:
        return list(iter(self))

    def __getitem__(self, version: Version) -> Sequence[Artifact]:
        if files := self.files(version):
            return files
        raise KeyError(version)

    def files(self, version: Version, tags: Set[Tag] | None = None) -> Sequence[Artifact]:
        """With `tags`, only its sdists and the wheels that have one of them."""
        return tuple(
            artifact
            for listing in self._listings
            for artifact in listing.artifacts(self._name, version, self._before, tags)
        )


def _is_old_enough(uploaded: float | None, before: float | None) -> bool:
    return before is None or uploaded is None or uploaded < before


def _earliest(dates: list[str]) -> float | None:
    # In UTC, as the specification has them, dates sort as text up to their fractions.
    first = min(dates)[:19]
    moments = [_timestamp(date) for date in dates if date[:19] == first or date[-1:] != "Z"]
    return None if None in moments else min(moment or 0 for moment in moments)


def _timestamp(text: str | None) -> float | None:
    if not text:
        return None
    # Python 3.10 reads neither `Z` nor a fraction of any length but three or six.
    fraction = _FRACTION.search(text)
    try:
        moment = datetime.fromisoformat(_FRACTION.sub("", text).replace("Z", "+00:00"))
    except ValueError:
        return None
    seconds = moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    return seconds + (float(fraction[0]) if fraction else 0) if 0 <= seconds < 1e11 else None


def _digest(value: object) -> str | None:
    return value.lower() if isinstance(value, str) and _SHA256.fullmatch(value) else None


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode()

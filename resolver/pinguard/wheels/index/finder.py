"""Which files the indexes and find-links offer for a name, on servers or on this machine."""

import os
from collections.abc import Iterator, Mapping
from datetime import timezone
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urljoin

from packaging.utils import NormalizedName

from pinguard.model.build import Indexes
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.model.torch_builds import torch_index
from pinguard.net.client import Client
from pinguard.net.errors import LOGIN_HINT, UNREACHABLE_HINT, LoginNeededError
from pinguard.net.urls import is_remote, local_path
from pinguard.wheels.index.filenames import filename_in, release_of
from pinguard.wheels.index.listing import IndexLink, Listing, Releases
from pinguard.wheels.index.places import Place, places
from pinguard.wheels.index.remote import LoadedPage, RemotePages
from pinguard.wheels.once import Once

_Key = tuple[Place, NormalizedName | None]

_FORBIDDEN = "HTTP 403 Forbidden"


class Lookup(NamedTuple):
    releases: Releases
    """What the places that answered offer."""
    unanswered: Mapping[Place, UnreachableError]
    indexed: bool
    """An index, and not only a find-links page, has the name."""


class Finder:
    def __init__(self, client: Client, pages: RemotePages) -> None:
        self._client = client
        self._pages = pages
        self._places: Once[Indexes, tuple[Place, ...]] = Once()
        self._loaded: Once[_Key, LoadedPage] = Once()
        self._rechecked: Once[_Key, LoadedPage] = Once()
        self._missing: set[Place] = set()
        self._undated: set[Place] = set()
        self._forbidden: set[Place] = set()
        self._serving: set[Place] = set()

    def places(self, indexes: Indexes) -> tuple[Place, ...]:
        return self._places.get(indexes, lambda: places(indexes, self._client, self._pages.cache))

    def lookup(self, name: NormalizedName, indexes: Indexes) -> Lookup:
        pages, unanswered = self._search(name, indexes, recheck=False)
        if not any(page.listing.has(name) for page in pages.values()):
            # The user may have just published it, or just been given access.
            pages, unanswered = self._search(name, indexes, recheck=True)
        having = {place: page.listing for place, page in pages.items() if page.listing.has(name)}
        forbidden = [place for place, page in pages.items() if page.forbidden]
        self._serving.update(having)
        self._forbidden.update(forbidden)
        self._missing.update(p for p, page in pages.items() if page.skipped and not page.forbidden)
        # An index on S3 answers 403 for what it lacks. A proxy that blocks PyTorch's does so too.
        for place in (each for each in forbidden if each not in self._serving):
            if not having or torch_index(place.url):
                hint = f"check the name; if the index is private, {LOGIN_HINT}"
                unanswered[place] = LoginNeededError(
                    f"{name} was not found: {place}", _FORBIDDEN, hint
                )
        if not (having or unanswered) and pages and self._missing.issuperset(pages):
            raise PinguardError(
                f"{name} was not found: {next(iter(pages))} does not exist",
                hint="check the path; an address must start with https:// or http://",
            )
        before = None
        if date := indexes.cutoff_for(name):
            before = date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp()
            self._undated.update(
                place
                for place, listing in having.items()
                if not place.flat and listing.lacks_dates(name)
            )
        # Of two files of one name, pip takes the last and uv the first.
        listings = list(having.values())[:: 1 if indexes.is_uv else -1]
        in_turn = indexes.strategy == "unsafe-first-match"
        releases = Releases(name, listings, before, in_turn=in_turn)
        return Lookup(releases, unanswered, not all(place.flat for place in having))

    def warnings(self) -> Iterator[str]:
        for concerned, text in (
            (self._missing, "does not exist, and is ignored"),
            (self._undated, "gives no upload dates, so --exclude-newer keeps all its files"),
            (self._forbidden - self._serving, f"answered only HTTP 403; if private, {LOGIN_HINT}"),
            (self._pages.stale, "cannot be reached, so its cached pages were used"),
        ):
            yield from sorted(f"{place} {text}" for place in concerned.copy())

    def _search(
        self, name: NormalizedName, indexes: Indexes, *, recheck: bool
    ) -> tuple[dict[Place, LoadedPage], dict[Place, UnreachableError]]:
        pages, unanswered = {}, {}
        for place in self.places(indexes):
            try:
                page = self._page((place, None if place.flat else name), recheck)
            except UnreachableError as error:
                error.hint = error.hint or UNREACHABLE_HINT
                unanswered[place] = error
                continue
            pages[place] = page
            if place.exclusive and page.listing.has(name):
                break
        return pages, unanswered

    def _page(self, key: _Key, recheck: bool) -> LoadedPage:
        page = self._loaded.get(key, lambda: self._load(*key))
        if recheck and page.cached and not self._client.offline:
            return self._rechecked.get(key, lambda: self._pages.fetch(*key))
        return page

    def _load(self, place: Place, project: NormalizedName | None) -> LoadedPage:
        if place.flat and release_of(filename := filename_in(place.url)):
            return LoadedPage(Listing.of([IndexLink(filename, place.url, place.sha256)]))
        if is_remote(place.url):
            return self._pages.cached(place, project) or self._pages.fetch(place, project)
        try:
            return LoadedPage(_local_listing(place, project))
        except FileNotFoundError:
            self._missing.add(place)
            return LoadedPage(Listing.of())


def _local_listing(place: Place, project: NormalizedName | None) -> Listing:
    """Raises FileNotFoundError if the place itself is not there."""
    root = local_path(place.url)
    try:
        root.stat()
        if project is not None:
            return _local_project(root / project, project)
        return _local_folder(root, None) if root.is_dir() else _local_page(root, None)
    except FileNotFoundError:
        raise
    except OSError as error:
        path = one_line(str(error.filename or root))
        raise PinguardError(f"cannot read {path}: {error.strerror}") from error


def _local_project(folder: Path, project: NormalizedName) -> Listing:
    if not os.path.isdir(folder):
        return Listing.of()
    page = next(filter(Path.is_file, (folder / "index.html", folder / "index.json")), None)
    return _local_page(page, project) if page else _local_folder(folder, project)


def _local_folder(folder: Path, project: NormalizedName | None) -> Listing:
    base = f"{folder.as_uri().removesuffix('/')}/"
    links = []
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.endswith((".html", ".htm")) and entry.is_file():
                links += _local_links(
                    Path(entry.path), None
                )  # pip follows the pages in a folder too.
            elif entry.name.isascii() and entry.is_file():
                links.append(IndexLink(entry.name, quote(entry.name)))
    return Listing.of(links, project, base)


def _local_page(path: Path, project: NormalizedName | None) -> Listing:
    return Listing.of(_local_links(path, project), project, path.as_uri())


def _local_links(path: Path, project: NormalizedName | None) -> list[IndexLink]:
    # A warm run parses no page, and html.parser is slow to import.
    from pinguard.wheels.index.page import NotAnIndexError, parse_page

    if not path.is_file():
        raise PinguardError(f"{one_line(str(path))} is neither a folder nor a file")
    try:
        page = parse_page(path.read_bytes(), "", project, remote=False)
        base = urljoin(path.as_uri(), page.base or "")
        links = [link._replace(url=urljoin(base, link.url)) for link in page.links]
    except (NotAnIndexError, ValueError) as error:
        raise PinguardError(f"{one_line(str(path))} holds {one_line(str(error))}") from error
    return [link for link in links if link.url.startswith(("file:", "http:", "https:"))]

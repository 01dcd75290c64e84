"""Indexes and find-links on this machine."""

import os
from pathlib import Path
from urllib.parse import quote, urljoin

from packaging.utils import NormalizedName

from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line
from pinguard.net.urls import local_path
from pinguard.wheels.index.listing import IndexLink, Listing
from pinguard.wheels.index.places import Place


def local_listing(place: Place, project: NormalizedName | None) -> Listing:
    """Raises FileNotFoundError if the place itself is not there."""
    root = local_path(place.url)
    try:
        root.stat()
        if project is not None:
            return _project(root / project, project)
        return _folder(root, None) if root.is_dir() else _page(root, None)
    except FileNotFoundError:
        raise
    except OSError as error:
        path = one_line(str(error.filename or root))
        raise PinguardError(f"cannot read {path}: {error.strerror}") from error


def _project(folder: Path, project: NormalizedName) -> Listing:
    if not os.path.isdir(folder):
        return Listing.of()
    page = next(filter(Path.is_file, (folder / "index.html", folder / "index.json")), None)
    return _page(page, project) if page else _folder(folder, project)


def _folder(folder: Path, project: NormalizedName | None) -> Listing:
    base = f"{folder.as_uri().removesuffix('/')}/"
    links = []
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.endswith((".html", ".htm")) and entry.is_file():
                links += _links(Path(entry.path), None)  # pip follows the pages in a folder too.
            elif entry.name.isascii() and entry.is_file():
                links.append(IndexLink(entry.name, quote(entry.name)))
    return Listing.of(links, project, base)


def _page(path: Path, project: NormalizedName | None) -> Listing:
    return Listing.of(_links(path, project), project, path.as_uri())


def _links(path: Path, project: NormalizedName | None) -> list[IndexLink]:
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

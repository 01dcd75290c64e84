"""Where a step looks for packages, with pip's own settings as defaults."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from pinguard.model.build import Indexes
from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line
from pinguard.net.client import Client
from pinguard.net.pip_config import PipConfig
from pinguard.net.urls import is_remote, local_path
from pinguard.wheels.cache.store import Cache
from pinguard.wheels.index.filenames import declared_sha256

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_DEFAULT_INDEX = "default-index"


@dataclass(frozen=True)
class Place:
    url: str = field(repr=False)
    """Without credentials, which the client keeps."""
    flat: bool = False
    """A find-links page or folder, which holds all projects together."""
    exclusive: bool = False
    """If it has the project, no later place is asked."""
    sha256: str | None = None
    """Declared for a find-links entry that is itself a wheel or an sdist."""
    default: bool = field(default=False, compare=False)
    """The index that is asked when none is named."""
    optional: bool = False
    """A find-links page that the installer skips if it is refused or gone."""

    def __str__(self) -> str:
        return one_line(self.url if is_remote(self.url) else str(local_path(self.url)))


def places(indexes: Indexes, client: Client, cache: Cache) -> tuple[Place, ...]:
    """In the order of the installer's search. As in pip, lists add to the configured ones."""
    # uv reads none of pip's settings: they are used only when it is given no index.
    config = PipConfig() if indexes.is_uv and indexes.index_url else client.pip_config
    client.trust(indexes.trusted_hosts)
    found = [
        Place(
            location(link, client),
            flat=True,
            sha256=declared_sha256(link.partition("#")[2]),
            optional=not indexes.is_uv,
        )
        for link in (*config.words("find-links"), *indexes.find_links)
    ]
    if not (indexes.no_index or config.flag("no-index")):
        main = indexes.index_url or config.text("index-url") or default_index(cache)
        pooled = [_index(url, client) for url in (main, *config.words("extra-index-url"))]
        pooled[0] = replace(pooled[0], default=not indexes.index_url)
        extras = [_index(url, client, indexes.first_match) for url in indexes.extra_index_urls]
        found += [*extras, *pooled] if indexes.is_uv else [*pooled, *extras]
    return tuple(dict.fromkeys(found))


def default_index(cache: Cache) -> str:
    """pip's, as pip-tools publishes it. It is cached because the import takes 0.4 s."""
    if url := cache.get(_DEFAULT_INDEX):
        return url.decode()
    import locale

    current = locale.setlocale(locale.LC_ALL)
    try:
        from piptools.repositories import PyPIRepository
    except ImportError as error:
        raise PinguardError(
            f"cannot ask pip-tools for the default index: {error}",
            hint="upgrade pip-tools, or name an index with --index-url",
        ) from error
    finally:
        locale.setlocale(locale.LC_ALL, current)  # pip-tools changes it on import.
    cache.put(_DEFAULT_INDEX, PyPIRepository.DEFAULT_INDEX_URL.encode())
    return PyPIRepository.DEFAULT_INDEX_URL


def location(text: str, client: Client) -> str:
    """An http(s) or file URL for what the user wrote, which may be a path."""
    text = text.strip()
    if is_remote(text):
        return client.logins.take(text).partition("#")[0]
    if text.lower().startswith("file:"):
        return Path(os.path.abspath(local_path(text))).as_uri()
    if _SCHEME.match(text) or "\0" in text:
        raise PinguardError(f"{one_line(text)} is neither a path nor an http, https or file URL")
    return Path(os.path.abspath(os.path.expanduser(text))).as_uri()


def _index(text: str, client: Client, exclusive: bool = False) -> Place:
    path, mark, query = location(text, client).partition("?")
    return Place(f"{path.removesuffix('/')}/{mark}{query}", exclusive=exclusive)

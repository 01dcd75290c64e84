"""Index pages from servers, kept for a while and then revalidated."""

import hashlib
import json
import threading
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urljoin

from packaging.utils import NormalizedName

from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.client import Client
from pinguard.net.errors import LOGIN_HINT, refusal
from pinguard.net.urls import origin_of, without_secrets
from pinguard.wheels.cache.shards import Shards, compress
from pinguard.wheels.cache.store import PAGE, Cache
from pinguard.wheels.index.listing import IndexLink, Listing, pack
from pinguard.wheels.index.places import Place
from pinguard.wheels.once import Once

if TYPE_CHECKING:
    from pinguard.net.messages import Reply

_ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2,"
    " text/html;q=0.1"
)
_CONDITIONS = {"etag": "if-none-match", "last-modified": "if-modified-since"}


class LoadedPage(NamedTuple):
    listing: Listing
    forbidden: bool = False
    """The index answered 403 here and at its root, so the project may exist behind a login."""
    cached: bool = False
    skipped: bool = False
    """A find-links page that is refused or gone."""


class _StoredPage(NamedTuple):
    packed: bytes | memoryview
    base: str | None = None
    """What links are relative to, if not the page's own URL."""
    validator: tuple[str, str] | None = None
    forbidden: bool = False
    stripped: bool = False
    """Secrets were removed from its links, so it is used only offline."""

    def to_bytes(self) -> bytes:
        header = [self.base, self.validator, self.forbidden, self.stripped]
        return json.dumps(header).encode() + b"\n" + self.packed

    @classmethod
    def from_bytes(cls, data: bytes) -> "_StoredPage":
        cut = data.index(b"\n")
        return cls(memoryview(data)[cut + 1 :], *json.loads(data[:cut]))

    def loaded(self, url: str, *, cached: bool = False) -> LoadedPage:
        listing = Listing(Shards(self.packed).part, self.base or url)
        return LoadedPage(listing, self.forbidden, cached)


class RemotePages:
    def __init__(self, client: Client, cache: Cache, *, max_age: float, stale_ok: bool) -> None:
        self._client = client
        self.cache = cache
        self._max_age = max_age
        self._stale_ok = stale_ok
        self._roots: Once[Place, bool] = Once()
        self._parsing = threading.Lock()
        self.stale: set[Place] = set()
        """Places that were unreachable, so that their expired pages were used."""

    def cached(self, place: Place, project: NormalizedName | None) -> LoadedPage | None:
        """The cached page, if it may be used without asking."""
        url = _page_url(place, project)
        entry = self.cache.entry(self._key(url))
        if entry is None or not (self._client.offline or entry.is_fresh(self._max_age)):
            return None
        stored = _StoredPage.from_bytes(entry.value)
        usable = self._client.offline or not stored.stripped
        return stored.loaded(url, cached=True) if usable else None

    def fetch(self, place: Place, project: NormalizedName | None) -> LoadedPage:
        url = _page_url(place, project)
        key = self._key(url)
        data = self.cache.get(key)
        old = _StoredPage.from_bytes(data) if data else None
        try:
            page, storable = self._request(place, project, old)
        except UnreachableError:
            if old is None or not self._stale_ok:
                raise
            self.stale.add(place)
            return old.loaded(url)
        if storable is None:
            return page.loaded(url)._replace(skipped=True)
        self.cache.put(key, storable.to_bytes())
        return page.loaded(url)

    def _key(self, url: str) -> str:
        """By user, as each may see other files. Hashed, as a path or a user may be a token."""
        login = self._client.logins.find(url)
        text = ascii((url, login and login.user))
        return PAGE + hashlib.sha256(text.encode()).hexdigest()

    def _request(
        self, place: Place, project: NormalizedName | None, old: _StoredPage | None
    ) -> tuple[_StoredPage, _StoredPage | None]:
        """The page to use, and the page to store."""
        url = _page_url(place, project)
        headers = {"accept": "text/html, */*;q=0.1" if place.flat else _ACCEPT}
        headers["cache-control"] = "max-age=0"  # As pip does: a proxy's copy may be much older.
        if old and old.validator:
            headers[_CONDITIONS[old.validator[0]]] = old.validator[1]
        reply = self._client.request("GET", url, headers=headers, login=True)
        if reply.status == 304 and old and old.validator:
            return old, old
        if reply.status == 200:
            with self._parsing:  # A page takes ten times its size to parse; threads gain nothing.
                return self._parsed(url, project, reply)
        absent = _StoredPage(_packed([], None))
        if place.optional and reply.status in (403, 404, 410):
            return absent._replace(forbidden=reply.status == 403), None
        if project and reply.status == 403 and "www-authenticate" not in reply.headers:
            absent = absent._replace(forbidden=self._root_is_forbidden(place))
            was_listed = old is not None and old.packed != absent.packed
            if absent.forbidden and (was_listed or self._client.logins.find(url)):
                raise refusal(url, reply)
        elif reply.status not in (404, 410) or not project:
            raise refusal(url, reply)
        return absent, absent

    def _root_is_forbidden(self, place: Place) -> bool:
        """Indexes on S3 answer 403 for a project that they lack, but mostly serve their root."""

        def ask() -> bool:
            with self._client.stream(place.url, login=True) as root:
                return not root.ok

        return self._roots.get(place, ask)

    def _parsed(
        self, url: str, project: NormalizedName | None, reply: "Reply"
    ) -> tuple[_StoredPage, _StoredPage]:
        # A warm run parses no page, and html.parser is slow to import.
        from pinguard.wheels.index.page import NotAnIndexError, parse_page

        try:
            page = parse_page(reply.body, reply.media_type, project, complete=reply.is_framed)
            base = self._client.logins.take(urljoin(reply.url, page.base or ""))
        except (NotAnIndexError, ValueError) as error:
            raise PinguardError(
                f"{one_line(url)} answered with {one_line(str(error))} in place of an index page",
                hint=f"check the URL; if the index is private, {LOGIN_HINT}",
            ) from error
        links = [link for link in page.links if _stays_remote(base, link.url)]
        where = None if base == url else base.partition("?")[0]
        validator = reply.validator and (reply.validator[0], reply.headers[reply.validator[0]])
        if not any("?" in link.url or "@" in link.url for link in links):
            usable = validator if validator and validator[1].isascii() else None
            stored = _StoredPage(_packed(links, project), where, usable)
            return stored, stored
        bare = [link._replace(url=without_secrets(link.url)) for link in links]
        live = [self._without_login(base, link) for link in links]
        return (
            _StoredPage(_packed(live, project), where),
            _StoredPage(_packed(bare, project), where, stripped=bare != links),
        )

    def _without_login(self, base: str, link: IndexLink) -> IndexLink:
        return link._replace(url=self._client.logins.take(urljoin(base, link.url)))


def _packed(links: list[IndexLink], project: NormalizedName | None) -> bytes:
    return compress(pack(links, project))


def _page_url(place: Place, project: NormalizedName | None) -> str:
    path, mark, query = place.url.partition("?")
    return place.url if project is None else f"{path}{project}/{mark}{query}"


def _stays_remote(base: str, link: str) -> bool:
    """A remote page must not link to a local file."""
    is_plain = link.isascii() and "@" not in link and "[" not in link and "]" not in link
    if is_plain and (link.startswith(("https://", "http://")) or ":" not in link):
        return True  # Nearly every link. Parsing each would be slow.
    try:
        origin_of(urljoin(base, link))
    except (PinguardError, ValueError):
        return False
    return True

"""Which files the indexes offer for a name."""

from collections.abc import Iterator, Sequence
from datetime import timezone

from packaging.utils import NormalizedName

from pinguard.model.build import Indexes
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.net.client import Client
from pinguard.net.errors import LOGIN_HINT
from pinguard.net.urls import is_remote
from pinguard.wheels.index.filenames import filename_in, release_of
from pinguard.wheels.index.listing import IndexLink, Listing, Releases
from pinguard.wheels.index.local import local_listing
from pinguard.wheels.index.places import Place, places
from pinguard.wheels.index.remote import LoadedPage, RemotePages
from pinguard.wheels.once import Once

_Key = tuple[Place, NormalizedName | None]

_UNREACHABLE = "check the URL, the network and any proxy; --offline-ok goes on with what is cached"
_ONE_UNREACHABLE = (
    "any index may hold the release that gets installed, so pinguard, unlike pip, skips none:"
    " mend or remove this one, or go on with what is cached with --offline-ok"
)


class Finder:
    def __init__(self, client: Client, pages: RemotePages) -> None:
        self._client = client
        self._pages = pages
        self._places: Once[Indexes, tuple[Place, ...]] = Once()
        self._answers: Once[_Key, LoadedPage] = Once()
        self._rechecked: Once[_Key, LoadedPage] = Once()
        self._missing: set[Place] = set()
        self._undated: set[Place] = set()
        self._forbidden: set[Place] = set()
        self._serving: set[Place] = set()

    def places(self, indexes: Indexes) -> tuple[Place, ...]:
        return self._places.get(indexes, lambda: places(indexes, self._client, self._pages.cache))

    def releases(self, name: NormalizedName, indexes: Indexes) -> Releases:
        answers = self._search(name, indexes, recheck=False)
        if not any(answer.listing.has(name) for answer in answers.values()):
            # The user may have just published it, or just been given access.
            answers = self._search(name, indexes, recheck=True)
        having = {place: a.listing for place, a in answers.items() if a.listing.has(name)}
        forbidden = [place for place, answer in answers.items() if answer.forbidden]
        self._serving.update(having)
        self._forbidden.update(forbidden)
        if not having:
            self._explain_absence(name, list(answers), forbidden)
        before = None
        if date := indexes.exclude_newer:
            before = date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp()
            self._undated.update(
                place
                for place, listing in having.items()
                if not place.flat and listing.lacks_dates(name)
            )
        return Releases(name, list(having.values()), before)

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
    ) -> dict[Place, LoadedPage]:
        answers = {}
        places = self.places(indexes)
        for place in places:
            try:
                answer = self._answer((place, None if place.flat else name), recheck)
            except UnreachableError as error:
                alone = sum(is_remote(each.url) for each in places) == 1
                hint = error.hint or (_UNREACHABLE if alone else _ONE_UNREACHABLE)
                raise UnreachableError(error.message, hint=hint) from error
            answers[place] = answer
            if place.exclusive and answer.listing.has(name):
                break
        return answers

    def _answer(self, key: _Key, recheck: bool) -> LoadedPage:
        answer = self._answers.get(key, lambda: self._load(*key))
        if recheck and answer.cached and not self._client.offline:
            return self._rechecked.get(key, lambda: self._pages.fetch(*key))
        return answer

    def _load(self, place: Place, project: NormalizedName | None) -> LoadedPage:
        if place.flat and release_of(filename := filename_in(place.url)):
            return LoadedPage(Listing.of([IndexLink(filename, place.url, place.sha256)]))
        if is_remote(place.url):
            return self._pages.cached(place, project) or self._pages.fetch(place, project)
        try:
            return LoadedPage(local_listing(place, project))
        except FileNotFoundError:
            self._missing.add(place)
            return LoadedPage(Listing.of())

    def _explain_absence(
        self, name: NormalizedName, searched: Sequence[Place], forbidden: Sequence[Place]
    ) -> None:
        """Raise if the likelier cause is a missing login or a wrong path, not a wrong name."""
        if refusing := [place for place in forbidden if place not in self._serving]:
            raise PinguardError(
                f"{name} was not found: {refusing[0]} answered HTTP 403 Forbidden",
                hint=f"check the name; if the index is private, {LOGIN_HINT}",
            )
        if searched and self._missing.issuperset(searched):
            raise PinguardError(
                f"{name} was not found: {searched[0]} does not exist",
                hint="check the path; an address must start with https:// or http://",
            )

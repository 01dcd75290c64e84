"""The links on a page of the simple API (JSON or HTML), or on a find-links page."""

import json
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any, NamedTuple

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.wheels.index.filenames import (
    declared_sha256,
    filename_in,
    may_fit_a_target,
    release_of,
)
from pinguard.wheels.index.listing import IndexLink

API_MAJOR = "1"

_SIGN_IN = re.compile(r"\b(log|sign)[ -]?(in|on)\b|password|authenticat|unauthori|denied", re.I)
_NOTHING_HERE = re.compile(r"links for|index of|listing|not found|\b404\b|no such", re.I)


class NotAnIndexError(Exception):
    """The message says what the page is instead."""


class IndexPage(NamedTuple):
    links: list[IndexLink]
    base: str | None = None
    """What `<base>` says."""


def parse_page(
    body: bytes,
    media_type: str,
    project: NormalizedName | None,
    *,
    complete: bool = True,
    remote: bool = True,
) -> IndexPage:
    """`complete` is False if the HTTP response had no length, and so may have been truncated.

    `remote` is False for a local file, which can be neither truncated nor a login page.
    """
    start = body[:256].lstrip(b"\xef\xbb\xbf \t\r\n")
    # Static hosts and proxies mislabel pages, so the content decides before the media type.
    if start.startswith((b"{", b"[")) or ("json" in media_type and not start.startswith(b"<")):
        return _parse_json(body)
    text = body.decode("utf-8-sig", errors="replace")
    parser = _Anchors()
    try:
        parser.feed(text)
        parser.close()
    except (AssertionError, ValueError):
        raise NotAnIndexError("HTML that cannot be parsed") from None
    if remote and _is_truncated(text, parser, complete):
        raise NotAnIndexError("a page that was cut short")
    _check_api(parser.api_version)
    if remote and not any(release_of(link.filename) for link in parser.links):
        _check_empty(parser, project)
    return IndexPage(parser.links, parser.base)


def _is_truncated(text: str, parser: "_Anchors", complete: bool) -> bool:
    """A truncated page lacks its newest releases, so it must not be used."""
    if text.rfind("<") > text.rfind(">"):
        return True
    # Pages written by hand leave tags open too, so one sign alone is not enough.
    signs = (not complete, "a" in parser.open_tags, "html" in parser.open_tags or not text)
    return sum(signs) >= 2


def _check_api(version: object) -> None:
    if version is not None and str(version).partition(".")[0] != API_MAJOR:
        raise NotAnIndexError(f"version {version} of the simple API, which needs a newer pinguard")


def _check_empty(parser: "_Anchors", project: NormalizedName | None) -> None:
    """A page with no files must look like an empty index, or it may be a login or error page."""
    text = " ".join(parser.text)
    if parser.api_version or text.lower().startswith("links for"):
        return
    if parser.has_password or _SIGN_IN.search(text):
        raise NotAnIndexError("a login page")
    if project is None or _NOTHING_HERE.search(text):
        return
    named = project in map(canonicalize_name, re.findall(r"\w[\w.-]*\w|\w", text))
    if parser.is_interactive or (text and not named):
        raise NotAnIndexError("a web page that lists no files")


def _parse_json(body: bytes) -> IndexPage:
    try:
        document = json.loads(body)
        _check_api((document.get("meta") or {}).get("api-version"))
        if not isinstance(document["files"], list):
            raise TypeError
        return IndexPage([_json_link(file) for file in _of_interest(document["files"])])
    except (ValueError, RecursionError):
        raise NotAnIndexError("JSON that cannot be parsed") from None
    except (KeyError, TypeError, AttributeError):
        raise NotAnIndexError("JSON that is not of the simple API") from None


def _of_interest(files: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Most wheels are for other systems, and one a release is enough to show that it exists."""
    shown = set()
    for file in files:
        filename = str(file.get("filename"))
        if may_fit_a_target(filename):
            yield file
        elif (release := tuple(filename.split("-", 2)[:2])) not in shown:
            shown.add(release)
            yield file


def _json_link(file: dict[str, Any]) -> IndexLink:
    """This runs 100,000 times for a large project, so validation is left to `artifact_of`."""
    url, _, fragment = file["url"].partition("#")
    hashes, size, yanked = file.get("hashes"), file.get("size"), file.get("yanked")
    metadata = file.get("core-metadata", file.get("dist-info-metadata"))
    return IndexLink(
        str(file.get("filename") or filename_in(url)),
        url,
        (hashes and hashes.get("sha256")) or declared_sha256(fragment),
        size if type(size) is int and size > 0 else None,
        str(file.get("requires-python") or "") or None,
        (yanked if isinstance(yanked, str) else "") if yanked else None,
        str(file.get("upload-time") or "") or None,
        _metadata_hash(metadata),
    )


def _metadata_hash(value: object) -> str | None:
    if isinstance(value, dict):
        return str(value.get("sha256", ""))
    return "" if value else None


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[IndexLink] = []
        self.text: list[str] = []
        self.open_tags: set[str] = set()
        self.base: str | None = None
        self.api_version: str | None = None
        self.has_password = self.is_interactive = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.open_tags.add(tag)
        values = {name: value or "" for name, value in attrs}
        if tag == "a" and values.get("href"):
            self.links.append(_html_link(values))
        elif tag == "base" and self.base is None and values.get("href"):
            self.base = values["href"]
        elif tag == "meta" and values.get("name") == "pypi:repository-version":
            self.api_version = values.get("content")
        elif tag in ("form", "script", "input", "iframe") or (
            values.get("http-equiv", "").lower() == "refresh"
        ):
            self.is_interactive = True
            self.has_password |= values.get("type", "").lower() == "password"

    def handle_endtag(self, tag: str) -> None:
        self.open_tags.discard(tag)
        if tag in ("body", "html"):
            self.open_tags.clear()

    def handle_data(self, data: str) -> None:
        if data.strip() and self.open_tags.isdisjoint(("script", "style")):
            self.text.append(data.strip())


def _html_link(values: dict[str, str]) -> IndexLink:
    url, _, fragment = values["href"].strip().partition("#")
    metadata = values.get("data-core-metadata", values.get("data-dist-info-metadata"))
    return IndexLink(
        filename=filename_in(url),
        url=url,
        sha256=declared_sha256(fragment),
        requires_python=values.get("data-requires-python") or None,
        yanked=values.get("data-yanked"),
        uploaded=values.get("data-upload-time"),
        metadata=None if metadata in (None, "false") else declared_sha256(metadata or "") or "",
    )

"""The syntax of one argument of `pip install`: a name, a URL, an archive or a folder."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from urllib.parse import unquote

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.build import RequirementLine
from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.model.text import one_line

ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar", ".tar.bz2", ".tbz", ".tar.xz", ".txz")

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|file:|(?:git|hg|svn|bzr)\+", re.IGNORECASE)
_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*\s*(?:\[[^\]]*\])?)\s*@\s*(.+)")
_LEADING_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(?=\s*(?:[\[(<>=!~@;]|$))")
_EXTRAS = re.compile(r"(.+?)\s*\[([^\]]*)\]")
_EGG = re.compile(r"[#&]egg=([A-Za-z0-9][\w.-]*)(?:\[([^\]]*)\])?")


@dataclass(frozen=True)
class DirectUrl:
    """A package or project given by URL or path, not looked up on an index."""

    location: str
    """A URL, or a path as the installer sees it."""
    name: str | None = None
    extras: frozenset[str] = frozenset()
    marker: Marker | None = None
    sha256: str | None = None
    """From the URL's fragment, which the path of a `file:` URL has lost."""

    @property
    def filename(self) -> str:
        if is_url(self.location):
            return unquote(posixpath.basename(re.split(r"[?#]", self.location)[0]))
        return os.path.basename(self.location)

    @property
    def is_folder(self) -> bool:
        return not is_url(self.location) and not self.location.lower().endswith(ARCHIVES)


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def looks_like_path(text: str) -> bool:
    bare = re.split(r"[\[;@]", text)[0].strip()
    return bare.startswith(".") or "/" in bare or os.sep in bare or bare.lower().endswith(ARCHIVES)


def leading_name(text: str) -> NormalizedName | None:
    """The package with which a requirement starts, even if the rest of it is not valid."""
    found = _LEADING_NAME.match(text)
    return canonicalize_name(found[0]) if found and not looks_like_path(found[0]) else None


def local_path(location: str) -> str:
    """The path of a `file:` URL. Anything else stays as it is."""
    if not location.lower().startswith("file:"):
        return location
    path = unquote(re.sub(r"(?i)^file:(//(localhost)?)?", "", location).partition("#")[0])
    return re.sub(r"^/(?=[A-Za-z]:/)", "", path)


def parse_spec(
    text: str, source: Source | None, *, editable: bool = False
) -> Requirement | DirectUrl:
    text = text.strip()
    named = _NAMED.fullmatch(text)
    if not (named or editable or is_url(text) or looks_like_path(text)):
        return plain_requirement(text.removesuffix(";"), source)
    location = named[2] if named else text
    # A semicolon may be part of a URL, unless there is a space next to it.
    location, *rest = re.split(r"\s;|;\s" if is_url(location) else ";", location, maxsplit=1)
    location = location.strip()
    marker = _marker(rest[0], source) if rest else None
    name, extras = None, ""
    if named:
        requirement = plain_requirement(named[1], source)
        name, extras = requirement.name, ",".join(requirement.extras)
    elif egg := _EGG.search(location):
        name, extras = egg[1], egg[2] or ""
    elif suffix := _EXTRAS.fullmatch(location):
        location, extras = suffix.groups()
    chosen = frozenset(extras.replace(",", " ").split())
    digest = re.search(r"[#&]sha256=(\w+)", location.lower())
    return DirectUrl(local_path(location), name, chosen, marker, digest[1] if digest else None)


def hashed(line: RequirementLine, hashes: frozenset[str]) -> RequirementLine:
    """A local file has no index to declare its hash, so its URL takes the line's only one."""
    requirement, url = line.requirement, line.requirement.url or ""
    if len(hashes) == 1 and url.startswith("file:"):
        requirement = Requirement(str(requirement))
        requirement.url = f"{url.partition('#')[0]}#sha256={min(hashes)}"
    return replace(line, requirement=requirement, hashes=hashes)


def plain_requirement(text: str, source: Source | None) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        cause = str(error).splitlines()[0]
        problem = one_line(f"'{text}' is not a requirement: {cause}")
        raise PinguardError(problem, hint=_hint(text), source=source) from error


def validated(requirement: Requirement, source: Source | None) -> Requirement:
    """Parse it again, since packaging does not check the attributes that are assigned."""
    return plain_requirement(str(requirement), source)


def digests(hashes: Iterable[str]) -> frozenset[str]:
    """From texts such as `sha256:…`. Empty, which allows any file, if one is of another kind.

    Indexes declare only sha256, so any file could be the one that the other hash stands for.
    """
    parts = [text.lower().partition(":") for text in hashes]
    known = all(algorithm == "sha256" and digest for algorithm, _, digest in parts)
    return frozenset(digest for _, _, digest in parts if known)


def _hint(text: str) -> str | None:
    if re.fullmatch(r"[\w.-]+=[\w.]+=\w+", text):
        return "this is conda's format; `pip list --format=freeze` writes pip's"
    guesses = (
        re.sub(r"(?<![<>=!~])=(?!=)", "==", text, count=1),
        text.replace("=>", ">=").replace("=<", "<="),
        re.sub(r"\s+(?=\d)", "==", text, count=1),
        text.partition("#")[0].strip("\"', "),
    )
    for guess in guesses:
        try:
            return one_line(f"did you mean `{Requirement(guess)}`?")
        except InvalidRequirement:
            continue
    return None


def _marker(text: str, source: Source | None) -> Marker | None:
    try:
        return Marker(text.strip()) if text.strip() else None
    except InvalidMarker as error:
        raise PinguardError(one_line(f"'{text.strip()}' is not a marker"), source=source) from error

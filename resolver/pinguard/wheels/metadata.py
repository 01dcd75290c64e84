"""Core metadata, as real releases write it."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinguard.model.artifact import Artifact, Metadata, set_extras_aside
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.net.urls import is_remote

MAX_METADATA = 16 << 20
MAX_HEADER_LINES = 100_000
LONGEST_REQUIREMENT = 4096

_REPAIRS = (
    (r"([0-9*])\s*(?=[<>]=?\s*\d|[=!~]=\s*\d)", r"\1,"),  # >=7.2<8
    (r"(!=)~(\d+(?:\.\d+)*)", r"\1\2.*"),  # !=~5.0
    (r"([<>]=?\s*\d+(?:\.\d+)*)\.?\*", r"\1"),  # >=3.4.*
    (r"([=!]=\s*\d+(?:\.\d+)*)\*", r"\1.*"),  # !=3.0*
    (r"([<>]=?\s*[\w.]+)\+[\w.]+", r"\1"),  # >=1.9+cu111
    (r"['\"]", ""),  # >='2.7'
    (r",\s*(\)?\s*)$", r"\1"),  # >=3.6,
    (r"(\d)\.(?=\s*(?:[,)]|$))", r"\1"),  # >=3.
    (r"(\d)\.?(dev|a|b|rc)(\d*)\.\*", r"\1\2\3"),  # >=1.0dev.*
    (r"\(\s*(?=\d)", "(=="),  # (1.0), as metadata 1.2 allowed
)


class InvalidMetadataError(PinguardError):
    """The file was read in full, and its metadata is unusable. Installers skip such a release."""


@dataclass(frozen=True)
class Declared:
    """The fields that matter, unparsed. This is what the cache keeps."""

    name: str | None = None
    version: str | None = None
    requires: Sequence[str] = ()
    extras: Sequence[str] = ()
    requires_python: str | None = None
    guessed: bool = False

    def to_bytes(self) -> bytes:
        return json.dumps(astuple(self)).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Declared":
        return cls(*json.loads(data))

    def describes(self, artifact: Artifact) -> bool:
        """A local version is often added to the file's name only."""
        try:
            version = Version(Version(self.version or "").public)
        except ValueError:
            return False
        same_name = canonicalize_name(self.name or "") == artifact.name
        return same_name and version == Version(artifact.version.public)


def read_headers(data: bytes) -> dict[str, list[str]]:
    from email.parser import HeaderParser

    head = re.split(rb"\r?\n\r?\n", data, maxsplit=1)[0].decode("utf-8-sig", errors="replace")
    if max(map(head.count, "\r\n")) > MAX_HEADER_LINES:
        raise LimitError(f"its metadata has over {MAX_HEADER_LINES:,} lines of fields")
    fields: dict[str, list[str]] = {}
    for name, value in HeaderParser().parsestr(head).items():
        fields.setdefault(name.lower(), []).append(re.sub(r"\r?\n", "", str(value)).strip())
    return fields


def declared_in(fields: dict[str, list[str]]) -> Declared:
    name, version, python = (
        next(iter(fields.get(key, ())), None) for key in ("name", "version", "requires-python")
    )
    return Declared(
        name, version, fields.get("requires-dist", ()), fields.get("provides-extra", ()), python
    )


def interpret(declared: Declared, artifact: Artifact) -> Metadata:
    where = one_line(artifact.filename)
    if declared.name is None:
        raise InvalidMetadataError(f"{where} has no metadata that names it")
    if not declared.describes(artifact):
        inside = one_line(f"{declared.name} {declared.version}")
        raise InvalidMetadataError(f"{where} holds the metadata of {inside}")
    texts, optional = set_extras_aside(t for t in declared.requires if t and t != "UNKNOWN")
    return Metadata(
        name=artifact.name,
        version=artifact.version,
        requires=tuple(_requirements(texts, artifact)),
        extras=frozenset(canonicalize_name(extra) for extra in declared.extras if extra),
        requires_python=python_specifier(declared.requires_python),
        guessed=declared.guessed,
        optional=optional,
    )


@lru_cache(maxsize=1024)
def python_specifier(text: str | None) -> SpecifierSet | None:
    """None for one that is not valid, which pip ignores."""
    try:
        return SpecifierSet(text) if text else None
    except ValueError:
        return None


def _requirements(texts: Iterable[str], artifact: Artifact) -> Iterable[Requirement]:
    for text in texts:
        requirement = _requirement(text) or _requirement(_repair(text))
        if requirement is None:
            cause = "which is not a valid requirement"
        elif requirement.url and is_remote(artifact.url) and _is_local(requirement.url):
            if requirement.marker and "extra" in str(requirement.marker):
                continue  # A developer's leftover must not hide the release from everyone.
            cause = "and a package from a server may not name a local file"
        else:
            yield requirement
            continue
        shown = one_line(text[:200])
        raise InvalidMetadataError(f"{one_line(artifact.filename)} requires {shown}, {cause}")


def _is_local(url: str) -> bool:
    return not re.match(r"(\w+\+)?(https?|ssh|git)://", url, re.I)


@lru_cache(maxsize=16384)
def _requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text) if len(text) <= LONGEST_REQUIREMENT else None
    except (ValueError, RecursionError):
        return None


def _repair(text: str) -> str:
    if len(text) > LONGEST_REQUIREMENT:
        return text
    name, versions, marker = re.split(r"([(<>=!~][^;]*|(?=;)|$)", text, maxsplit=1)
    for pattern, replacement in _REPAIRS:
        versions = re.sub(pattern, replacement, versions)
    return name + versions + marker

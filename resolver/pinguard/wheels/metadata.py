"""Accept or reject the metadata of a wheel or an sdist, as an installer would."""

import re

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinguard.facts.metadata import (
    LONGEST_REQUIREMENT,
    RawMetadata,
    valid_requirement,
)
from pinguard.model.artifact import Artifact, Metadata
from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line
from pinguard.net.urls import is_remote

MAX_METADATA = 16 << 20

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


def describes(raw: RawMetadata, artifact: Artifact) -> bool:
    """A local version is often added to the file's name only."""
    try:
        version = Version(Version(raw.version or "").public)
    except ValueError:
        return False
    same_name = canonicalize_name(raw.name or "") == artifact.name
    return same_name and version == Version(artifact.version.public)


def contradiction(raw: RawMetadata, artifact: Artifact) -> str | None:
    if raw.name is None or describes(raw, artifact):
        return None
    return f"holds the metadata of {one_line(f'{raw.name} {raw.version}')}"


def interpret(raw: RawMetadata, artifact: Artifact) -> Metadata:
    where = one_line(artifact.filename)
    if raw.name is None:
        raise InvalidMetadataError(f"{where} has no metadata that names it")
    if wrong := contradiction(raw, artifact):
        raise InvalidMetadataError(f"{where} {wrong}")
    return raw.parse(artifact.name, artifact.version, lambda text: _requirement(text, artifact))


def _requirement(text: str, artifact: Artifact) -> Requirement | None:
    requirement = valid_requirement(text) or valid_requirement(_repair(text))
    if requirement is None:
        cause = "which is not a valid requirement"
    elif not (requirement.url and is_remote(artifact.url) and _is_local(requirement.url)):
        return requirement
    elif requirement.marker and "extra" in str(requirement.marker):
        return None  # A developer's leftover must not hide the release from everyone.
    else:
        cause = "and a package from a server may not name a local file"
    shown = one_line(text[:200])
    raise InvalidMetadataError(f"{one_line(artifact.filename)} requires {shown}, {cause}")


def _is_local(url: str) -> bool:
    return not re.match(r"(\w+\+)?(https?|ssh|git)://", url, re.I)


def _repair(text: str) -> str:
    if len(text) > LONGEST_REQUIREMENT:
        return text
    name, versions, marker = re.split(r"([(<>=!~][^;]*|(?=;)|$)", text, maxsplit=1)
    for pattern, replacement in _REPAIRS:
        versions = re.sub(pattern, replacement, versions)
    return name + versions + marker

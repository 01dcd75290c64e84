"""An image reference, read as Docker reads it."""

import re
from typing import NamedTuple

from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line

DOCKER_HUB = "docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")

_HUB_NAMES = (DOCKER_HUB, "index.docker.io", "registry-1.docker.io")
_HOST = re.compile(r"([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?")
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(rf"{_PART}(?:/{_PART})*")
_TAG = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")


class InvalidReferenceError(PinguardError):
    def __init__(self, text: str, problem: str) -> None:
        super().__init__(
            f"{one_line(text)} is not an image reference: {problem}",
            hint="write [HOST/]NAME[:TAG][@DIGEST], such as registry.example.org/team/base:1.4",
        )


class Reference(NamedTuple):
    host: str
    repository: str
    tag: str = "latest"
    digest: str | None = None
    plain_http: bool = False
    """Asked for with `http://`."""


def canonical_host(host: str) -> str:
    return DOCKER_HUB if host.lower() in _HUB_NAMES else host.lower()


def parse_reference(text: str) -> Reference:
    bare = re.sub(r"^(docker|https?)://", "", text)
    if "/" in (after := bare.rpartition("@")[2]) and after != bare:
        raise InvalidReferenceError(f"****@{after}", "a password belongs in `docker login`")
    name, at, digest = bare.partition("@")
    host, slash, path = name.partition("/")
    if not slash or not ("." in host or ":" in host or host == "localhost"):
        host, path = DOCKER_HUB, name
    repository, colon, tag = path.partition(":")
    for valid, problem in (
        (_HOST.fullmatch(host), "its host is not a host name"),
        (_REPOSITORY.fullmatch(repository), "a name has lower-case letters, digits and . _ - /"),
        (not colon or _TAG.fullmatch(tag), "a tag has up to 128 letters, digits and . _ -"),
        (not at or DIGEST.fullmatch(digest), "a digest is sha256: and 64 hexadecimal digits"),
    ):
        if not valid:
            raise InvalidReferenceError(text, problem)
    host = canonical_host(host)
    if host == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    return Reference(host, repository, tag or "latest", digest or None, text.startswith("http://"))

"""An image's documents, as the OCI image specification and Docker's formats have them."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from pinguard.model.architecture import FROM_DOCKER
from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line, redact
from pinguard.targets.oci.stream import DamagedError, verified
from pinguard.targets.reference import DIGEST

MAX_DOCUMENT = 16 << 20
MAX_INDEX_DEPTH = 4

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|PWD|CREDENTIAL|AUTH|KEY|COOKIE|_PAT$|_DSN$", re.I)
_SETTING = re.compile(r"""\b(\w+)=("[^"]*"|'[^']*'|\S*)""")


class LayerCache(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


class Layer(NamedTuple):
    position: int
    """Its offset in an archive."""
    digest: str
    size: int
    digest_of_tar: bool = False
    """Docker's older format gives the digest of the layer without its compression."""


@dataclass(frozen=True)
class ImageConfig:
    """Without the values of variables whose names suggest a secret."""

    arch: str
    env: Mapping[str, str]
    history: tuple[str, ...]
    """The command behind each step, oldest first."""
    labels: Mapping[str, str]


@dataclass(frozen=True)
class OciImage:
    name: str
    digest: str
    """What its tag points to. For an image of several platforms, that is their index."""
    config: ImageConfig
    layers: Sequence[Layer]
    chunks: Callable[[Layer], Iterator[bytes]] = field(repr=False)


class Manifest(NamedTuple):
    config: str
    layers: list[Layer]


def parse_document(content: bytes, what: str, digest: str | None = None) -> Any:
    try:
        return json.loads(b"".join(verified([content], digest)) if digest else content)
    except DamagedError as error:
        raise PinguardError(f"{what} {error.message}") from error
    except (ValueError, RecursionError):
        raise PinguardError(f"{what} is not JSON") from None


def choose_manifest(
    document: Any, fetch: Callable[[str], bytes], name: str, arch: str | None
) -> Manifest:
    """Go down through any indexes to one platform's manifest."""
    for _ in range(MAX_INDEX_DEPTH):
        match document:
            case {"manifests": list(entries)}:
                digest = checked_digest(_choose_platform(entries, name, arch).get("digest"), name)
                document = parse_document(fetch(digest), f"the manifest of {name}", digest)
            case {"config": {"digest": config}, "layers": list(layers)}:
                return Manifest(checked_digest(config, name), [_layer(e, name) for e in layers])
            case {"schemaVersion": 1}:
                raise PinguardError(
                    f"{name} has a manifest of schema 1, which Docker itself no longer reads",
                    hint="push it again with a current tool",
                )
            case _:
                break
    raise PinguardError(f"{name} is not a container image: its manifest lists no layers")


def parse_config(document: Any, name: str, arch: str | None) -> ImageConfig:
    if not isinstance(document, dict) or "architecture" not in document:
        raise PinguardError(f"{name} is not a container image: it names no platform")
    _choose_platform([{"platform": document}], name, arch)
    settings = _of(dict, document.get("config"))
    pairs = (str(line).partition("=") for line in _of(list, settings.get("Env")))
    steps = (_of(dict, step).get("created_by") for step in _of(list, document.get("history")))
    return ImageConfig(
        arch=FROM_DOCKER[document["architecture"]],
        env=_without_secrets({key: value for key, _, value in pairs}),
        history=tuple(_SETTING.sub(_masked, redact(str(step))) for step in steps if step),
        labels=_without_secrets(_of(dict, settings.get("Labels"))),
    )


def checked_digest(digest: object, name: str) -> str:
    if not isinstance(digest, str) or not DIGEST.fullmatch(digest):
        raise PinguardError(f"{name} lists {one_line(str(digest))[:140]}, which is not a digest")
    return digest


def _of(kind: type, value: object) -> Any:
    """Go writes an empty list or map as null."""
    return value if isinstance(value, kind) else kind()


def _without_secrets(values: Mapping[str, object]) -> dict[str, str]:
    # Drop a URL's login entirely: the URL then still works with one from netrc.
    names = (name for name in sorted(values) if not _SECRET_NAME.search(name))
    return {name: redact(str(values[name])).replace("://****@", "://") for name in names}


def _masked(setting: re.Match[str]) -> str:
    return f"{setting[1]}=****" if _SECRET_NAME.search(setting[1]) else setting[0]


def _layer(entry: Any, name: str) -> Layer:
    match entry:
        case {"mediaType": str(kind)} if kind.endswith("+encrypted"):
            raise PinguardError(f"{name} has encrypted layers", hint="decrypt it with skopeo copy")
        case {"digest": digest, "size": int(size)}:
            return Layer(0, checked_digest(digest, name), size)
    raise PinguardError(f"the manifest of {name} has a layer without a digest or a size")


def _choose_platform(entries: list[Any], name: str, arch: str | None) -> dict[str, Any]:
    """Without `arch`, prefer x86_64, so that a snapshot is the same on every host."""
    offered: dict[str, dict[str, Any]] = {}
    for entry in (_of(dict, entry) for entry in entries):
        platform = _of(dict, entry.get("platform"))
        label = platform and f"{platform.get('os', 'linux')}/{platform.get('architecture')}"
        offered.setdefault(label or "", entry)
    wanted = [f"linux/{docker}" for docker, own in FROM_DOCKER.items() if arch in (None, own)]
    for label in (*wanted, ""):
        if label in offered:
            return offered[label]
    others = ", ".join(one_line(label) for label in offered if label != "unknown/unknown")
    usable = [own for docker, own in FROM_DOCKER.items() if f"linux/{docker}" in offered]
    raise PinguardError(
        f"{name} has no image for the platform {' or '.join(wanted) or arch}:"
        f" it has {others or 'none'}",
        hint=f"use --arch {usable[0]}" if usable else None,
    )

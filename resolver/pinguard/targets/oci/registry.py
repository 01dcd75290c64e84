"""An image in a registry, by the OCI distribution specification."""

import hashlib
import json
import time
from dataclasses import asdict

from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.client import Client
from pinguard.targets.linux import parse_arch
from pinguard.targets.oci.documents import (
    FactCache,
    Image,
    ImageConfig,
    choose_manifest,
    parse_config,
    parse_document,
)
from pinguard.targets.oci.session import RegistrySession, registry_message
from pinguard.targets.reference import DIGEST, parse_reference

CONFIG_FORMAT = 1
CONFIG_TIMEOUT = 5.0
"""Seconds. An unknown image is often a typing error, or lies behind a firewall."""

_MANIFESTS = {
    "accept": "application/vnd.oci.image.index.v1+json,"
    " application/vnd.oci.image.manifest.v1+json,"
    " application/vnd.docker.distribution.manifest.list.v2+json,"
    " application/vnd.docker.distribution.manifest.v2+json"
}


def open_image(client: Client, image: str, arch: str | None) -> Image:
    """Reads its manifest and configuration, a few kilobytes. Layers come when asked for."""
    reference = parse_reference(image)
    session, name = RegistrySession(client, reference), image.removeprefix("docker://")
    top = _get(session, f"manifests/{reference.digest or reference.tag}", name)
    digest = reference.digest or f"sha256:{hashlib.sha256(top).hexdigest()}"
    document = parse_document(top, f"the manifest of {name}", digest)
    manifest = choose_manifest(
        document, lambda d: _get(session, f"manifests/{d}", name), name, arch
    )
    content = _get(session, f"blobs/{manifest.config}", name)
    settings = parse_document(content, f"the configuration of {name}", manifest.config)
    config = parse_config(settings, name, arch)
    return Image(
        name, digest, config, manifest.layers, lambda layer: session.chunks(f"blobs/{layer.digest}")
    )


def current_digest(client: Client, image: str) -> str:
    """Where the tag points now. Docker Hub does not count a HEAD as a pull."""
    reference = parse_reference(image)
    if reference.digest:
        return reference.digest
    session, path = RegistrySession(client, reference), f"manifests/{reference.tag}"
    head = session.request("HEAD", path, _MANIFESTS)
    digest = head.headers.get("docker-content-digest", "")
    if head.ok and digest.startswith("sha256:") and DIGEST.fullmatch(digest):
        return digest
    return f"sha256:{hashlib.sha256(_get(session, path, image)).hexdigest()}"


def read_config(
    client: Client,
    image: str,
    arch: str | None,
    *,
    cache: FactCache | None = None,
    max_age: float = 0,
) -> ImageConfig:
    """A cached one is used for `max_age` seconds, or longer if the registry is unreachable."""
    arch = parse_arch(arch)
    key = f"image/{CONFIG_FORMAT}/{arch}/{image}"
    cached = None
    if cache and (value := cache.get(key)):
        stored, fields = json.loads(value)
        cached = ImageConfig(**{**fields, "history": tuple(fields["history"])})
        if parse_reference(image).digest or 0 <= time.time() - stored < max_age:
            return cached
    try:
        with client.limited(timeout=CONFIG_TIMEOUT, retries=1) as limited:
            config = open_image(limited, image, arch).config
    except UnreachableError:
        if cached:
            return cached
        raise
    if cache:
        cache.put(key, json.dumps([time.time(), asdict(config)]).encode())
    return config


def _get(session: RegistrySession, path: str, name: str) -> bytes:
    kind, _, wanted = path.partition("/")
    reply = session.request("GET", path, _MANIFESTS if kind == "manifests" else {})
    if reply.status == 200:
        return reply.body
    answer = f"{reply.status_text}{registry_message(reply)}"
    if reply.status == 404 and ":" not in wanted:
        raise PinguardError(
            f"{name} was not found: the registry has no tag {wanted} of that name ({answer})",
            hint="check the spelling; old tags are sometimes deleted",
        )
    raise PinguardError(f"the registry does not give {wanted} of {one_line(name)} ({answer})")

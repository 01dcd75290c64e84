"""An image in a registry, by the OCI distribution specification, with the login that it needs."""

import hashlib
import ipaddress
import json
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from urllib.parse import urlencode

from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.client import Client
from pinguard.net.messages import Head, HttpRequest, Reply
from pinguard.net.retry import GaveUpError, TransientError
from pinguard.net.urls import origin_of
from pinguard.targets.linux import parse_arch
from pinguard.targets.oci.credentials import REFRESH_TOKEN_USER, Credentials, find_credentials
from pinguard.targets.oci.documents import (
    MAX_DOCUMENT,
    ImageConfig,
    LayerCache,
    OciImage,
    choose_manifest,
    parse_config,
    parse_document,
)
from pinguard.targets.reference import DIGEST, DOCKER_HUB, Reference, parse_reference

CONFIG_FORMAT = 1
CONFIG_TIMEOUT = 5.0
"""Seconds. An unknown image is often a typing error, or lies behind a firewall."""

_MANIFESTS = {
    "accept": "application/vnd.oci.image.index.v1+json,"
    " application/vnd.oci.image.manifest.v1+json,"
    " application/vnd.docker.distribution.manifest.list.v2+json,"
    " application/vnd.docker.distribution.manifest.v2+json"
}
_PARAMETER = re.compile(r'(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]+))')


def open_image(client: Client, image: str, arch: str | None) -> OciImage:
    """Reads its manifest and configuration, a few kilobytes. Layers come when asked for."""
    reference, name = parse_reference(image), image.removeprefix("docker://")
    session = _RegistrySession(client, reference, name)
    top = session.document(f"manifests/{reference.digest or reference.tag}")
    digest = reference.digest or f"sha256:{hashlib.sha256(top).hexdigest()}"
    document = parse_document(top, f"the manifest of {name}", digest)
    manifest = choose_manifest(document, lambda d: session.document(f"manifests/{d}"), name, arch)
    content = session.document(f"blobs/{manifest.config}")
    settings = parse_document(content, f"the configuration of {name}", manifest.config)
    config = parse_config(settings, name, arch)
    return OciImage(
        name, digest, config, manifest.layers, lambda layer: session.chunks(f"blobs/{layer.digest}")
    )


def current_digest(client: Client, image: str) -> str:
    """Where the tag points now. Docker Hub does not count a HEAD as a pull."""
    reference = parse_reference(image)
    if reference.digest:
        return reference.digest
    session, path = _RegistrySession(client, reference, image), f"manifests/{reference.tag}"
    head = session.request("HEAD", path, _MANIFESTS)
    digest = head.headers.get("docker-content-digest", "")
    if head.ok and digest.startswith("sha256:") and DIGEST.fullmatch(digest):
        return digest
    return f"sha256:{hashlib.sha256(session.document(path)).hexdigest()}"


def read_config(
    client: Client,
    image: str,
    arch: str | None,
    *,
    cache: LayerCache | None = None,
    max_age: float = 0,
) -> ImageConfig:
    """A cached one is used for `max_age` seconds, or longer if the registry is unreachable."""
    arch = parse_arch(arch)
    key = f"image/{CONFIG_FORMAT}/{arch}/{image}"
    cached = None
    if cache and (value := cache.get(key)):
        stored, fields = json.loads(value)
        cached = ImageConfig(**{**fields, "history": tuple(fields["history"])})
        if parse_reference(image).digest:
            return cached
        if 0 <= time.time() - stored < max_age:
            sys.audit("pinguard.expires", stored + max_age)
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


class _RegistrySession:
    def __init__(self, client: Client, reference: Reference, name: str) -> None:
        self._client, self._reference, self._name = client, reference, name
        self._authorization: dict[str, str] = {}

    def request(self, method: str, path: str, headers: Mapping[str, str]) -> Reply:
        """Raises if access is denied. Any other status is returned."""

        def send() -> Reply:
            both = {**headers, **self._authorization}
            return self._client.request(method, self._url(path), headers=both, limit=MAX_DOCUMENT)

        with self._with_hints():
            reply = send()
            if self._authenticate(reply):
                reply = send()
        self._check_access(reply)
        return reply

    def document(self, path: str) -> bytes:
        kind, _, wanted = path.partition("/")
        reply = self.request("GET", path, _MANIFESTS if kind == "manifests" else {})
        if reply.status == 200:
            return reply.body
        name, answer = self._name, reply.status_text
        match reply.error_body():
            case {"errors": [{"message": str(message)}, *_]}:
                answer += f": {one_line(message)[:200]}"
        if reply.status == 404 and ":" not in wanted:
            raise PinguardError(
                f"{name} was not found: the registry has no tag {wanted} of that name ({answer})",
                hint="check the spelling; old tags are sometimes deleted",
            )
        raise PinguardError(f"the registry does not give {wanted} of {one_line(name)} ({answer})")

    def chunks(self, path: str) -> Iterator[bytes]:
        # A token lasts for minutes, so it may have expired during the previous layer.
        with self._with_hints():
            for may_renew in (True, False):
                with self._client.stream(self._url(path), headers=self._authorization) as stream:
                    if may_renew and self._authenticate(stream):
                        continue
                    self._check_access(stream)
                    if stream.status != 200:
                        host = origin_of(stream.url)
                        raise PinguardError(f"{host} answers {stream.status_text} for {path}")
                    yield from stream.chunks
                    return

    def _url(self, path: str) -> str:
        return f"{self._base}/v2/{self._reference.repository}/{path}"

    @cached_property
    def _base(self) -> str:
        host = self._reference.host
        if host == DOCKER_HUB:
            return "https://registry-1.docker.io"
        plain = f"http://{host}"
        if self._reference.plain_http or (_is_loopback(plain) and self._speaks_plain(plain)):
            return plain
        return f"https://{host}"

    def _speaks_plain(self, base: str) -> bool:
        """Like Docker, allow plain HTTP on loopback. A TLS server hangs up on it, or says 400."""
        try:
            with self._client.transfers(base).attempt(HttpRequest("GET", f"{base}/v2/")) as answer:
                return answer.status != 400
        except TransientError as error:
            return error.unsent or error.status is not None

    @cached_property
    def _credentials(self) -> Credentials:
        return find_credentials(self._reference)

    def _authenticate(self, answer: Head) -> bool:
        """Answer a 401's challenge. True if the request should be sent again."""
        # Only the registry itself may ask for the login, not the storage that it redirects to.
        registry = origin_of(self._base)
        if answer.status != 401 or not registry.shares_secrets_with(origin_of(answer.url)):
            return False
        scheme, _, rest = answer.headers.get("www-authenticate", "").strip().partition(" ")
        if scheme.lower() == "bearer":
            challenge = {name.lower(): a or b for name, a, b in _PARAMETER.findall(rest)}
            self._authorization = {"authorization": f"Bearer {self._token(challenge)}"}
        elif scheme.lower() == "basic" and self._credentials.login:
            self._authorization = {"authorization": self._credentials.login.header}
        return bool(self._authorization)

    def _token(self, challenge: Mapping[str, str]) -> str:
        realm, login = challenge.get("realm"), self._credentials.login
        host = self._reference.host
        if not realm:
            raise PinguardError(f"{host} asks for a token, and names no service for it")
        service = origin_of(realm)
        exposed = service.scheme == "http" and not _is_loopback(realm)
        if login and exposed and not self._reference.plain_http:
            raise PinguardError(f"{host} wants its login sent to {service} without encryption")
        query = {"service": challenge["service"]} if "service" in challenge else {}
        query["scope"] = f"repository:{self._reference.repository}:pull"
        if login and login.user == REFRESH_TOKEN_USER:
            query.update(grant_type="refresh_token", refresh_token=login.password)
            form = {"content-type": "application/x-www-form-urlencoded"}
            body = urlencode({**query, "client_id": "pinguard"}).encode()
            reply = self._client.request("POST", realm, headers=form, body=body)
        else:
            url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
            headers = {"authorization": login.header} if login else {}
            reply = self._client.request("GET", url, headers=headers)
        if reply.status in (400, 401, 403):
            raise self._refusal(reply)
        answer = reply.json() if reply.ok else None
        token = isinstance(answer, dict) and (answer.get("token") or answer.get("access_token"))
        if not isinstance(token, str):
            raise PinguardError(f"the token service {service} gave no token ({reply.status_text})")
        return token

    def _check_access(self, answer: Head) -> None:
        if answer.status in (401, 403) and origin_of(answer.url) == origin_of(self._base):
            raise self._refusal(answer)

    def _refusal(self, answer: Head) -> PinguardError:
        host, repository = self._reference.host, self._reference.repository
        if self._credentials.login:
            cause = f"the user name or password is wrong, or may not pull {repository}"
        else:
            cause = f"{repository} needs a login, or does not exist"
        message = f"{host} denies access ({answer.status_text}): {cause}"
        return PinguardError(f"{message}; {self._credentials.note}", hint=f"docker login {host}")

    @contextmanager
    def _with_hints(self) -> Iterator[None]:
        try:
            yield
        except GaveUpError as error:
            host = self._reference.host
            if error.last.status == 429:
                raise UnreachableError(
                    f"the rate limit of {host} is reached: {error.message}",
                    hint=f"try again later; `docker login {host}` usually raises the limit",
                ) from error
            if error.last.not_tls:
                raise UnreachableError(
                    f"{host} does not speak TLS: {error.message}",
                    hint=f"to allow plain HTTP, write http://{host}/ before the image's name",
                ) from error
            raise


def _is_loopback(url: str) -> bool:
    host = origin_of(url).host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

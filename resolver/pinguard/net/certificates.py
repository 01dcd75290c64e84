"""Which certificates are trusted, and which is presented."""

import os
import ssl
import threading
from collections.abc import Set
from contextlib import suppress

import certifi

from pinguard.model.errors import PinguardError
from pinguard.net.pip_config import PipConfig
from pinguard.net.urls import Origin, origin_of

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


class Certificates:
    def __init__(self, config: PipConfig, trusted_hosts: Set[str]) -> None:
        self._config = config
        self._trusted_hosts = trusted_hosts
        self._lock = threading.Lock()
        self._contexts: dict[bool, ssl.SSLContext] = {}

    def must_verify(self, origin: Origin) -> bool:
        names = (origin.host, f"{origin.host}:{origin.port}")
        return origin.scheme == "https" and self._trusted_hosts.isdisjoint(names)

    def context(self, *, verify: bool) -> ssl.SSLContext:
        with self._lock:
            if verify not in self._contexts:
                self._contexts[verify] = _context(self._config, verify)
            return self._contexts[verify]

    def preload(self, url: str) -> None:
        """Load the CAs while httpx is imported: both take as long, and OpenSSL needs no GIL."""

        def load() -> None:
            with suppress(PinguardError):  # It is raised again when the context is needed.
                self.context(verify=True)

        if self.must_verify(origin_of(url)):
            threading.Thread(target=load, name="pinguard-certificates").start()


def _context(config: PipConfig, verify: bool) -> ssl.SSLContext:
    path = config.text("cert") or next(filter(None, map(os.environ.get, _CA_VARIABLES)), None)
    try:
        context = _verifying(path and os.path.expanduser(path)) if verify else _unverified()
        if path := config.text("client-cert"):
            context.load_cert_chain(os.path.expanduser(path), password="")
    except OSError as error:
        raise PinguardError(f"cannot load the certificates in {path}: {error.strerror}") from error
    return context


def _verifying(path: str | None) -> ssl.SSLContext:
    if path and os.path.isdir(path):
        return ssl.create_default_context(capath=path)
    if path:
        return ssl.create_default_context(cafile=path)
    context = ssl.create_default_context(cafile=certifi.where())
    context.load_default_certs()  # As pip does: a company's CA is in the system's store.
    return context


def _unverified() -> ssl.SSLContext:
    """For `trusted-host`, and for plain http, where httpx would load the CAs for nothing."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context

"""How a host is reached: through which proxy, and trusting which certificates."""

import os
import ssl
from urllib.request import getproxies, proxy_bypass

import httpx

from pinguard.model.errors import PinguardError
from pinguard.net.pip_config import PipConfig
from pinguard.net.urls import Origin

_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


class Transports:
    def __init__(self, config: PipConfig) -> None:
        self._config = config
        self._contexts: dict[bool, ssl.SSLContext] = {}
        self._proxies: dict[Origin, str | None] = {}

    def new(self, origin: Origin, verify: bool) -> httpx.HTTPTransport:
        verify = verify and origin.scheme == "https"  # Loading the CAs is slow.
        limits = httpx.Limits(keepalive_expiry=30)
        if origin not in self._proxies:
            self._proxies[origin] = _proxy_for(origin, self._config)
        url = self._proxies[origin]
        try:
            secure = url is not None and url.startswith("https:")
            context = self._context(verify=True) if secure else None
            proxy = httpx.Proxy(url, ssl_context=context) if url else None
            return httpx.HTTPTransport(verify=self._context(verify), proxy=proxy, limits=limits)
        except ImportError:
            raise PinguardError(
                "a SOCKS proxy is set, which needs one more package", hint="pip install socksio"
            ) from None
        except (ValueError, httpx.InvalidURL):
            raise PinguardError(
                f"the proxy that is set for {origin} is not an http, https or socks5 URL",
                hint="see HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and `pip config get global.proxy`",
            ) from None

    def _context(self, verify: bool) -> ssl.SSLContext:
        if verify not in self._contexts:
            self._contexts[verify] = _tls_context(self._config, verify)
        return self._contexts[verify]


def _proxy_for(origin: Origin, config: PipConfig) -> str | None:
    proxy = config.text("proxy")
    if proxy is None and not proxy_bypass(f"{origin.host}:{origin.port}"):
        proxies = getproxies()
        proxy = proxies.get(origin.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _tls_context(config: PipConfig, verify: bool) -> ssl.SSLContext:
    context = httpx.create_ssl_context(verify=False)
    path = config.text("cert") or next(filter(None, map(os.environ.get, _CA_VARIABLES)), None)
    try:
        if verify and path is None:
            context = httpx.create_ssl_context(trust_env=False)
            context.load_default_certs()  # As pip does: a company's CA is in the system's store.
        elif verify and path and os.path.isdir(os.path.expanduser(path)):
            context = ssl.create_default_context(capath=os.path.expanduser(path))
        elif verify and path:
            context = ssl.create_default_context(cafile=os.path.expanduser(path))
        if path := config.text("client-cert"):
            context.load_cert_chain(os.path.expanduser(path), password="")
    except OSError as error:
        raise PinguardError(f"cannot load the certificates in {path}: {error.strerror}") from error
    return context

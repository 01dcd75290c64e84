"""How a host is reached: directly, or through which proxy."""

from urllib.request import getproxies, proxy_bypass

import httpx

from pinguard.model.errors import PinguardError
from pinguard.net.certificates import Certificates
from pinguard.net.pip_config import PipConfig
from pinguard.net.urls import Origin


class Transports:
    def __init__(self, config: PipConfig, certificates: Certificates) -> None:
        self._config = config
        self._certificates = certificates
        self._proxies: dict[Origin, str | None] = {}

    def new(self, origin: Origin, verify: bool) -> httpx.HTTPTransport:
        limits = httpx.Limits(keepalive_expiry=30)
        if origin not in self._proxies:
            self._proxies[origin] = _proxy_for(origin, self._config)
        url = self._proxies[origin]
        try:
            secure = url is not None and url.startswith("https:")
            context = self._certificates.context(verify=True) if secure else None
            proxy = httpx.Proxy(url, ssl_context=context) if url else None
            context = self._certificates.context(verify=verify)
            return httpx.HTTPTransport(verify=context, proxy=proxy, limits=limits)
        except ImportError:
            raise PinguardError(
                "a SOCKS proxy is set, which needs one more package", hint="pip install socksio"
            ) from None
        except (ValueError, httpx.InvalidURL):
            raise PinguardError(
                f"the proxy that is set for {origin} is not an http, https or socks5 URL",
                hint="see HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and `pip config get global.proxy`",
            ) from None


def _proxy_for(origin: Origin, config: PipConfig) -> str | None:
    proxy = config.text("proxy")
    if proxy is None and not proxy_bypass(f"{origin.host}:{origin.port}"):
        proxies = getproxies()
        proxy = proxies.get(origin.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy

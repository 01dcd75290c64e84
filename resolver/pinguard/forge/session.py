"""JSON requests to a forge: paging, rate limits, and refusals that say what to change."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

from pinguard.forge.site import Site
from pinguard.model.errors import LimitError, PinguardError, UnreachableError
from pinguard.model.text import one_line
from pinguard.net.client import Client
from pinguard.net.messages import Reply
from pinguard.net.retry import LONGEST_RETRY_AFTER, GaveUpError, retry_after

MAX_PAGES = 1000
MAX_WAITS = 3

_LONGEST_REASON = 300
_LATER = "run it later, or give this job a token of its own"


class RefusedError(PinguardError):
    def __init__(self, message: str, status: int, hint: str | None) -> None:
        super().__init__(message, hint=hint)
        self.status = status


class ForgeSession:
    def __init__(
        self, client: Client, site: Site, headers: Mapping[str, str], permissions: str
    ) -> None:
        """`permissions` says what a token needs on this forge."""
        self._client = client
        self._site = site
        self._headers = {"accept": "application/json", **headers}
        self._permissions = permissions

    def send(self, method: str, path: str, **fields: object) -> Any:
        return self._request(method, path, json.dumps(fields).encode()).json()

    def listing(self, path: str, **query: object) -> Iterator[Any]:
        # Ask for pages by number: behind a proxy, `Link` can name another host.
        for page in range(1, MAX_PAGES + 1):
            reply = self._request("GET", f"{path}?{urlencode({**query, 'page': page})}")
            yield from reply.json()
            linked = re.search(r'rel="?next\b', reply.headers.get("link", ""))
            if not (linked or reply.headers.get("x-next-page")):
                return
        raise LimitError(f"{self._site.api}{path} has more than {MAX_PAGES} pages")

    def _request(self, method: str, path: str, body: bytes | None = None) -> Reply:
        for waits_left in reversed(range(MAX_WAITS + 1)):
            reply = self._once(method, path, body)
            wait = _rate_limit(reply)
            if wait is None:
                break
            if wait > LONGEST_RETRY_AFTER or not waits_left:
                message = f"the rate limit of {self._site.api} is used up for {wait:.0f} s"
                raise UnreachableError(message, hint=_LATER)
            time.sleep(wait)
        if not reply.ok:
            raise self._refusal(f"{method} {path.partition('?')[0]}", reply)
        return reply

    def _once(self, method: str, path: str, body: bytes | None) -> Reply:
        headers = {**self._headers, **({"content-type": "application/json"} if body else {})}
        try:
            return self._client.request(method, self._site.api + path, headers=headers, body=body)
        except GaveUpError as error:
            error.hint = _LATER if error.last.status == 429 else None
            raise

    def _refusal(self, request: str, reply: Reply) -> RefusedError:
        site = self._site
        said = "; ".join(_messages(reply.error_body()))
        reason = one_line(said.replace(site.token, "****"))[:_LONGEST_REASON]
        hints = {
            401: f"the token in {site.token_variable} is wrong or has expired",
            403: self._permissions,
            404: f"see that {site.repository} exists and takes pull requests; {self._permissions}",
        }
        message = f"{site.api} answered {request} with {reply.status_text}"
        message += f": {reason}" if reason else ""
        return RefusedError(message, reply.status, hints.get(reply.status))


def _rate_limit(reply: Reply) -> float | None:
    """Seconds to wait. GitHub also says this with a 403, which the client does not retry."""
    if reply.status != 403:
        return None
    if "retry-after" in reply.headers:
        return retry_after(reply.headers["retry-after"])
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, float(reset) - time.time())
    # A secondary rate limit may come with no header. Its `documentation_url` identifies it.
    match reply.error_body():
        case {"documentation_url": str(url)} if url.endswith("-rate-limits"):
            return LONGEST_RETRY_AFTER
    return None


def _messages(said: object) -> Iterator[str]:
    if isinstance(said, str):
        yield said
    elif isinstance(said, list):
        for each in said:
            yield from _messages(each)
    elif isinstance(said, dict):
        for key in ("message", "error", "error_description", "errors", "field", "code", "base"):
            yield from _messages(said.get(key))

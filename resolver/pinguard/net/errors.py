"""The errors for a request that is refused, and for a file that has changed."""

from typing import TYPE_CHECKING

from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.text import one_line

if TYPE_CHECKING:
    from pinguard.net.messages import Head

CHANGED = "changed while it was being read"
LOGIN_HINT = "give valid credentials in the index's URL or in ~/.netrc"
UNREACHABLE_HINT = (
    "check the URL, the network and any proxy (HTTPS_PROXY), or accept the rest with --offline-ok"
)

_HINTS = {401: LOGIN_HINT, 403: LOGIN_HINT, 407: "give valid credentials in the proxy's URL"}


class ChangedError(PinguardError):
    """A file differs from what the index declared, or from an earlier read of it."""

    def __init__(self, url: str, what: str = CHANGED) -> None:
        super().__init__(f"{one_line(url)} {what}", hint="if it was replaced, try --max-age 0")


class LoginNeededError(UnreachableError):
    def __init__(self, who: str, status: str, hint: str) -> None:
        super().__init__(f"{one_line(who)} answered {status}", hint=hint)
        self._status = status

    @property
    def cause(self) -> str:
        return self._status


def refusal(url: str, head: "Head") -> PinguardError:
    if hint := _HINTS.get(head.status):
        return LoginNeededError(url, head.status_text, hint)
    return PinguardError(f"{one_line(url)} answered {head.status_text}")

"""What pinguard needs of any forge."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from pinguard.model.errors import PinguardError


class PullState(Enum):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    state: PullState
    body: str
    ref: str
    """The ref of its last commit, which outlives the branch."""


class Forge(Protocol):
    git_user: str
    """The user name that git sends with the token over HTTP."""
    permissions: str
    """What a token needs, as a hint."""

    def pulls(self, branch: str) -> list[Pull]:
        """In any state, from this branch of the repository itself and not of a fork."""

    def create(self, branch: str, base: str, title: str, body: str) -> Pull: ...

    def edit(self, pull: Pull, title: str, body: str) -> None: ...

    def close(self, pull: Pull, body: str) -> None: ...


@contextmanager
def parsing(forge: str) -> Iterator[None]:
    """A response of the wrong shape usually comes from another kind of server."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError):
        raise PinguardError(
            f"the server does not answer as {forge} does", hint="see --forge and --api-url"
        ) from None

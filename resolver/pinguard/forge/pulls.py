"""What pinguard needs of any forge."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from pinguard.model.errors import PinguardError


class State(Enum):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    state: State
    body: str
    ref: str
    """Where the forge keeps its last commit, even once the branch is gone."""


class Forge(Protocol):
    git_user: str
    """The name that goes with the token when git speaks HTTP."""
    permissions: str
    """What a token needs, as a hint."""

    def pulls(self, branch: str) -> list[Pull]:
        """In any state, from this branch of the repository itself and not of a fork."""

    def create(self, branch: str, base: str, title: str, body: str) -> Pull | None:
        """None if the branch has an open one already."""

    def edit(self, pull: Pull, title: str, body: str) -> None: ...

    def close(self, pull: Pull, body: str) -> None: ...


@contextmanager
def understood(forge: str) -> Iterator[None]:
    """Around the reading of an answer, which another kind of server may have given."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError):
        raise PinguardError(
            f"the server does not answer as {forge} does", hint="see --forge and --api-url"
        ) from None

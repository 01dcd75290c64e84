"""How long work tells its caller how far it is."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, activity: str, done: int, total: int | None) -> None:
        """May be called from any thread."""


def silent(activity: str, done: int, total: int | None) -> None:
    pass

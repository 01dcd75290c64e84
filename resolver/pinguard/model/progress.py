"""How long work tells its caller how far it is."""

from typing import Protocol, runtime_checkable

from pinguard.model.report import TargetReport


class Progress(Protocol):
    def __call__(self, activity: str, done: int, total: int | None) -> None:
        """May be called from any thread."""


@runtime_checkable
class ShowsFailures(Protocol):
    """A `Progress` may be this too."""

    def failed(self, report: TargetReport) -> None:
        """The verdict is known, and the search for a fix begins."""


def silent(activity: str, done: int, total: int | None) -> None:
    pass

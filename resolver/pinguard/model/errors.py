"""An exception means "could not run". What is wrong with a package is a finding."""

import sys

from pinguard.model.source import Source
from pinguard.model.text import redact


class PinguardError(Exception):
    def __init__(
        self, message: str, *, hint: str | None = None, source: Source | None = None
    ) -> None:
        self.message = redact(message)
        self.hint = redact(hint) if hint else None
        self.source = source
        if isinstance(self, UnreachableError):
            sys.audit("pinguard.expires", 0)  # The next run may get an answer.
        super().__init__(f"{source}: {self.message}" if source else self.message)

    def reworded(
        self, message: str, *, hint: str | None, source: Source | None = None
    ) -> "PinguardError":
        """An `UnreachableError` stays one, since `--offline-ok` tests for that."""
        kind = UnreachableError if isinstance(self, UnreachableError) else PinguardError
        return kind(message, hint=hint, source=source)

    def at(self, source: Source | None) -> "PinguardError":
        return self.reworded(self.message, hint=self.hint, source=source)


class UnreachableError(PinguardError):
    """The network gave no answer or wants a login, or `--offline` forbade asking."""

    @property
    def cause(self) -> str:
        """What the server did, without the address."""
        return self.message


class LimitError(PinguardError):
    """An input is past one of the limits in docs/trust.md."""

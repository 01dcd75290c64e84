"""A place in one of the user's files."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Source:
    path: str
    """With forward slashes, and relative to the working folder where it lies below it."""
    line: int | None = None
    """The physical line, from 1."""

    def __str__(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"

"""Limits on what reading one Dockerfile may cost."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pinguard.model.errors import LimitError
from pinguard.model.source import Source

MAX_COMMANDS = 20_000
MAX_DEPTH = 50
MAX_VALUE_SIZE = 1 << 19
MAX_CHARACTERS = 1 << 24


@dataclass
class BuildBudget:
    commands: int = 0
    depth: int = 0
    characters: int = 0

    def count(self, source: Source) -> None:
        self.commands += 1
        if self.commands > MAX_COMMANDS:
            raise LimitError(f"the build runs more than {MAX_COMMANDS:,} commands", source=source)

    @contextmanager
    def nested(self, source: Source) -> Iterator[None]:
        if self.depth >= MAX_DEPTH:
            raise LimitError(f"commands nest more than {MAX_DEPTH} deep", source=source)
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def text(self, size: int, source: Source | None) -> None:
        self.characters += size
        if self.characters > MAX_CHARACTERS:
            message = f"the build expands to more than {MAX_CHARACTERS:,} characters"
            raise LimitError(message, source=source)

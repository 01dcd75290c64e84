"""Changes to the user's files. They keep every byte that they do not replace."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import unified_diff
from pathlib import Path

from pinguard.atomic import FileChange
from pinguard.model.errors import PinguardError
from pinguard.model.text import physical_lines
from pinguard.project.text import TextFile, read_file, shown


class NotEditableError(PinguardError):
    """What to change is known, and is left to the user."""


@dataclass(frozen=True)
class Edit:
    path: Path
    before: TextFile | None
    """None for a new file."""
    after: str
    public: bool = False
    """A new file that the image's USER must be able to read."""

    @property
    def content(self) -> bytes:
        return (self.before or TextFile("")).encode(self.after)

    @property
    def change(self) -> FileChange:
        before = self.before.encode(self.before.text) if self.before else None
        return FileChange(self.path, before, self.content, self.public)

    def diff(self) -> list[str]:
        return [line.rstrip("\r\n") for line in self._diff()]

    def patch(self) -> str:
        """`patch` refuses a diff whose line endings are not those of the file."""
        cut = "\n\\ No newline at end of file\n"
        return "".join(line if line.endswith("\n") else line + cut for line in self._diff())

    def _diff(self) -> Iterator[str]:
        old, new = map(physical_lines, (self.before.text if self.before else "", self.after))
        name = shown(self.path)
        return unified_diff(old, new, name if self.before else "/dev/null", name)


@dataclass
class PendingEdit:
    """Offsets always refer to the file as it was read."""

    path: Path
    file: TextFile
    pieces: list[tuple[int, int, str]] = field(default_factory=list)

    def insert(self, offset: int, text: str) -> None:
        self.replace(offset, offset, text)

    def replace(self, start: int, end: int, text: str) -> None:
        newline = re.search(r"\r\n|\r|\n", self.file.text)
        piece = (start, end, text.replace("\n", newline[0]) if newline else text)
        if piece not in self.pieces:
            self.pieces.append(piece)

    def append(self, lines: str) -> None:
        text = self.file.text
        if text and not text.endswith(("\n", "\r")):
            self.insert(len(text), "\n")
        # A backslash at the very end would swallow the new line.
        self.insert(len(text), f"\n{lines}" if re.search(r"\\\r?\n?\Z", text) else lines)

    def edit(self) -> Edit:
        text, parts, done = self.file.text, [], 0
        for start, end, new in sorted(self.pieces, key=lambda piece: piece[0]):
            parts += [text[done:start], new]
            done = end
        return Edit(self.path, self.file, "".join([*parts, text[done:]]))


@dataclass
class Changes:
    files: dict[Path, PendingEdit] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """Why a step stays unwired, and what to do about it."""

    def to(self, path: Path) -> PendingEdit:
        if path.resolve() not in self.files:
            self.files[path.resolve()] = PendingEdit(path, read_file(path))
        return self.files[path.resolve()]

    def edits(self) -> list[Edit]:
        return [pending.edit() for pending in self.files.values() if pending.pieces]

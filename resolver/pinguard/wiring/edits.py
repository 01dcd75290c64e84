"""Changes to the user's files that only add text, so that every other byte stays."""

import re
from dataclasses import dataclass, field
from difflib import unified_diff
from pathlib import Path

from pinguard.model.text import physical_lines
from pinguard.project.text import TextFile, newline_of, read_file, shown


@dataclass(frozen=True)
class Edit:
    path: Path
    before: TextFile | None
    """None for a new file."""
    after: str

    @property
    def content(self) -> bytes:
        return (self.before or TextFile("")).encode(self.after)

    def is_stale(self) -> bool:
        return (read_file(self.path) if self.path.exists() else None) != self.before

    def diff(self) -> list[str]:
        old, new = (
            [line.rstrip("\r\n") for line in physical_lines(text)]
            for text in (self.before.text if self.before else "", self.after)
        )
        name = shown(self.path)
        return list(unified_diff(old, new, name if self.before else "/dev/null", name, lineterm=""))


@dataclass
class Draft:
    """Offsets always refer to the file as it was read."""

    path: Path
    file: TextFile
    insertions: list[tuple[int, str]] = field(default_factory=list)

    @classmethod
    def of(cls, path: Path) -> "Draft":
        return cls(path, read_file(path))

    def insert(self, offset: int, text: str) -> None:
        insertion = (offset, text.replace("\n", newline_of(self.file.text)))
        if insertion not in self.insertions:
            self.insertions.append(insertion)

    def append(self, lines: str) -> None:
        text = self.file.text
        if text and not text.endswith(("\n", "\r")):
            self.insert(len(text), "\n")
        # A backslash at the very end would swallow the new line.
        self.insert(len(text), f"\n{lines}" if re.search(r"\\\r?\n?\Z", text) else lines)

    def edit(self) -> Edit:
        text, pieces, done = self.file.text, [], 0
        for offset, addition in sorted(self.insertions, key=lambda insertion: insertion[0]):
            pieces += [text[done:offset], addition]
            done = offset
        return Edit(self.path, self.file, "".join([*pieces, text[done:]]))


@dataclass
class Changes:
    drafts: dict[Path, Draft] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """Why a step stays unwired, and what to do about it."""

    def to(self, path: Path) -> Draft:
        if path.resolve() not in self.drafts:
            self.drafts[path.resolve()] = Draft.of(path)
        return self.drafts[path.resolve()]

    def edits(self) -> list[Edit]:
        return [draft.edit() for draft in self.drafts.values() if draft.insertions]

"""The user's files as they would be after some edits. Nothing here writes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from pinguard.api.locks.lock import LockChange
from pinguard.api.options import Options
from pinguard.model.remedy import Replacement
from pinguard.model.text import physical_lines
from pinguard.project.text import TextFile, reading_from, shown
from pinguard.wiring.edits import Edit, NotEditableError


@dataclass(frozen=True)
class Draft:
    """Paths are real paths."""

    roots: tuple[Path, ...]
    """The folders of the project."""
    originals: dict[Path, TextFile] = field(default_factory=dict)
    """Each file as the run first read it. All drafts of a run share this."""
    texts: Mapping[Path, TextFile] = field(default_factory=dict)
    locks: Mapping[Path, LockChange] = field(default_factory=dict)
    """What the tool of each lock has yet to do."""

    @classmethod
    def of(cls, inputs: Sequence[str], options: Options) -> "Draft":
        """The project is the working folder, and the folders that the user has pointed at."""
        named = [*inputs, *options.requirement_files, options.context or "."]
        paths = (Path(each).absolute() for each in named if os.path.exists(each))
        folders = ((path if path.is_dir() else path.parent).resolve() for path in paths)
        return cls(tuple(sorted({Path.cwd().resolve(), *folders})))

    @property
    def is_empty(self) -> bool:
        return not (self.texts or self.locks)

    def reading(self) -> AbstractContextManager[None]:
        """Within it, every reader of the project sees this draft."""
        return reading_from(self.originals, self.texts)

    def with_edit(self, edit: Edit) -> "Draft":
        self.root_of(edit.path)
        file = (edit.before or TextFile(""))._replace(text=edit.after)
        return replace(self, texts={**self.texts, edit.path.resolve(): file})

    def with_lock(self, change: LockChange) -> "Draft":
        path = change.lock.path
        self.root_of(path)
        merged = self.locks[path].then(change) if path in self.locks else change
        return replace(self, locks={**self.locks, path: merged})

    def root_of(self, path: Path) -> Path:
        if root := next((r for r in self.roots if path.resolve().is_relative_to(r)), None):
            return root
        raise NotEditableError(f"{shown(path.resolve())} lies outside the project")

    def edits(self) -> list[Edit]:
        """New files come first, so that a file is there before another refers to it."""
        edits = (
            Edit(Path(shown(path)), self.originals.get(path), file.text, public=True)
            for path, file in self.texts.items()
            if file != self.originals.get(path)
        )
        return sorted(edits, key=lambda edit: edit.before is not None)

    def replacements(self) -> Iterator[Replacement]:
        """Line by line where they can be, so that neighbours stay apart."""
        for edit in self.edits():
            path = edit.path.as_posix()
            old, new = map(physical_lines, (edit.before.text if edit.before else "", edit.after))
            for tag, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
                if tag == "replace" and end - start == last - first:
                    lines = enumerate(new[first:last], start + 1)
                    yield from (Replacement(path, n, n + 1, line) for n, line in lines)
                elif tag != "equal":
                    yield Replacement(path, start + 1, end + 1, "".join(new[first:last]))

"""Work out the edits that `check` can prove, make them together, and check again."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pinguard.api.check import check, check_jobs
from pinguard.api.fix import tools
from pinguard.api.fix.draft import Draft
from pinguard.api.fix.installed import with_command
from pinguard.api.fix.pins import add_pins
from pinguard.api.fix.search import FixSearch
from pinguard.api.options import Options
from pinguard.api.run import open_repository
from pinguard.atomic import write_together
from pinguard.model.finding import Finding
from pinguard.model.remedy import Fix
from pinguard.model.report import Report
from pinguard.project.text import read_file, shown
from pinguard.wiring.edits import Edit

_NOT_COPIED = ("node_modules", "__pycache__", "site-packages")


class StaleLock(NamedTuple):
    path: Path
    command: str
    """It refreshes the lock, once the edits are made."""
    reason: str
    """Why it was not run."""


@dataclass(frozen=True)
class FixResult:
    report: Report
    """What `check` says of the files on disk."""
    fixes: tuple[tuple[Finding, Fix], ...] = ()
    """What the edits do, each after the finding that called for it."""
    edits: tuple[Edit, ...] = ()
    stale_locks: tuple[StaleLock, ...] = ()
    written: bool = False
    inputs: Sequence[str] = ()
    options: Options = field(default_factory=Options, repr=False)

    @property
    def is_done(self) -> bool:
        """Nothing fails, and no edit or command is left."""
        return not (self.report.failed or self.stale_locks or (self.edits and not self.written))

    def apply(self) -> "FixResult":
        """Write all edits or none, and check again."""
        if self.written or not self.edits:
            return self
        write_together([edit.change for edit in self.edits])
        return replace(self, report=check(self.inputs, self.options), written=True)


def fix(
    inputs: Sequence[str] | str = (),
    options: Options | None = None,
    *,
    write: bool = True,
    refresh_locks: bool = False,
) -> FixResult:
    """Edit the user's own files so that `check` passes. It takes what `check` takes.

    With `refresh_locks` it runs the tool of each lock, which may run a package's build code.
    For an installed environment nothing is edited: the findings have the command as their fix.
    """
    options = options or Options()
    inputs = [inputs] if isinstance(inputs, str) else inputs
    if not (inputs or options.requirement_files or options.targets):
        return FixResult(with_command(options))
    draft = Draft.of(inputs, options)
    with open_repository(options) as repository, draft.reading():
        report, solved = check_jobs(inputs, options, repository)
        search = FixSearch(inputs, options, repository, draft, solved)
        report = search.run(report)
        add_pins(search, report)
        stale = tuple(_refresh(search, allowed=refresh_locks))
    edits = tuple(search.draft.edits())
    result = FixResult(report, tuple(search.made), edits, stale, False, inputs, options)
    return result.apply() if write else result


def _refresh(search: FixSearch, *, allowed: bool) -> Iterator[StaleLock]:
    """Put each lock that its tool can refresh into the draft, and give the others."""
    for path, change in search.draft.locks.items():
        if reason := tools.obstacle(change.lock, allowed=allowed):
            yield StaleLock(Path(shown(path)), change.command(), reason)
            continue
        draft, old = search.draft, read_file(path)
        root, edited = draft.root_of(path), {edit.path: edit.content for edit in draft.edits()}
        job = next(each.job for each in search.jobs if each.solution)
        new = tools.refreshed(change, job, root, _files_under(root), edited)
        lines = new.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
        text = lines.replace("\n", "\r\n") if "\r\n" in old.text else lines
        search.draft = draft.with_edit(Edit(path, old, text))


def _files_under(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        inner[:] = (name for name in inner if name[0] != "." and name not in _NOT_COPIED)
        yield from (Path(folder, name) for name in names)

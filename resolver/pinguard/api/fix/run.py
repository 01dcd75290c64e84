"""Work out the edits that `check` can prove, make them together, and check again."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from pinguard.api.check import check, check_jobs
from pinguard.api.fix.draft import Draft
from pinguard.api.fix.installed import with_command
from pinguard.api.fix.pins import add_pins
from pinguard.api.fix.search import FixSearch
from pinguard.api.locks import tools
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

    def __str__(self) -> str:
        return f"{self.path.as_posix()} is not refreshed, as {self.reason}: run `{self.command}`"


@dataclass(frozen=True)
class FixResult:
    report: Report
    """What `check` says of the files on disk."""
    expected: Report
    """What it will say once the edits are made and the locks refreshed."""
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
        report = with_command(options)
        return FixResult(report, report)
    draft = Draft.of(inputs, options)
    with open_repository(options) as repository, draft.reading():
        report, solved = check_jobs(inputs, options, repository)
        search = FixSearch(inputs, options, repository, draft, solved)
        report = search.run(report)
        stale = _refresh(search, allowed=refresh_locks)
        pinned = add_pins(search, report)
    targets = (pinned.get(n) or search.expected(n, each) for n, each in enumerate(report.targets))
    expected = replace(report, targets=tuple(targets))
    edits = tuple(search.draft.edits())
    result = FixResult(report, expected, tuple(search.made), edits, stale, False, inputs, options)
    return result.apply() if write else result


def _refresh(search: FixSearch, *, allowed: bool) -> tuple[StaleLock, ...]:
    """Put each lock that its tool can refresh into the draft, and give the others."""
    stale, draft = [], search.draft
    for path, change in search.draft.locks.items():
        if reason := tools.obstacle(change.lock, allowed=allowed):
            stale.append(StaleLock(Path(shown(path)), change.command(), reason))
            continue
        old, root = read_file(path), draft.root_of(path)
        job = next(each.job for each in search.jobs if each.solution)
        edited = {edit.path: edit.content for edit in draft.edits()}
        new = tools.refreshed(change, job, root, _files_under(root), edited)
        text = new.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
        text = text.replace("\n", "\r\n") if "\r\n" in old.text else text
        locks = {other: each for other, each in draft.locks.items() if other != path}
        draft = replace(draft.with_edit(Edit(path, old, text)), locks=locks)
    if draft is not search.draft:
        search.draft, search.jobs = draft, search.solved(draft, search.jobs)
    return tuple(stale)


def _files_under(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        inner[:] = (name for name in inner if name[0] != "." and name not in _NOT_COPIED)
        yield from (Path(folder, name) for name in names)

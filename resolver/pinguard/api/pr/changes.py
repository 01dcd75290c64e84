"""From the result of `pin` for one target to what is proposed for its branch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from pinguard.api.jobs import Job
from pinguard.api.locks.lock import command_in
from pinguard.api.pin import changed_files, stale_locks
from pinguard.api.pr.locks import LockedReleases
from pinguard.api.pr.refresh import refresh
from pinguard.api.snapshot import MovedTag
from pinguard.atomic import content_of
from pinguard.forge.git import Checkout
from pinguard.forge.proposal import Change, FileEdit, Mark, Proposal, digest, digest_of_edits
from pinguard.model.build import Build
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Verdict
from pinguard.model.report import TargetReport
from pinguard.project.text import shown
from pinguard.report import pull_request
from pinguard.wiring.uv import pinned_project

_NOT_PASSED = (Verdict.FAIL, Verdict.UNCHECKED)


@dataclass(frozen=True)
class PrJob:
    """A job as `pr` has prepared it."""

    job: Job
    branch: str
    locks: Sequence[LockedReleases]
    snapshot: Path | None
    moved: MovedTag | None
    notes: Sequence[str]


@dataclass(frozen=True)
class Proposer:
    checkout: Checkout
    arguments: Sequence[str] = field(repr=False)
    refresh_locks: bool

    def propose(self, prepared: PrJob, report: TargetReport) -> Proposal:
        change, by_hand = self._change(prepared, report)
        inputs = self._inputs(prepared)
        return proposal_for(prepared.branch, change, [report], inputs, by_hand, self.checkout)

    def _change(self, prepared: PrJob, report: TargetReport) -> tuple[Change | None, list[str]]:
        stale = [lock for lock in prepared.locks if lock.moves(report)]
        # If the pins were merged without refreshing the lock, only the lock has changes.
        behind = dict.fromkeys(move for lock in stale for move in lock.moves(report))
        report = replace(report, moves=report.moves or tuple(behind))
        if not report.moves:
            return None, []
        files = changed_files(report)
        as_file_edits(files, self.checkout)  # Before a tool runs.
        done, left = refresh(
            stale, files, prepared.job, report, self.checkout, allowed=self.refresh_locks
        )
        if not files:
            return None, left
        notes = [*done, *left]
        told = set(stale_locks(prepared.job.build, report.constraints))
        report = replace(report, warnings=tuple(w for w in report.warnings if w not in told))
        if prepared.snapshot and (moved := prepared.moved):
            files[prepared.snapshot] = moved.content
            notes.append(
                f"{moved.image} has moved from {moved.old_digest} to {moved.new_digest}, so "
                f"{self.checkout.place(prepared.snapshot)} is refreshed"
            )
        return self._described(prepared, report, as_file_edits(files, self.checkout), notes), left

    def _described(
        self, prepared: PrJob, report: TargetReport, edits: Mapping[str, FileEdit], notes: list[str]
    ) -> Change:
        if report.file:
            place = Path(self.checkout.place(report.file.path) or report.file.path)
            report = replace(report, file=replace(report.file, path=place))
        title, mark = pull_request.title(_without_redundant_pins(report)), _mark(report, edits)
        ending = f"\n{mark}\n"
        limit = pull_request.LONGEST_BODY - len(ending)
        body = pull_request.body(report, command=self._command(prepared), notes=notes, limit=limit)
        return Change(title, body + ending, mark, edits)

    def _command(self, prepared: PrJob) -> str:
        words = ["pr", "--dry-run"] if prepared.locks or prepared.moved else ["pin"]
        words += ["--refresh-locks"] if prepared.locks and self.refresh_locks else []
        words += self.arguments
        if name := prepared.job.target_name:
            words += ["--target", name]
        return command_in(self.checkout.place(Path()), ["pinguard", *words])

    def _inputs(self, prepared: PrJob) -> Iterator[Path | str]:
        yield prepared.job.output
        yield from filter(None, (prepared.job.config.path, prepared.snapshot))
        yield from (each.lock.path for each in prepared.locks)
        yield from files_of(prepared.job.build)


def files_of(build: Build) -> Iterator[Path | str]:
    yield from filter(None, (build.dockerfile, pinned_project(build)))
    for step in build.steps:
        yield from step.constraint_files
        lines = (*step.demands, *step.constraints, *step.overrides)
        sources = (step.source, *(each.source for each in lines))
        yield from {source.path for source in sources if source}


def as_file_edits(files: Mapping[Path, bytes], checkout: Checkout) -> dict[str, FileEdit]:
    if outside := [path for path in files if checkout.place(path) is None]:
        problem = f"{shown(outside[0])} is outside the repository, so no commit can change it"
        hint = "run `pinguard pr` in the project's clone, or name another file with -o"
        raise PinguardError(problem, hint=hint)
    return {checkout.place(p) or "": FileEdit(content_of(p), new) for p, new in files.items()}


def proposal_for(
    branch: str,
    change: Change | None,
    reports: Sequence[TargetReport],
    inputs: Iterable[Path | str],
    by_hand: Sequence[str],
    checkout: Checkout,
) -> Proposal:
    not_passed = frozenset[str]().union(*map(_not_passed, reports))
    findings = (finding for report in reports for finding in report.findings)
    return Proposal(
        branch,
        change,
        inputs=frozenset(filter(None, map(checkout.place, inputs))),
        cleared=frozenset(each.name for report in reports for each in report.packages) - not_passed,
        failing=not_passed,
        complete=not any(f.severity in _NOT_PASSED and not f.version for f in findings),
        by_hand=tuple(by_hand),
    )


def _not_passed(report: TargetReport) -> frozenset[str]:
    return frozenset(package.name for package in report.packages if package.verdict in _NOT_PASSED)


def _without_redundant_pins(report: TargetReport) -> TargetReport:
    """Leave out each new `!=` that replaces a lifted cap: the cap excluded that release too."""
    if report.file is None:
        return report
    caps = {pin.name: SpecifierSet(pin.specifier, prereleases=True) for pin in report.file.lifted}
    added = tuple(
        pin
        for pin in report.file.added
        if not pin.specifier.startswith("!=")
        or pin.name not in caps
        or pin.specifier.removeprefix("!=") in caps[pin.name]
    )
    return replace(report, file=replace(report.file, added=added))


def _mark(report: TargetReport, edits: Mapping[str, FileEdit]) -> Mark:
    added, lifted = (report.file.added, report.file.lifted) if report.file else ((), ())
    moves = [(move.name, str(move.before), str(move.after)) for move in report.moves]
    pins = (sorted(map(str, added)), sorted(map(str, lifted))) if added or lifted else moves
    names = {pin.name for pin in (*added, *lifted)} or {move.name for move in report.moves}
    # A package that is built from source never passes, and would keep the pull request open.
    packages = tuple(sorted(names - _not_passed(report)))
    return Mark(digest(*pins), digest(digest_of_edits(edits), *moves), packages)

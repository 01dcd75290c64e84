"""From the result of `pin` for one target to what is proposed for its branch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from pinguard.api.jobs import Job
from pinguard.api.pin import changed_files
from pinguard.api.pr.branches import target_name
from pinguard.api.pr.compiler import Compiler, from_root
from pinguard.api.pr.locks import Lock
from pinguard.api.snapshot import Moved
from pinguard.forge.git import Checkout
from pinguard.forge.proposal import Change, Edit, Mark, Proposal, digest, digest_of_edits
from pinguard.model.config import Config
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Verdict
from pinguard.model.report import TargetReport
from pinguard.project.text import shown
from pinguard.report import pull_request
from pinguard.wiring.uv import pinned_project

_DOUBTS = (Verdict.FAIL, Verdict.UNCHECKED)


@dataclass(frozen=True)
class Subject:
    """A job as `pr` has prepared it."""

    job: Job
    branch: str
    locks: tuple[Lock, ...] = ()
    snapshot: Path | None = None
    moved: Moved | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Proposer:
    checkout: Checkout
    config: Config
    arguments: Sequence[str] = field(repr=False)
    refresh_locks: bool

    def propose(self, subject: Subject, report: TargetReport) -> Proposal:
        change, by_hand = self._change(subject, report)
        doubted = _doubted(report)
        return Proposal(
            subject.branch,
            change,
            inputs=frozenset(filter(None, map(self.checkout.place, self._inputs(subject)))),
            cleared=frozenset(package.name for package in report.packages) - doubted,
            doubted=doubted,
            complete=not any(f.severity in _DOUBTS and not f.version for f in report.findings),
            by_hand=tuple(by_hand),
        )

    def _change(self, subject: Subject, report: TargetReport) -> tuple[Change | None, list[str]]:
        stale = [lock for lock in subject.locks if lock.moves(report)]
        # Pins that were merged without their lock move nothing until that is refreshed.
        behind = dict.fromkeys(move for lock in stale for move in lock.moves(report))
        report = replace(report, moves=report.moves or tuple(behind))
        if not report.moves:
            return None, []
        files = changed_files(report)
        self._require_inside(files)
        compiler = Compiler(self.checkout, subject.job.options, report, self.refresh_locks)
        locks, notes = compiler.refresh(stale, files)
        files |= locks
        if not files:
            return None, notes
        if subject.snapshot and (moved := subject.moved):
            files[subject.snapshot] = moved.content
            notes.append(
                f"{moved.image} has moved from {moved.old_digest} to {moved.new_digest}, so "
                f"{self.checkout.place(subject.snapshot)} is refreshed"
            )
        edits = {
            self.checkout.place(path) or "": Edit(path.read_bytes() if path.exists() else None, new)
            for path, new in files.items()
        }
        return self._described(subject, report, edits, notes), []

    def _described(
        self, subject: Subject, report: TargetReport, edits: Mapping[str, Edit], notes: list[str]
    ) -> Change:
        if report.file:
            place = Path(self.checkout.place(report.file.path) or report.file.path)
            report = replace(report, file=replace(report.file, path=place))
        title, mark = pull_request.title(_news(report)), _mark(report, edits)
        ending = f"\n{mark}\n"
        body = pull_request.body(
            report,
            command=self._command(subject),
            notes=notes,
            limit=pull_request.LONGEST_BODY - len(ending),
        )
        return Change(title, body + ending, mark, edits)

    def _command(self, subject: Subject) -> str:
        words = ["pr", "--dry-run"] if subject.locks or subject.moved else ["pin"]
        words += ["--refresh-locks"] if subject.locks and self.refresh_locks else []
        words += self.arguments
        if name := target_name(subject.job, self.config):
            words += ["--target", name]
        return from_root(self.checkout, Path(), ["pinguard", *words])

    def _require_inside(self, files: Mapping[Path, bytes]) -> None:
        for path in files:
            if self.checkout.place(path) is None:
                raise PinguardError(
                    f"{shown(path)} is outside the repository, so no commit can change it",
                    hint="run `pinguard pr` in the project's clone, or name another file with -o",
                )

    def _inputs(self, subject: Subject) -> Iterator[Path | str]:
        build = subject.job.build
        named = (self.config.path, build.dockerfile, pinned_project(build), subject.snapshot)
        yield subject.job.output
        yield from filter(None, named)
        yield from (lock.compiled.path for lock in subject.locks)
        for step in build.steps:
            yield from step.constraint_files
            demands = (*step.demands, *step.constraints, *step.overrides)
            sources = (step.source, *(each.source for each in demands))
            yield from {source.path for source in sources if source}


def _doubted(report: TargetReport) -> frozenset[str]:
    return frozenset(package.name for package in report.packages if package.verdict in _DOUBTS)


def _news(report: TargetReport) -> TargetReport:
    """Without the holes that a lifted cap leaves behind: they bar nothing that was allowed."""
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


def _mark(report: TargetReport, edits: Mapping[str, Edit]) -> Mark:
    added, lifted = (report.file.added, report.file.lifted) if report.file else ((), ())
    moves = [(move.name, str(move.before), str(move.after)) for move in report.moves]
    pins = (sorted(map(str, added)), sorted(map(str, lifted))) if added or lifted else moves
    names = {pin.name for pin in (*added, *lifted)} or {move.name for move in report.moves}
    # One that is built from source is never cleared, and would keep the pull request open.
    packages = tuple(sorted(names - _doubted(report)))
    return Mark(digest(*pins), digest(digest_of_edits(edits), *moves), packages)

"""Take the failures in turn, and keep for each the first edit under which it is gone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from packaging.version import Version

from pinguard.api.fix.candidates import CandidateFix, FixFinder
from pinguard.api.fix.draft import Draft
from pinguard.api.jobs import Job, find_jobs
from pinguard.api.options import Options
from pinguard.api.results import target_report
from pinguard.api.run import solver_for
from pinguard.api.solved import SolvedJob, is_left_to_pin
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Finding, FixKind, Verdict
from pinguard.model.remedy import Fix
from pinguard.model.report import Report, TargetReport
from pinguard.model.source import Source
from pinguard.project.text import shown
from pinguard.solve.failures import causes
from pinguard.solve.replacements import newly_unchecked
from pinguard.targets.described.pythons import assume_python
from pinguard.wheels.repository import Repository

FIXES_NAMED = 2


@dataclass
class FixSearch:
    inputs: Sequence[str]
    options: Options
    repository: Repository
    draft: Draft
    jobs: list[SolvedJob]
    """As they are under `draft`."""
    made: list[tuple[Finding, Fix]] = field(default_factory=list)
    """Each edit of `draft`, after the finding that called for it."""
    _named: dict[object, list[Fix]] = field(default_factory=lambda: defaultdict(list))

    def run(self, report: Report) -> Report:
        """The report, with the fixes on its findings. What a pin fixes is left to `pin`."""
        for number, target in enumerate(report.targets):
            tried = causes(each for each in target.findings if is_left_to_pin(each, target))
            while problem := next(
                (f for f in self.jobs[number].problems if causes([f]) - tried), None
            ):
                tried |= causes([problem])
                self.take(number, problem, lambda finder: finder.of(problem))
        targets = (self._with_fixes(number, each) for number, each in enumerate(report.targets))
        downloaded = self.repository.bytes_downloaded
        return replace(report, targets=tuple(targets), bytes_downloaded=downloaded)

    def expected(self, number: int, before: TargetReport) -> TargetReport:
        """What `check` will say of a job once the edits are made."""
        solution = self.jobs[number].solution
        if solution is None or self.draft.is_empty:
            return before
        after = replace(target_report(solution.result), label=before.label, build=before.build)
        known = {(each.package, each.message): each for each in before.findings}
        findings = (known.get((each.package, each.message), each) for each in after.findings)
        return self._with_fixes(number, replace(after, findings=tuple(findings)))

    def take(
        self, number: int, problem: Finding, find: Callable[[FixFinder], Iterable[CandidateFix]]
    ) -> None:
        """Make the first candidate that holds and is an edit, and name the next best."""
        job, solution = self.jobs[number]
        assert solution
        start, before = self.draft, self.jobs
        named: dict[str, Fix] = {}
        # The verdict is still valid without a fix.
        with start.reading(), suppress(PinguardError):
            for candidate in find(FixFinder(job, solution, start, self.repository)):
                if candidate.fix.description in named:
                    continue
                after = self._after(candidate, number, before)
                if after is None or not _is_better(before, after, number, problem, candidate):
                    continue
                named[candidate.fix.description] = fix = _placed(candidate, start)
                if candidate.draft and self.draft is start:
                    self.draft, self.jobs = candidate.draft, after
                    self.made.append((problem, fix))
                if len(named) >= FIXES_NAMED and self.draft is not start:
                    break
        fixes = sorted(named.values(), key=lambda fix: not fix.automatic)[:FIXES_NAMED]
        gone = {(number, cause) for cause in causes([problem])}
        for other, (old, new) in enumerate(zip(before, self.jobs, strict=True)):
            gone |= {(other, cause) for cause in causes(old.problems) - causes(new.problems)}
        for key in gone:
            self._named[key] += fixes if key[1] in causes([problem]) else fixes[:1]

    def _with_fixes(self, number: int, report: TargetReport) -> TargetReport:
        def fixes(finding: Finding) -> tuple[Fix, ...]:
            keys = sorted(causes([finding]), key=str) if finding.needs_fix else ()
            return tuple(dict.fromkeys(fix for cause in keys for fix in self._named[number, cause]))

        return replace(report, findings=tuple(replace(f, fixes=fixes(f)) for f in report.findings))

    def _after(
        self, candidate: CandidateFix, number: int, before: list[SolvedJob]
    ) -> list[SolvedJob] | None:
        _, draft, job = candidate
        try:
            if draft:
                return self.solved(draft, before)
            mine = self._solve(job) if job else SolvedJob(before[number].job, None)
        except PinguardError:
            return None
        return [*before[:number], mine, *before[number + 1 :]]

    def solved(self, draft: Draft, before: Sequence[SolvedJob]) -> list[SolvedJob]:
        """Read the project anew, as `check` would after the edits."""
        with draft.reading():
            client, clones = self.repository.client, self.repository.clones
            found = find_jobs(self.inputs, self.options, client, assume=True, clones=clones)
            jobs = list(found.jobs)
            return [self._again(old, _pop_same(old.job, jobs), draft) for old in before]

    def _again(self, old: SolvedJob, job: Job, draft: Draft) -> SolvedJob:
        steps = job.build.steps
        for change in draft.locks.values():
            steps = tuple(map(change.applied, steps))
        job = replace(job, build=replace(job.build, steps=steps))
        if (python := old.job.target.python).guessed:
            job = replace(job, target=assume_python(job.target, Version(python.minor)))
        return old if job.build == old.job.build else self._solve(job)

    def _solve(self, job: Job) -> SolvedJob:
        return SolvedJob(job, solver_for(job, job.build.steps, self.repository).solve())


def _pop_same(old: Job, jobs: list[Job]) -> Job:
    for number, job in enumerate(jobs):
        if (job.label, job.options) == (old.label, old.options):
            return jobs.pop(number)
    raise PinguardError(f"{old.label or old.target.name} can no longer be read")


def _is_better(
    before: Sequence[SolvedJob],
    after: Sequence[SolvedJob],
    number: int,
    problem: Finding,
    candidate: CandidateFix,
) -> bool:
    """The problem is gone, and not merely out of sight, and no job has a new one."""
    old, new = before[number], after[number]
    left = causes([problem]) & causes(new.problems)
    if left == causes([problem]) or (left and not candidate.draft):
        return False
    must_move = (f.package for f in new.problems if f.mend is FixKind.RELEASE)
    if candidate.job and problem.mend is FixKind.RELEASE and problem.package in must_move:
        return False  # Another image is no way to keep a release that fails there too.
    if _unread_commands(new.job) > _unread_commands(old.job):
        return False
    if old.solution and new.solution:
        unread = newly_unchecked(old.solution, new.solution)
        if problem.package in unread or problem.partner in unread:
            return False
    return not any(_new_failures(*pair, problem) for pair in zip(before, after, strict=True))


def _unread_commands(job: Job) -> int:
    """Of its Dockerfile. A lock that is out of date is expected, and reported by itself."""
    path = job.build.dockerfile and shown(job.build.dockerfile)
    return sum(each.source.path == path for each in job.build.gaps if each.source)


def _new_failures(old: SolvedJob, new: SolvedJob, problem: Finding) -> list[Finding]:
    """One missing library or module can hide the package's next, which is fixed in its turn."""
    known = causes(old.problems)
    hidden = (problem.package, problem.version, problem.kind, problem.mend)
    return [
        each
        for each in new.problems
        if each.severity is Verdict.FAIL and causes([each]) - known
        if (each.package, each.version, each.kind, each.mend) != hidden
    ]


def _placed(candidate: CandidateFix, start: Draft) -> Fix:
    """With the lines that it changes, numbered as in the files on disk, and its commands."""
    if candidate.draft is None:
        return candidate.fix
    earlier = set(start.replacements())
    changed = tuple(each for each in candidate.draft.replacements() if each not in earlier)
    locks = [each for path, each in candidate.draft.locks.items() if each != start.locks.get(path)]
    commands = [each.command() for each in locks]
    command = " && ".join(f"({each})" if len(commands) > 1 else each for each in commands)
    source = Source(changed[0].path, changed[0].start) if changed else None
    return Fix(candidate.fix.description, source, command or None, changed, automatic=True)

"""For a requirement that is free to move: what `init` and `pin` do, as part of a draft."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pinguard.api.fix.candidates import FixFinder
from pinguard.api.fix.search import FixSearch
from pinguard.api.init import base_env, with_wirable_outputs
from pinguard.api.jobs import Job
from pinguard.api.pin import pin_together
from pinguard.model.finding import Finding
from pinguard.model.remedy import Fix
from pinguard.model.report import Report, TargetReport
from pinguard.project.text import read_file, shown
from pinguard.solve.constraint_file import with_pins
from pinguard.solve.failures import causes
from pinguard.wiring import uv
from pinguard.wiring.edits import Edit, NotEditableError
from pinguard.wiring.steps import ConstrainedBuild, wire


def add_pins(search: FixSearch, report: Report) -> dict[int, TargetReport]:
    """`report` is `check`'s, with the pins for each finding. Gives `pin`'s for what it pinned."""
    jobs = with_wirable_outputs([each.job for each in search.jobs])
    pinned: dict[int, TargetReport] = {}
    for output in dict.fromkeys(job.output for job in jobs):
        group = [number for number, job in enumerate(jobs) if job.output == output]
        left = [(n, f) for n in group for f in report.targets[n].findings if _is_left(search, n, f)]
        others = [job for job in jobs if job.output != output]
        if left and (reports := _wired(search, [jobs[n] for n in group], others)):
            pinned.update(zip(group, reports, strict=True))
            search.made += _described([finding for _, finding in left], output)
            continue
        for number, finding in left:
            if _is_left(search, number, finding):
                search.take(number, finding, partial(FixFinder.bounds, failure=finding))
    return pinned


def _is_left(search: FixSearch, number: int, finding: Finding) -> bool:
    return bool(finding.moves and causes([finding]) & causes(search.jobs[number].problems))


def _described(failures: Sequence[Finding], output: Path) -> Iterator[tuple[Finding, Fix]]:
    """Each pin once, after the failure that is most about it."""
    for move in dict.fromkeys(move for failure in failures for move in failure.moves):
        cause = max(failures, key=lambda f: (move.name in (f.package, f.partner), move in f.moves))
        yield cause, replace(move, path=shown(output)).as_fix()


def _wired(search: FixSearch, jobs: Sequence[Job], others: Sequence[Job]) -> list[TargetReport]:
    """Empty unless a constraint file can reach each step of these jobs, and none of the others."""
    draft, output = search.draft, jobs[0].output
    with draft.reading():
        wires = [ConstrainedBuild(job.build, output, base_env(job)) for job in jobs]
        changes = wire(wires, [ConstrainedBuild(job.build, job.output) for job in others])
        # A uv project would hold a second copy of the pins, where one bound will do.
        if changes.left or any(uv.project_of(s) for job in jobs for s in job.build.steps):
            return []
        reports = [report for report, _ in pin_together(jobs, search.repository)]
        old = read_file(output) if output.is_file() else None
    new = with_pins(old and old.text, reports[0].constraints)
    try:
        for edit in (Edit(output, old, new), *changes.edits()):
            draft = draft.with_edit(edit)
    except NotEditableError:
        return []
    search.draft = draft
    return reports

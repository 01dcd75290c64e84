"""For a requirement that is free to move: what `init` and `pin` do, as part of a draft."""

from collections.abc import Sequence
from functools import partial

from pinguard.api.fix.search import FixSearch
from pinguard.api.fix.ways import Ways
from pinguard.api.init import base_env, with_wirable_outputs
from pinguard.api.jobs import Job
from pinguard.api.pin import pin_job
from pinguard.model.finding import Finding
from pinguard.model.remedy import Fix
from pinguard.model.report import Report
from pinguard.model.source import Source
from pinguard.project.text import read_file, shown
from pinguard.solve.own_lines import causes
from pinguard.wiring import uv
from pinguard.wiring.edits import Edit
from pinguard.wiring.steps import ConstrainedBuild, wire


def add_pins(search: FixSearch, report: Report) -> None:
    """`report` is `check`'s, whose findings have the pins that fix them."""
    jobs = with_wirable_outputs([each.job for each in search.jobs])
    for output in dict.fromkeys(job.output for job in jobs):
        group = [number for number, job in enumerate(jobs) if job.output == output]
        left = [
            (number, finding)
            for number in group
            for finding in report.targets[number].findings
            if finding.moves and causes([finding]) & causes(search.jobs[number].problems)
        ]
        sharing = [jobs[number] for number in group]
        if not left or _wired(search, sharing, jobs, [finding for _, finding in left]):
            continue
        for number, finding in left:
            if causes([finding]) & causes(search.jobs[number].problems):
                search.take(number, finding, partial(Ways.bounds, failure=finding))


def _wired(
    search: FixSearch, jobs: Sequence[Job], every: Sequence[Job], failures: Sequence[Finding]
) -> bool:
    """False if a constraint file cannot reach each step of these jobs, and only of these."""
    draft, output = search.draft, jobs[0].output
    with draft.reading():
        others = [ConstrainedBuild(job.build, job.output) for job in every if job not in jobs]
        changes = wire([ConstrainedBuild(j.build, output, base_env(j)) for j in jobs], others)
        if changes.left or any(uv.project_of(s) for job in jobs for s in job.build.steps):
            return False
        if len(jobs) > 1:
            return False
        file = pin_job(jobs[0], search.repository)[0].file
        assert file
        edit = Edit(output, read_file(output) if file.before is not None else None, file.after)
    for each in (edit, *changes.edits()):
        draft = draft.with_edit(each)
    search.draft = draft
    for failure in failures:
        pins = ", ".join(f"{m.name}{m.specifier}, which gives {m.version}" for m in failure.moves)
        search.made.append((failure, Fix(f"pin {pins}", Source(shown(output)), automatic=True)))
    return True

"""Check what an installer would install."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from pinguard.api.jobs import Job, JobList, find_jobs
from pinguard.api.options import Options
from pinguard.api.results import target_report
from pinguard.api.run import JobResult, first_solution, open_repository, run_jobs, solver_for
from pinguard.api.solved import SolvedJob, is_left_to_pin
from pinguard.api.unseen import with_guesses, with_unseen_images
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Finding
from pinguard.model.progress import silent
from pinguard.model.report import Report, TargetReport
from pinguard.model.source import Source
from pinguard.model.text import listed, suggest
from pinguard.project.reading import unique
from pinguard.project.text import read_text, shown
from pinguard.solve.constraint_file import read_pins
from pinguard.solve.pin_search import find_pins
from pinguard.solve.pins import moves_between
from pinguard.solve.solver import Solution, Solver
from pinguard.wheels.repository import Repository


def check(inputs: Sequence[str] | str = (), options: Options | None = None) -> Report:
    """`inputs` are requirements, wheels, Dockerfiles, locks or folders. With none, see
    `check_installed`. A failure is a finding; `PinguardError` means that it could not run.
    """
    options = options or Options()
    inputs = [inputs] if isinstance(inputs, str) else inputs
    if not (inputs or options.requirement_files or options.targets):
        from pinguard.api.installed import check_installed

        return check_installed(options)
    with open_repository(options) as repository:
        return _with_fixes(inputs, options, repository)


def _with_fixes(inputs: Sequence[str], options: Options, repository: Repository) -> Report:
    report, solved = check_jobs(inputs, options, repository)
    if all(is_left_to_pin(f, t) for t in report.targets for f in t.findings if f.needs_fix):
        return report
    from pinguard.api.fix.draft import Draft  # Most runs have nothing to fix.
    from pinguard.api.fix.search import FixSearch

    return FixSearch(inputs, options, repository, Draft.of(inputs, options), solved).run(report)


def with_fixes_of_check(
    report: Report, inputs: Sequence[str], options: Options, repository: Repository
) -> Report:
    """For `pin`: what no pin fixes gets the fix that `check` would name."""
    if not report.failed:
        return report
    named = {}
    with suppress(PinguardError):
        checked = _with_fixes(inputs, replace(options, progress=silent), repository).targets
        named = {(t.label, f.package, f.message): f.fixes for t in checked for f in t.findings}

    def completed(target: TargetReport) -> TargetReport:
        found = ((f, named.get((target.label, f.package, f.message), ())) for f in target.findings)
        return replace(target, findings=tuple(replace(f, fixes=fixes) for f, fixes in found))

    return replace(report, targets=tuple(map(completed, report.targets)))


def check_jobs(
    inputs: Sequence[str], options: Options, repository: Repository
) -> tuple[Report, list[SolvedJob]]:
    """The report with no fixes but pins, and the job of each of its targets."""
    solved: list[SolvedJob] = []

    def work(job: Job, repository: Repository) -> JobResult:
        tried = [SolvedJob(job, None)]
        result = with_guesses(partial(_check, tried.append), job, repository)
        solved.append(tried[-1])
        return result

    job_list = find_jobs(inputs, options, repository.client, assume=True, clones=repository.clones)
    report = with_unseen_images(run_jobs(job_list, options, repository, work), job_list)
    folders = [Path(each) for each in inputs if os.path.isdir(each) and not options.targets]
    if folders and report.targets:
        report = _with_passed_over(report, job_list, folders)
    return report, solved


def _with_passed_over(report: Report, job_list: JobList, folders: Sequence[Path]) -> Report:
    from pinguard.inputs.passed_over import passed_over  # Only a folder needs it.

    builds = [job.build for job in job_list.jobs]
    skipped = [each.label for each in job_list.skipped]
    jobs = sorted(job_list.jobs, key=lambda job: not (job.target.cuda or job.target.rocm))
    images = (job.options.image or job.build.image for job in jobs)
    image = next(filter(None, images), None)
    notes = (note for folder in folders for note in passed_over(folder, builds, skipped, image))
    *others, last = report.targets
    return replace(report, targets=(*others, replace(last, notes=(*last.notes, *notes))))


def _check(keep: Callable[[SolvedJob], None], job: Job, repository: Repository) -> JobResult:
    solver = solver_for(job, job.build.steps, repository)
    solution = first_solution(job, solver)
    try:
        report = _with_fix(solver, solution, job)
    except PinguardError as error:
        # The verdict is still valid without the fix.
        report = target_report(solution.result)
        report = replace(report, notes=(*report.notes, f"no fix was worked out: {error.message}"))
    keep(SolvedJob(job, solution if any(each.needs_fix for each in report.findings) else None))
    unwired = wiring_warnings(job)
    warnings = (*unwired, *unknown_extras(solution))
    return replace(report, warnings=warnings, unwired=bool(unwired)), solution.result.ignored


def _with_fix(solver: Solver, solution: Solution, job: Job) -> TargetReport:
    pinned = find_pins(solver, solution, allow_major=job.options.allow_major)
    moves = moves_between(solution.installation.versions, pinned.solution.installation.versions)
    report = target_report(solution.result, pinned.unfixed)

    def with_pins(finding: Finding) -> Finding:
        pins = [replace(each, path=shown(job.output)) for each in pinned.moves_for(finding)]
        return finding.with_remedies(*pins, *finding.remedies) if pins else finding

    findings = tuple(map(with_pins, report.findings))
    return replace(report, findings=findings, constraints=pinned.pins, moves=moves)


def unknown_extras(solution: Solution) -> Iterator[str]:
    """Installers only warn, and leave out all that the extra was meant to bring."""
    for line in solution.installation.lines:
        wanted = line.requirement
        found = solution.result.distributions.get(canonicalize_name(wanted.name))
        if not (wanted.extras and found) or found.unread:
            continue
        if not wanted.specifier.contains(found.version, prereleases=True):
            continue  # A later step replaced the release that this line brought.
        offered = found.metadata.extras
        for extra in sorted(set(map(canonicalize_name, wanted.extras)) - offered):
            hint = suggest(extra, offered) or f"it has {listed(sorted(offered)) or 'none'}"
            where = f"{line.source}: " if line.source else ""
            yield f"{where}{found.name} {found.version} has no extra `{extra}`; {hint}"


def wiring_warnings(job: Job, *, has_pins: bool | None = None) -> tuple[str, ...]:
    """Warn of each install step in a Dockerfile that does not read the pins."""
    if job.build.dockerfile is None:
        return ()
    path = shown(job.output)
    if has_pins is None:
        has_pins = job.output.is_file() and bool(read_pins(read_text(job.output), Source(path)))
    if not has_pins:
        return ()
    from pinguard.wiring.steps import unwired

    places = ", ".join(unique(str(step.source) for step in unwired(job.build, job.output)))
    return (f"{path} is not wired in at {places}; see `pinguard init`",) if places else ()

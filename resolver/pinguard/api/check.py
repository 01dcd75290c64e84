"""Check what an installer would install."""

from collections.abc import Sequence
from dataclasses import replace

from pinguard.api.jobs import Job, plan
from pinguard.api.options import Options
from pinguard.api.results import target_report
from pinguard.api.run import JobResult, open_repository, require_checked, run_jobs, solver_for
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Finding, Verdict
from pinguard.model.remedy import MoveRelease
from pinguard.model.report import Move, Pin, Report, TargetReport
from pinguard.model.source import Source
from pinguard.project.reading import unique
from pinguard.project.text import read_text, shown
from pinguard.solve.constraint_file import read_pins
from pinguard.solve.pin_search import PinSearch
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
        return run_jobs(plan(inputs, options, repository.client), options, repository, _check)


def _check(job: Job, repository: Repository) -> JobResult:
    solver = solver_for(job, job.build.steps, repository)
    solution = solver.solve()
    require_checked(job, solution.result)
    try:
        report = _with_fix(solver, solution, job.options)
    except PinguardError as error:
        # The verdict is still valid without the fix.
        report = target_report(solution.result)
        report = replace(report, notes=(*report.notes, f"no fix was worked out: {error.message}"))
    warnings = wiring_warnings(job)
    return replace(report, warnings=warnings, unwired=bool(warnings)), solution.result.ignored


def _with_fix(solver: Solver, solution: Solution, options: Options) -> TargetReport:
    search = PinSearch(solver, solution, allow_major=options.allow_major)
    pinned = search.run()
    moves = moves_between(solution.installation.versions, pinned.solution.installation.versions)
    report = target_report(solution.result, search.remedies)
    findings = tuple(_with_moves(finding, pinned.pins, moves) for finding in report.findings)
    return replace(report, findings=findings, constraints=pinned.pins, moves=moves)


def _with_moves(finding: Finding, pins: Sequence[Pin], moves: Sequence[Move]) -> Finding:
    if finding.severity is not Verdict.FAIL:
        return finding
    remedies = [
        MoveRelease(move.name, specifier, move.after)
        for move in moves
        if move.after and move.name in (finding.package, finding.partner)
        if (specifier := ",".join(pin.specifier for pin in pins if pin.name == move.name))
    ]
    return finding.with_remedies(*remedies, *finding.remedies)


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

"""What `check` and `pin` share: one repository, and one report from all jobs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from pinguard.api.jobs import Job, JobList, Skipped, report_of
from pinguard.api.options import Options
from pinguard.api.results import checker_for, target_report, unused_ignores
from pinguard.api.settings import with_index_options
from pinguard.model.build import Build, Installer, RequirementLine, Step
from pinguard.model.config import Ignore
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.finding import Finding, Verdict, not_checked
from pinguard.model.progress import ShowsFailures
from pinguard.model.report import Report, TargetReport
from pinguard.model.target import Target
from pinguard.net.errors import UNREACHABLE_HINT
from pinguard.project.own_code import read_own_code
from pinguard.project.text import read_text
from pinguard.project.view import numbered_lines
from pinguard.solve.solver import Solution, Solver
from pinguard.verdict.checker import CheckResult
from pinguard.wheels.repository import Repository

JobResult = tuple[TargetReport, frozenset[Ignore]]
"""The report, and the ignores that matched a finding."""
Work = Callable[[Job, Repository], JobResult]
_PIP_CONSTRAINT = "PIP_CONSTRAINT"


class NothingReachedError(UnreachableError):
    """No package could be judged. `report` says what is known all the same."""

    def __init__(self, cause: UnreachableError, report: Report) -> None:
        super().__init__(cause.message, hint=cause.hint or UNREACHABLE_HINT)
        self.report = report


def open_repository(options: Options, *, go_on: bool = True) -> Repository:
    """Without `go_on`, a place that does not answer ends the run."""
    return Repository(
        offline=options.offline,
        offline_ok=options.offline_ok,
        go_on=go_on and not options.offline,
        max_age=options.max_age,
        progress=options.progress,
    )


def solver_for(job: Job, steps: Sequence[Step], repository: Repository) -> Solver:
    build = _with_image_constraints(replace(job.build, steps=tuple(steps)), job.target)
    checker = checker_for(job.target, job.options, job.config, repository)
    return Solver(
        repository,
        replace(checker, own_code=read_own_code(job.code_folder) if job.code_folder else {}),
        [with_index_options(step, job.options) for step in build.steps],
        job.build.gaps,
        offline_ok=repository.goes_on,
    )


def _with_image_constraints(build: Build, target: Target) -> Build:
    """An image may constrain pip, as NGC's do. Only an exact target has the files to read."""
    paths = target.env.get(_PIP_CONSTRAINT, "").split()
    # A Dockerfile that names such a file nearly always does so to edit or empty it.
    recipe = read_text(build.dockerfile) if paths and build.dockerfile else ""
    limits = tuple(c for path in paths if path not in recipe for c in _limits(target, path))
    if not limits:
        return build
    steps = (
        replace(step, constraints=(*step.constraints, *limits)) if _inherits(step) else step
        for step in build.steps
    )
    return replace(build, steps=tuple(steps))


def _limits(target: Target, path: str) -> tuple[RequirementLine, ...]:
    text = target.files.text(path)
    if not isinstance(text, str):
        return ()
    from pinguard.project.requirements import read_requirements  # Few images have such a file.

    lines = numbered_lines(text, path)
    reading = read_requirements(lines, constraints=True, env=target.env, locate=lambda _: None)
    # A file that a URL names lies in the image, where the package is installed already.
    return tuple(each for each in reading.step.constraints if not each.requirement.url)


def _inherits(step: Step) -> bool:
    value = step.run.constraint_variable if step.run else None
    return step.installer is Installer.PIP and (value is None or f"${{{_PIP_CONSTRAINT}}}" in value)


def first_solution(job: Job, solver: Solver) -> Solution:
    """What an installer gets with no new pin."""
    solution = solver.solve()
    require_checked(job, solution.result)
    if solution.result.failures and isinstance(job.options.progress, ShowsFailures):
        job.options.progress.failed(replace(target_report(solution.result), label=job.label))
    return solution


def require_checked(job: Job, result: CheckResult) -> None:
    """Never report `ok` when no package was read."""
    read = (not result.distributions[package.name].unread for package in result.packages)
    if any(read) or result.failures or job.options.offline_ok:
        return
    environment = result.environment
    files = (each.artifact for each in environment.checked)
    if any(s.unreachable for s in environment.unchecked_steps) or any(
        f and f.is_wheel for f in files
    ):
        return  # `run_jobs` reports what did not answer.
    where = f" in {job.label}" if job.label else ""
    reasons = [f"{f.package}: {f.message}" if f.version else f.message for f in result.findings]
    raise PinguardError(
        f"nothing{where} could be checked: " + ("; ".join(reasons[:3]) or "it installs no package"),
        hint="`pinguard check` with no input judges what is really installed",
    )


def run_jobs(job_list: JobList, options: Options, repository: Repository, work: Work) -> Report:
    """A job that cannot be run is reported beside the others. It raises if none can."""
    reports, skipped = [], list(job_list.skipped)
    used: set[Ignore] = set()
    for job in job_list.jobs:
        try:
            report, ignored = work(job, repository)
        except PinguardError as error:
            skipped.append(Skipped(job.label or job.target.name, error, not job.discovered))
        else:
            reports.append(replace(report, label=job.label, build=job.build))
            used |= ignored
    if not reports and (errors := [each.error for each in skipped if each.required]):
        raise errors[0]
    if not reports and not options.offline_ok:
        raise skipped[0].error if skipped else PinguardError("there is nothing to check")
    whole = not (skipped or options.targets)
    warnings = [*repository.warnings, *(unused_ignores(job_list.config, used) if whole else ())]
    if reports:
        last = reports[-1]
        notes = (*last.notes, *repository.notes)
        reports[-1] = replace(last, warnings=(*last.warnings, *warnings), notes=notes)
    whole_report = report_of(reports, repository.bytes_downloaded, skipped)
    if not options.offline_ok:
        _require_reached(whole_report, repository.outages)
    return replace(whole_report, errors=(*whole_report.errors, *outage_errors(repository, options)))


def outage_errors(repository: Repository, options: Options) -> tuple[Finding, ...]:
    """The first place that did not answer, unless the user accepts that."""
    first = [] if options.offline_ok else repository.outages[:1]
    return tuple(not_checked(each.message, hint=each.hint or UNREACHABLE_HINT) for each in first)


def _require_reached(report: Report, outages: Sequence[UnreachableError]) -> None:
    """conda's packages are never judged, so a silent channel alone leaves the result partial."""
    environments = (each.build.conda for each in report.targets if each.build)
    first = next(chain(outages, (e.outage for e in environments if e and e.outage)), None)
    packages = (package for each in report.targets for package in each.packages)
    if first and all(each.verdict is Verdict.UNCHECKED for each in packages):
        raise NothingReachedError(first, report)

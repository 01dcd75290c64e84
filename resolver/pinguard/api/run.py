"""What `check` and `pin` share: one repository, and one report from all of a plan's jobs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pinguard.api.image_constraints import with_image_constraints
from pinguard.api.jobs import Job, Plan, Skipped, report_of
from pinguard.api.options import Options
from pinguard.api.results import checker_for, unused_ignores
from pinguard.api.settings import with_index_options
from pinguard.model.build import Step
from pinguard.model.config import Config, Ignore
from pinguard.model.errors import PinguardError
from pinguard.model.report import Report, TargetReport
from pinguard.solve.solver import Solver
from pinguard.verdict.checker import CheckResult
from pinguard.wheels.repository import Repository

Work = Callable[[Job], tuple[TargetReport, frozenset[Ignore]]]


def open_repository(options: Options) -> Repository:
    return Repository(
        offline=options.offline,
        offline_ok=options.offline_ok,
        max_age=options.max_age,
        progress=options.progress,
    )


def solver_for(job: Job, steps: Sequence[Step], config: Config, repository: Repository) -> Solver:
    build = with_image_constraints(replace(job.build, steps=tuple(steps)), job.target)
    return Solver(
        repository,
        checker_for(job.target, job.options, config, repository.answers),
        [with_index_options(step, job.options) for step in build.steps],
        job.build.gaps,
        offline_ok=job.options.offline_ok,
    )


def require_checked(job: Job, result: CheckResult) -> None:
    """Never report `ok` when no package was read."""
    read = (not result.distributions[package.name].unread for package in result.packages)
    if any(read) or result.failures or job.options.offline_ok:
        return
    where = f" in {job.label}" if job.label else ""
    reasons = [f"{f.package}: {f.message}" if f.version else f.message for f in result.findings]
    raise PinguardError(
        f"nothing{where} could be checked: " + ("; ".join(reasons[:3]) or "it installs no package"),
        hint="`pinguard check` with no input judges what is really installed",
    )


def run_jobs(plan: Plan, options: Options, repository: Repository, work: Work) -> Report:
    """A job that cannot be run is reported beside the others. It raises if none can."""
    reports, skipped, errors = [], list(plan.skipped), list(plan.errors)
    used: set[Ignore] = set()
    for job in plan.jobs:
        try:
            report, ignored = work(job)
        except PinguardError as error:
            skipped.append(Skipped(job.label or job.target.name, error))
            errors += [] if job.discovered else skipped[-1:]
        else:
            reports.append(replace(report, label=job.label, build=job.build))
            used |= ignored
    if not reports and (errors or not options.offline_ok):
        raise (
            (errors or skipped)[0].error if skipped else PinguardError("there is nothing to check")
        )
    whole = not (skipped or options.targets)
    warnings = [*repository.warnings, *(unused_ignores(plan.config, used) if whole else ())]
    if reports:
        last = reports[-1]
        notes = (*last.notes, *repository.notes)
        reports[-1] = replace(last, warnings=(*last.warnings, *warnings), notes=notes)
    return report_of(reports, repository.bytes_downloaded, skipped, errors)

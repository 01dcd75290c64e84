"""Work out, and write, the constraints under which everything loads."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from pinguard.api.check import unknown_extras, wiring_warnings, with_fixes_of_check
from pinguard.api.jobs import Job, JobList, Skipped, find_jobs
from pinguard.api.options import Options
from pinguard.api.results import target_report
from pinguard.api.run import JobResult, Work, first_solution, open_repository, run_jobs, solver_for
from pinguard.atomic import FileChange, content_of, write_together
from pinguard.model.build import Build, Installer, RequirementLine, Step
from pinguard.model.errors import PinguardError
from pinguard.model.report import ConstraintFile, Pin, Report, TargetReport
from pinguard.net.client import Client
from pinguard.project.pyproject.installing import read_pyproject
from pinguard.project.reading import ALL, is_locked
from pinguard.project.requirements import read_requirements
from pinguard.project.text import TextFile, read_file, shown, source_of
from pinguard.solve.constraint_file import read_pins, with_pins
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.pinning import Pinning, repin
from pinguard.solve.pins import excludes, moves_between, under
from pinguard.solve.restrictions import Release
from pinguard.solve.shared_pins import PinnedTarget, shared
from pinguard.solve.solver import Solution, Solver
from pinguard.verdict.dependencies import exact_version, is_exact
from pinguard.wheels.repository import Repository
from pinguard.wiring import uv as wiring_uv
from pinguard.wiring.steps import unwired


def pin(
    inputs: Sequence[str] | str = (),
    options: Options | None = None,
    *,
    output: Path | str | None = None,
    write: bool = True,
) -> Report:
    """Each target's `file` holds the old and the new text. With no input, pin this project."""
    options = options or Options()
    inputs = [inputs] if isinstance(inputs, str) else inputs
    with open_repository(options) as repository:
        job_list = jobs_to_pin(inputs, options, repository.client, output)
        report = run_jobs(job_list, options, repository, pinner(job_list.jobs))
        report = with_fixes_of_check(report, inputs, options, repository)
    # Nothing is written until every target has its answer.
    if write:
        files = {p: new for target in report.targets for p, new in changed_files(target).items()}
        write_together([FileChange(p, content_of(p), new, public=True) for p, new in files.items()])
    return report


def changed_files(report: TargetReport) -> dict[Path, bytes]:
    """What `pin` writes for one target: its constraint file, and a wired pyproject.toml."""
    files = {}
    if report.file and report.file.changed:
        # Read anew, so that a line which the user added during the run is kept.
        now = _existing(report.file.path) or TextFile("")
        files[report.file.path] = now.encode(with_pins(now.text, report.constraints))
    if project := report.build and wiring_uv.pinned_project(report.build):
        content = wiring_uv.with_pins(project, report.constraints)
        if content != project.read_bytes():
            files[project] = content
    return files


def jobs_to_pin(
    inputs: Sequence[str], options: Options, client: Client, output: Path | str | None
) -> JobList:
    """A file holds the pins of all targets that share it, so it is written for all or for none."""
    job_list = find_jobs(inputs, options, client)
    if options.targets and not output:
        names = (*options.targets, *(name for job in job_list.jobs for name in _sharing(job)))
        if set(names) - set(options.targets):
            job_list = find_jobs(inputs, replace(options, targets=names), client)
    if output and job_list.errors:
        count, error = len(job_list.jobs) + len(job_list.errors), job_list.errors[0]
        problem = f"{count} targets would share {output}, and one was not checked: {error.message}"
        raise PinguardError(problem, hint=error.hint, source=error.source)
    names = tuple(job.target_name or "" for job in job_list.jobs)
    jobs, skipped = [], list(job_list.skipped)
    for job in job_list.jobs:
        if missing := [name for name in _sharing(job) if name not in names and not output]:
            problem = f"it shares {shown(job.output)} with {missing[0]}, which was not checked"
            skipped.append(Skipped(job.label or "", PinguardError(problem), required=True))
        else:
            jobs.append(replace(job, output=Path(output or job.output)))
    return replace(job_list, jobs=tuple(jobs), skipped=tuple(skipped))


def _sharing(job: Job) -> list[str]:
    """The configured targets that have its `output`, or else the Dockerfile that reads its file."""
    own = next((each for each in job.config.targets if each.name == job.target_name), None)
    is_wired = job.build.dockerfile and not unwired(job.build, job.output)
    return [
        each.name
        for each in (job.config.targets if own else ())
        if own and each.output == own.output
        if own.output or (is_wired and (each.inputs, each.stage) == (own.inputs, own.stage))
    ]


def pinner(jobs: Sequence[Job]) -> Work:
    """The work for `run_jobs`. It writes nothing."""
    results: dict[int, JobResult] = {}

    def work(job: Job, repository: Repository) -> JobResult:
        if id(job) not in results:
            group = [each for each in jobs if each.output.resolve() == job.output.resolve()]
            results.update(zip(map(id, group), pin_together(group, repository), strict=True))
        return results[id(job)]

    return work


def _existing(path: Path) -> TextFile | None:
    if path.is_dir():
        raise PinguardError(f"{shown(path)} is a folder", hint="name a file with -o")
    return read_file(path) if path.is_file() else None


def pin_together(jobs: Sequence[Job], repository: Repository) -> list[JobResult]:
    """They share one file."""
    output = jobs[0].output
    existing = _existing(output)
    before = existing.text if existing else None
    old = read_pins(before or "", source_of(output))
    starts, targets = [], []
    for job in jobs:
        solver, allow_major = (
            solver_for(job, _unpinned(job, old), repository),
            job.options.allow_major,
        )
        starts.append(first_solution(job, solver))
        alone = repin(solver, starts[-1], old, allow_major=allow_major)
        targets.append(PinnedTarget(job.label or job.target.name, solver, alone, allow_major))
    pinnings = shared(targets, old, shown(output)) if len(jobs) > 1 else [targets[0].alone]
    return [
        _result(job, target.solver, start, pinning, before, old)
        for job, target, start, pinning in zip(jobs, targets, starts, pinnings, strict=True)
    ]


def _result(
    job: Job, solver: Solver, start: Solution, pinning: Pinning, before: str | None, old: list[Pin]
) -> JobResult:
    final = pinning.solution
    was = start.installation
    with suppress(UnresolvableError):
        was = solver.dry_run.install(under(old))
    added = tuple(each for each in pinning.pins if each not in old)
    after = with_pins(before, pinning.pins)
    wiring = wiring_warnings(job, has_pins=bool(pinning.pins))
    report = replace(
        target_report(final.result, pinning.remedies),
        avoided=pinning.avoided,
        constraints=pinning.pins,
        moves=moves_between(was.versions, final.installation.versions),
        file=ConstraintFile(job.output, before, after, added, pinning.lifted),
        warnings=(*wiring, *unknown_extras(final), *stale_locks(job.build, pinning.pins)),
    )
    return report, start.result.ignored | final.result.ignored


def _unpinned(job: Job, old: Sequence[Pin]) -> list[Step]:
    """The steps under the user's own lines of the constraint file, and without pinguard's."""
    project = wiring_uv.pinned_project(job.build)
    pins = {Requirement(str(each)) for each in old}

    def is_ours(line: RequirementLine) -> bool:
        place = Path(line.source.path).resolve() if line.fallback and line.source else None
        if place == job.output.resolve():
            return line.requirement in pins
        return project is not None and place == project.resolve()

    in_file: tuple[RequirementLine, ...] = ()
    if job.output.is_file():
        in_file = read_requirements(job.output, constraints=True, env=os.environ).step.constraints
    return [
        replace(step, constraints=tuple(c for c in (*step.constraints, *in_file) if not is_ours(c)))
        for step in (_unlocked(step, project) for step in job.build.steps)
    ]


def _unlocked(step: Step, project: Path | None) -> Step:
    """`uv lock` moves what the pins exclude and keeps the rest, so a locked version is a cap."""
    if project is None or not is_locked(step) or wiring_uv.project_of(step) != project:
        return step
    declared = read_pyproject(project, extras=[ALL], groups=[ALL], installer=Installer.UV_SYNC).step
    # The lock knows which extras and groups the step installs, and from which index.
    locked = list(filter(None, map(_release, step.demands)))
    asked = tuple(
        replace(line, indexes=None)
        for line in declared.demands
        if line.requirement.url or any(each.meets(line.requirement) for each in locked)
    )
    if not asked:
        return step
    ceilings = tuple(map(ceiling, step.demands))
    return replace(
        step,
        demands=asked,
        constraints=(*step.constraints, *declared.constraints, *ceilings),
        overrides=declared.overrides,
        projects=(*step.projects, *declared.projects),
        no_deps=False,
    )


def stale_locks(build: Build, pins: Sequence[Pin]) -> Iterator[str]:
    for line in (d for step in build.steps if wiring_uv.project_of(step) for d in step.demands):
        release = _release(line)
        if release and any(excludes(pin, release) for pin in pins):
            yield f"{line.source} still holds {release}; run `uv lock`"


def _release(line: RequirementLine) -> Release | None:
    requirement = line.requirement
    if not (line.locked and is_exact(requirement.specifier)):
        return None
    return Release(line.name, exact_version(requirement.specifier))


def ceiling(line: RequirementLine) -> RequirementLine:
    """`<=` for a lock's `==`."""
    requirement = line.requirement
    if not is_exact(requirement.specifier):
        return line
    limit = Requirement(f"{requirement.name}<={exact_version(requirement.specifier).public}")
    limit.marker = requirement.marker
    return RequirementLine(limit, line.source, indexes=line.indexes)

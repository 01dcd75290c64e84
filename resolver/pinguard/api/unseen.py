"""Check a build although its image, or that image's Python, is not known."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from pinguard.api.jobs import Job, JobList
from pinguard.api.results import checker_for, target_report
from pinguard.api.run import JobResult, Work
from pinguard.data import table
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.finding import not_checked
from pinguard.model.report import Report
from pinguard.solve.explain import UnresolvableError
from pinguard.wheels.repository import Repository


def with_guesses(work: Work, job: Job, repository: Repository) -> JobResult:
    errors: list[PinguardError] = []
    for guess in _guesses(job):
        try:
            return work(guess, repository)
        except PinguardError as error:
            errors.append(error)
            if not isinstance(error, UnresolvableError):
                break
    first = errors[0]
    if job.target.unseen is None:
        raise first
    # The real image may have what the index lacks, so this is no error of the build's.
    options = replace(job.options, imports=())
    report = target_report(checker_for(job.target, options, job.config).check((), ()))
    finding = not_checked(first.message, hint=first.hint, source=first.source)
    return replace(report, findings=(*report.findings, finding)), frozenset()


def _guesses(job: Job) -> Iterator[Job]:
    yield job
    if job.target.python.guessed:
        from pinguard.targets.described.pythons import assume_python

        for minor in table("image-packages")["guesses"]:
            if minor != job.target.python.minor:
                yield replace(job, target=assume_python(job.target, Version(minor)))


def with_unseen_images(report: Report, job_list: JobList) -> Report:
    """Add an error for each unknown image, except of a discovered build beside a known one."""
    saw_one = any(each.target.unseen is None for each in report.targets)
    errors = (
        not_checked(why.message, hint=why.hint, source=why.source)
        for job in job_list.jobs
        if (why := job.target.unseen) and not (job.discovered and saw_one)
        if not (job.options.offline_ok and (job.discovered or isinstance(why, UnreachableError)))
    )
    return replace(report, errors=(*report.errors, *dict.fromkeys(errors)))

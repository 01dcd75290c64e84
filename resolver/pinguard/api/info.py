"""What a target offers, and where each fact came from."""

import os
from dataclasses import replace

from pinguard.api.options import Options
from pinguard.api.results import checker_for, target_report
from pinguard.api.settings import find_config, over
from pinguard.api.target import find_target
from pinguard.model.config import Config, NamedTarget
from pinguard.model.errors import PinguardError
from pinguard.model.report import Report, TargetReport
from pinguard.model.target import Target
from pinguard.targets.hardware.facts import hardware_facts


def info(dockerfile: str | None = None, options: Options | None = None) -> Report:
    """Of the Dockerfile's final image, the target that `options` names, or else this system."""
    options = options or Options()
    if dockerfile is None and not options.targets:
        options = over(options, NamedTarget("default"))
        config = find_config((), options)
        return Report((_report(find_target(options, config), options, config),))
    if dockerfile is not None and not os.path.exists(dockerfile):
        raise PinguardError(f"there is no {dockerfile}", hint="name an image with --image")
    from pinguard.api.jobs import find_jobs, report_of
    from pinguard.net.client import Client

    with Client(offline=options.offline) as client:
        job_list = find_jobs([dockerfile] if dockerfile else [], options, client)
    if not job_list.jobs:
        raise job_list.skipped[0].error
    reports = [
        replace(_report(j.target, j.options, job_list.config), label=j.label, build=j.build)
        for j in job_list.jobs
    ]
    return report_of(reports, client.bytes_downloaded, [s for s in job_list.skipped if s.required])


def _report(target: Target, options: Options, config: Config) -> TargetReport:
    target = replace(target, provenance=(*target.provenance, *hardware_facts(target)))
    # With no packages, all that can be found is a `--require` that the target does not meet.
    return target_report(checker_for(target, replace(options, imports=()), config).check((), ()))

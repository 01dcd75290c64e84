"""Set a project up: its configuration, its constraint files, and the lines that use them."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pinguard.api.jobs import Job, JobList, find_jobs
from pinguard.api.options import Options
from pinguard.atomic import write_together
from pinguard.model.config import NamedTarget
from pinguard.model.errors import PinguardError
from pinguard.model.flags import CONFIGURABLE
from pinguard.project.config.writing import config_text, is_secret
from pinguard.project.names import CONFIG_NAME
from pinguard.project.text import shown
from pinguard.solve.constraint_file import with_pins
from pinguard.targets.catalogue import facts_for
from pinguard.wiring.edits import Edit
from pinguard.wiring.steps import ConstrainedBuild, wire

_STORED = ("requirement_files", *CONFIGURABLE)


@dataclass(frozen=True)
class Setup:
    edits: tuple[Edit, ...]
    """A file comes before those that refer to it, so the build works after each one."""
    unwired: tuple[str, ...]
    """The install steps that no edit can reach, each with what to do about it."""
    notes: tuple[str, ...]
    next_command: str

    def apply(self) -> None:
        write_together([edit.change for edit in self.edits])


def init(
    inputs: Sequence[str] | str = (), options: Options | None = None, *, write: bool = True
) -> Setup:
    """With no input, set up the project in the working folder."""
    inputs = [inputs] if isinstance(inputs, str) else list(inputs)
    options = options or Options()
    job_list = find_jobs(inputs, options)
    if job_list.errors:  # A file that targets share can be wired only if all of them are known.
        raise job_list.errors[0]
    jobs = with_wirable_outputs(job_list.jobs)
    if not any(step.demands for job in jobs for step in job.build.steps):
        if job_list.skipped and not job_list.jobs:
            raise job_list.skipped[0].error
        hint = "name a Dockerfile, a requirements file or a pyproject.toml"
        raise PinguardError("found no install step that names a package", hint=hint)
    home = Path(inputs[0]) if len(inputs) == 1 and os.path.isdir(inputs[0]) else Path()
    changes = wire([ConstrainedBuild(job.build, job.output, base_env(job)) for job in jobs])
    outputs = dict.fromkeys(job.output for job in jobs if not os.path.exists(job.output))
    edits = [Edit(path, None, with_pins(None, ()), public=True) for path in outputs]
    if job_list.config.path is None:
        settings = _settings(inputs, options, jobs)
        edits.append(Edit(home / CONFIG_NAME, None, config_text(home, settings)))
    config = ["--config", str(options.config)] if options.config else []
    setup = Setup(
        (*edits, *changes.edits()),
        tuple(dict.fromkeys(changes.left)),
        tuple(dict.fromkeys((*changes.notes, *_notes(job_list, options, home)))),
        shlex.join(["pinguard", "pin", shown(home), *config]),
    )
    if write:
        setup.apply()
    return setup


def with_wirable_outputs(jobs: Sequence[Job]) -> list[Job]:
    """Targets that differ only in their machines run one image, which can hold one file."""
    outputs: dict[object, Path] = {}
    found = []
    for job in map(_in_build_context, jobs):
        if job.build.dockerfile:
            first = outputs.setdefault(
                (job.build.dockerfile, job.build.stage, job.target.name), job.output
            )
            is_new = not (job.configured_output or os.path.exists(job.output))
            job = replace(job, output=first) if is_new else job
        found.append(job)
    return found


def _in_build_context(job: Job) -> Job:
    """A new constraint file goes where its Dockerfile can COPY it."""
    context = job.build.context
    if context is None or job.configured_output or os.path.exists(job.output):
        return job
    if job.output.resolve().is_relative_to(context.resolve()):
        return job
    return replace(job, output=context / job.output.parent.name / job.output.name)


def base_env(job: Job) -> Mapping[str, str] | None:
    """None if the base image may set variables that the catalogue does not list."""
    image, options = job.build.image or "", job.options
    replaced = job.build.builder_image or options.image or options.root or options.snapshot
    own_registry = re.match(r"[^/]*[.:][^/]*/", image)
    unknown = replaced or own_registry or facts_for(image, job.config.images)
    return None if unknown else job.target.env


def _settings(inputs: Sequence[str], options: Options, jobs: Sequence[Job]) -> NamedTarget:
    # No `output` for a Dockerfile: each names its own file once it is wired.
    alone = len(jobs) == 1 and jobs[0].build.dockerfile is None
    return NamedTarget(
        "default",
        inputs=tuple(inputs or ([] if options.requirement_files else ["."])),
        output=jobs[0].output if alone else None,
        **{name: getattr(options, name) for name in _STORED},
    )


def _notes(job_list: JobList, options: Options, home: Path) -> Iterator[str]:
    for label, error, _ in job_list.skipped:
        yield f"{label} was left alone: {error.message}"
    for job in job_list.jobs:
        dockerfile, context = job.build.dockerfile, job.build.context
        guessed = dockerfile and not job.options.context and not dockerfile.parent.samefile(home)
        if dockerfile and context and guessed:
            yield f"the build context of {shown(dockerfile)} is taken to be {shown(context)}"
    if path := job_list.config.path:
        stored = (job_list.config.defaults, *job_list.config.targets)
        for name in _STORED:
            given = getattr(options, name)
            if given and not any(getattr(target, name) for target in stored):
                yield f"{shown(path)} is kept as it is, so the options given here are not stored"
        return
    for name, value in options.build_args.items():
        if is_secret(name, value):
            yield f"the build argument {name} may be a secret, and is not stored"

"""From inputs and configuration to the builds that are checked, each on its target."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pinguard.api.builders import with_builders
from pinguard.api.conda import with_conda
from pinguard.api.options import Options
from pinguard.api.settings import chosen_targets, find_config, over
from pinguard.api.target import find_target
from pinguard.inputs.arguments import read_inputs
from pinguard.model.architecture import DOCKER_NAMES
from pinguard.model.build import Build
from pinguard.model.config import Config, NamedTarget
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.finding import Finding, not_checked
from pinguard.model.report import Report, TargetReport
from pinguard.model.target import Target
from pinguard.project.text import read_text, shown
from pinguard.solve.constraint_file import is_pinguards
from pinguard.wheels.clones import Clones

if TYPE_CHECKING:
    from pinguard.net.client import Client


@dataclass(frozen=True)
class Job:
    label: str | None
    target_name: str | None
    """Its name in the configuration."""
    build: Build
    target: Target
    output: Path
    """Its constraint file."""
    config: Config
    options: Options
    """With the configuration merged in."""
    discovered: bool
    """One of several that were found in a folder: if it cannot be checked, that is no error."""
    configured_output: bool
    code_folder: Path | None = None
    """It holds the Python files that run in this build."""


class Skipped(NamedTuple):
    """A build that could not be checked."""

    label: str
    error: PinguardError
    required: bool
    """The user named or configured it, so the run is incomplete without it."""

    @property
    def finding(self) -> Finding:
        label, error, _ = self
        message = f"{label} was not checked: {error.message}"
        return not_checked(message, hint=error.hint, source=error.source)


@dataclass(frozen=True)
class JobList:
    config: Config
    jobs: tuple[Job, ...]
    skipped: tuple[Skipped, ...]

    @property
    def errors(self) -> list[PinguardError]:
        return [each.error for each in self.skipped if each.required]


def find_jobs(
    inputs: Sequence[str],
    options: Options,
    client: "Client | None" = None,
    *,
    assume: bool = False,
    clones: Clones | None = None,
) -> JobList:
    """It raises only if an error leaves no job at all. `assume` is `find_target`'s.

    A run that reads the project several times gives the same `clones` each time.
    """
    clones = clones or Clones(offline=options.offline, max_age=options.max_age)
    config = find_config(inputs, options)
    whole_project = not options.requirement_files and all(_is_home(config, i) for i in inputs)
    named = chosen_targets(config, options.targets) if whole_project or options.targets else []
    found: list[Job | Skipped] = []
    for each in named or [config.defaults]:
        merged = over(options, each)
        given = list(inputs)
        if whole_project and (each.inputs or each.requirement_files):
            given = list(each.inputs)
            merged = replace(merged, requirement_files=each.requirement_files)
        elif whole_project:
            given = given or [str(config.path.parent) if config.path else "."]
        found += _jobs(given, merged, config, each, client, clones, assume)
    jobs = _with_distinct_outputs([each for each in found if isinstance(each, Job)])
    job_list = JobList(config, jobs, tuple(each for each in found if isinstance(each, Skipped)))
    if job_list.errors and not jobs:
        raise job_list.errors[0]
    return job_list


def _is_home(config: Config, folder: str) -> bool:
    homes = (config.path.parent.resolve(), Path.cwd()) if config.path else ()
    return os.path.isdir(folder) and Path(folder).resolve() in homes


def _jobs(
    inputs: Sequence[str],
    options: Options,
    config: Config,
    named: NamedTarget,
    client: "Client | None",
    clones: Clones,
    assume: bool,
) -> Iterator[Job | Skipped]:
    try:
        builds = read_inputs(
            inputs,
            requirement_files=options.requirement_files,
            constraint_files=options.constraint_files,
            extras=options.extras,
            groups=options.groups,
            build_args={**_platform_args(options.arch), **options.build_args},
            stage=options.stage,
            context=options.context,
            clone=clones,
            follow_bases=not (options.image or options.root or options.snapshot or config.images),
        )
    except PinguardError as error:
        yield Skipped(named.name, error, required=True)
        return
    folders = [Path(each) for each in inputs if os.path.isdir(each)]
    discovered = len(builds) > 1 and (bool(folders) or all(build.name for build in builds))
    home = folders[0] if len(inputs) == len(folders) == 1 else Path()
    home = config.path.parent if config.path else home
    name = None if named is config.defaults else named.name
    for build in builds:
        label = _label(build)
        if name:
            label = f"{name} ({label})" if len(builds) > 1 and label else name
        try:
            build = with_builders(build, options, config)
            build = with_conda(build, options, config, client)
            target = find_target(options, config, build, client, assume=assume)
            build = _without_unnamed_base(build)
        except PinguardError as error:
            allowed = discovered or (options.offline_ok and isinstance(error, UnreachableError))
            yield Skipped(label or "the project", error, required=not allowed)
            continue
        stem = _slug(name or _default_name(build, target, home))
        output = named.output or _wired(build) or home / "constraints" / f"{stem}.txt"
        configured = named.output is not None
        # If several builds share a context, it is not known which of its files each one runs.
        is_alone = [each.context for each in builds].count(build.context) == 1
        code = (build.context or next(iter(folders), None)) if is_alone else None
        yield Job(label, name, build, target, output, config, options, discovered, configured, code)


def _platform_args(arch: str | None) -> dict[str, str]:
    """What BuildKit would set for `--platform`."""
    if arch is None:
        return {}
    name = DOCKER_NAMES.get(arch, arch)
    return {"TARGETARCH": name, "TARGETPLATFORM": f"linux/{name}"}


def _without_unnamed_base(build: Build) -> Build:
    """Drop the unchecked step for a FROM with no value: the target names or reports the image."""
    if build.image:
        return build
    others = (s for s in build.gaps if s.source != build.image_source or s.system_libraries)
    return replace(build, gaps=tuple(others)) if build.dockerfile else build


def _label(build: Build) -> str | None:
    if build.dockerfile:
        return build.name or shown(build.dockerfile)
    return build.name or next((step.source.path for step in build.steps if step.source), None)


def _default_name(build: Build, target: Target, home: Path) -> str:
    name = target.name.partition("@")[0]
    if os.path.exists(name):
        name = Path(name).resolve().stem or "root"
    name += "" if target.arch == "x86_64" else f"-{target.arch}"
    if build.dockerfile:
        place = os.path.relpath(build.dockerfile, home)
        if variant := re.sub(r"(?i)dockerfile|containerfile", "", place).strip("./\\-_"):
            return f"{variant}-{name}"
    elif build.conda and build.name:
        return f"{re.sub(r'[.](ya?ml|toml|txt)', '', os.path.basename(build.name))}-{name}"
    return name


def _wired(build: Build) -> Path | None:
    """A file of pinguard's that the build reads stays its file when the base image changes."""
    if build.dockerfile is None:
        return None
    files = (path for step in build.steps for path in step.constraint_files)
    ours = (p for p in files if p.suffix != ".toml" and p.is_file() and is_pinguards(read_text(p)))
    return next(ours, None)


def _with_distinct_outputs(jobs: Sequence[Job]) -> tuple[Job, ...]:
    """One file a target: builds that would share a default name get their label added."""
    shared = Counter(job.output for job in jobs)
    seen: Counter[Path] = Counter()
    result = []
    for job in jobs:
        if shared[job.output] > 1 and not job.configured_output and not _wired(job.build):
            output = job.output.with_stem(_slug(f"{job.output.stem}-{job.label or ''}"))
            seen[output] += 1
            if seen[output] > 1:
                output = output.with_stem(f"{output.stem}-{seen[output]}")
            job = replace(job, output=output)
        result.append(job)
    return tuple(result)


def _slug(text: str) -> str:
    return re.sub(r"[._]*[^a-z0-9._][^a-z0-9]*", "-", text.lower()).strip("-.")[:150] or "target"


def report_of(
    targets: Sequence[TargetReport], downloaded: int, skipped: Sequence[Skipped]
) -> Report:
    errors = tuple(each.finding for each in skipped if each.required)
    return Report(tuple(targets), downloaded, tuple(each.finding for each in skipped), errors)

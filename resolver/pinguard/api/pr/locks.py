"""Let a pin move what pip-compile or uv has locked, and nothing else.

`pin` never fights an `==`. In a compiled file that `==` is a tool's choice, so the job installs
the file's sources instead, with each locked version as a ceiling.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version

from pinguard.api.jobs import Job
from pinguard.api.pr.headers import Compiled, UnusableHeaderError, read_header
from pinguard.api.unlocking import ceiling, exact_version
from pinguard.inputs.arguments import read_inputs
from pinguard.model.build import Build, RequirementLine, Step
from pinguard.model.report import Move, TargetReport
from pinguard.project.names import PROJECT_FILES
from pinguard.project.pyproject.project import Project
from pinguard.project.requirements import read_requirements
from pinguard.project.text import shown
from pinguard.project.view import View
from pinguard.solve.pins import excludes
from pinguard.solve.restrictions import Release

_LOCKED = re.compile(r"==[^=,*]+")


@dataclass(frozen=True)
class Lock:
    compiled: Compiled
    demands: tuple[RequirementLine, ...]

    def moves(self, report: TargetReport) -> tuple[Move, ...]:
        """What has to change in it. Nothing, unless it holds a release that the pins bar."""
        locked = locked_versions(self.demands)
        barred = (
            excludes(pin, Release(pin.name, version))
            for pin in report.constraints
            for version in locked.get(pin.name, ())
        )
        if not any(barred):
            return ()
        return tuple(
            Move(package.name, max(locked[package.name]), package.version)
            for package in report.packages
            if package.version not in locked.get(package.name, {package.version})
        )


@dataclass(frozen=True)
class Loosened:
    job: Job
    locks: tuple[Lock, ...]
    notes: tuple[str, ...]


def loosen(job: Job, root: Path) -> Loosened:
    locks: dict[Path, Lock] = {}
    notes, steps, gaps = [], [], list(job.build.gaps)
    for step in job.build.steps:
        for path, installed in _listings(step).items():
            try:
                compiled = read_header(path, root)
            except UnusableHeaderError as error:
                notes.append(f"{shown(path)} is taken as it is: {error.message}")
                continue
            if compiled is None or not (installed or _is_source(step, compiled)):
                continue
            lock = locks[compiled.path] = Lock(compiled, read_locked(path))
            if installed:
                sources = _sources(compiled)
                step = _from_sources(step, path, sources)
                gaps += (gap for build in sources for gap in build.gaps)
            step = replace(step, constraints=(*step.constraints, *map(ceiling, lock.demands)))
        steps.append(step)
    build = replace(job.build, steps=tuple(steps), gaps=tuple(dict.fromkeys(gaps)))
    return Loosened(replace(job, build=build), tuple(locks.values()), tuple(dict.fromkeys(notes)))


def read_locked(path: Path) -> tuple[RequirementLine, ...]:
    demands = read_requirements(path, env=os.environ).step.demands
    return tuple(each for each in demands if _LOCKED.fullmatch(str(each.requirement.specifier)))


def locked_versions(demands: tuple[RequirementLine, ...]) -> Mapping[NormalizedName, set[Version]]:
    """A file for several platforms can lock a package more than once."""
    versions: dict[NormalizedName, set[Version]] = {}
    for demand in demands:
        name = canonicalize_name(demand.requirement.name)
        versions.setdefault(name, set()).add(exact_version(demand))
    return versions


def _read_by(step: Step) -> list[Path]:
    paths = dict.fromkeys(Path(d.source.path) for d in step.demands if d.source and not d.locked)
    return [path for path in paths if path.is_file()]


def _listings(step: Step) -> dict[Path, bool]:
    """The files that may be compiled, and whether the step installs each or only its source."""
    listings = {}
    for path in _read_by(step):
        if path.name in PROJECT_FILES:
            beside = path.with_name("requirements.txt")
        else:
            listings[path], beside = True, path.with_suffix(".txt")
        if step.run is None and beside.is_file():
            listings.setdefault(beside, False)
    return listings


def _is_source(step: Step, compiled: Compiled) -> bool:
    read = {path.resolve() for path in _read_by(step)}
    return any(path.resolve() in read for path in compiled.files("source"))


def _sources(compiled: Compiled) -> list[Build]:
    sources = compiled.files("source") or [compiled.folder / "pyproject.toml"]
    projects = [path for path in sources if path.name in PROJECT_FILES]
    extras = [name for value in compiled.values("extra") for name in value.split(",")]
    if projects and any(each.option == "--all-extras" for each in compiled.arguments):
        extras += Project(projects[0], projects[0].parent.as_posix(), View()).declared.extras
    builds = read_inputs(
        [shown(path) for path in projects],
        requirement_files=[path for path in sources if path not in projects],
        constraint_files=compiled.files("constraint"),
        extras=extras,
        groups=compiled.values("group"),
    )
    overrides = (read_requirements(path, env=os.environ) for path in compiled.files("override"))
    return [*builds, *(Build((Step(overrides=each.step.demands),)) for each in overrides)]


def _from_sources(step: Step, path: Path, sources: list[Build]) -> Step:
    kept = tuple(d for d in step.demands if not (d.source and Path(d.source.path) == path))
    step = replace(step, demands=kept, no_deps=False)
    for each in (each for build in sources for each in build.steps):
        step = replace(
            step,
            demands=step.demands + each.demands,
            constraints=step.constraints + each.constraints,
            overrides=step.overrides + each.overrides,
        )
    return step

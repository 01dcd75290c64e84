"""Let a pin move what pip-compile or uv has locked, and nothing else.

`pin` never overrides an `==`. In a compiled file that `==` is a tool's choice, so the job installs
the file's sources instead, with each locked version as an upper bound.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from pinguard.api.locks.headers import CompileCommand, UnusableHeaderError, read_header
from pinguard.api.locks.lock import Lock, lock_at, locked_versions, sources_of
from pinguard.api.pin import ceiling
from pinguard.inputs.arguments import read_inputs
from pinguard.model.build import Build, RequirementLine, Step
from pinguard.model.report import Move, TargetReport
from pinguard.project.names import PROJECT_FILES
from pinguard.project.reading import ALL
from pinguard.project.requirements import read_requirements
from pinguard.project.text import shown
from pinguard.solve.pins import excludes
from pinguard.solve.restrictions import Release
from pinguard.wiring.uv import pinned_project


@dataclass(frozen=True)
class LockedReleases:
    lock: Lock
    lines: tuple[RequirementLine, ...]

    @classmethod
    def of(cls, lock: Lock) -> "LockedReleases":
        if lock.compiled:
            return cls(lock, lock.lines(read_requirements(lock.path, env=os.environ).step))
        builds = read_inputs([shown(lock.path)], extras=[ALL], groups=[ALL])
        return cls(lock, tuple(d for build in builds for s in build.steps for d in lock.lines(s)))

    def moves(self, report: TargetReport) -> tuple[Move, ...]:
        """What has to change in it. Nothing, unless the pins exclude a release that it locks."""
        locked = locked_versions(self.lines)
        excluded = (
            excludes(pin, Release(pin.name, version))
            for pin in report.constraints
            for version in locked.get(pin.name, ())
        )
        if not any(excluded):
            return ()
        return tuple(
            Move(package.name, max(locked[package.name]), package.version)
            for package in report.packages
            if package.version not in locked.get(package.name, {package.version})
        )


def unlock_compiled(build: Build, root: Path) -> tuple[Build, list[LockedReleases], list[str]]:
    """The new build, its locks, and a note on each file whose header cannot be used."""
    locks: dict[Path, LockedReleases] = {}
    # `pin` itself unlocks the uv.lock of a project that keeps its pins.
    if (project := pinned_project(build)) and (uv := lock_at(project.with_name("uv.lock"), [root])):
        locks[uv.path] = LockedReleases.of(uv)
    notes, steps, unchecked = [], [], list(build.gaps)
    for step in build.steps:
        for path, installed in _candidates(step).items():
            try:
                compiled = read_header(path, root)
            except UnusableHeaderError as error:
                notes.append(f"{shown(path)} is taken as it is: {error.message}")
                continue
            if compiled is None or not (installed or _is_source(step, compiled)):
                continue
            lock = locks[compiled.path] = LockedReleases.of(Lock.made_by(compiled))
            if installed:
                sources = sources_of(compiled)
                step = _from_sources(step, path, sources)
                unchecked += (each for source in sources for each in source.gaps)
            step = replace(step, constraints=(*step.constraints, *map(ceiling, lock.lines)))
        steps.append(step)
    build = replace(build, steps=tuple(steps), gaps=tuple(dict.fromkeys(unchecked)))
    return build, list(locks.values()), list(dict.fromkeys(notes))


def _read_by(step: Step) -> list[Path]:
    paths = dict.fromkeys(Path(d.source.path) for d in step.demands if d.source and not d.locked)
    return [path for path in paths if path.is_file()]


def _candidates(step: Step) -> dict[Path, bool]:
    """The files that may be compiled, and whether the step installs each or only its source."""
    candidates = {}
    for path in _read_by(step):
        if path.name in PROJECT_FILES:
            beside = path.with_name("requirements.txt")
        else:
            candidates[path], beside = True, path.with_suffix(".txt")
        if step.run is None and beside.is_file():
            candidates.setdefault(beside, False)
    return candidates


def _is_source(step: Step, compiled: CompileCommand) -> bool:
    read = {path.resolve() for path in _read_by(step)}
    return any(path.resolve() in read for path in compiled.files("source"))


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

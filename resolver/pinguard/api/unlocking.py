"""Find pins for a uv project although its lock names the bad release.

`uv lock` then moves what the pins bar and keeps the rest, so each locked version is a ceiling.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinguard.model.build import Build, Installer, RequirementLine, Step
from pinguard.model.report import Pin
from pinguard.project.pyproject.installing import read_pyproject
from pinguard.project.reading import ALL, is_locked
from pinguard.solve.pins import excludes
from pinguard.solve.restrictions import Release
from pinguard.verdict.dependencies import is_exact
from pinguard.wiring.uv import project_of


def unlocked(step: Step, project: Path | None) -> Step:
    if project is None or not is_locked(step) or project_of(step) != project:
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
    for line in (d for step in build.steps if project_of(step) for d in step.demands):
        release = _release(line)
        if release and any(excludes(pin, release) for pin in pins):
            yield f"{line.source} still holds {release}; run `uv lock`"


def _release(line: RequirementLine) -> Release | None:
    wanted = line.requirement
    if not (line.locked and is_exact(wanted.specifier)):
        return None
    return Release(canonicalize_name(wanted.name), exact_version(line))


def ceiling(line: RequirementLine) -> RequirementLine:
    """`<=` for a lock's `==`."""
    wanted = line.requirement
    if not is_exact(wanted.specifier):
        return line
    limit = Requirement(f"{wanted.name}<={exact_version(line).public}")
    limit.marker = wanted.marker
    return RequirementLine(limit, line.source, indexes=line.indexes)


def exact_version(line: RequirementLine) -> Version:
    return Version(next(iter(line.requirement.specifier)).version)

"""A lock, the files that it is made from, and the command that refreshes it."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.api.locks.headers import CompileCommand, UnusableHeaderError, read_header
from pinguard.inputs.arguments import read_inputs
from pinguard.model.build import Build, Installer, RequirementLine, Step
from pinguard.project.document import read_toml
from pinguard.project.names import PROJECT_FILES, is_pylock
from pinguard.project.pyproject.installing import read_pyproject
from pinguard.project.pyproject.project import Project
from pinguard.project.reading import ALL, Reading, merge
from pinguard.project.requirements import read_requirements
from pinguard.project.text import shown
from pinguard.project.view import View
from pinguard.solve.own_lines import any_release
from pinguard.solve.restrictions import Release
from pinguard.verdict.dependencies import Graph, exact_version, is_exact

_INSTALLERS = {"uv": Installer.UV_SYNC, "poetry": Installer.POETRY, "pip": Installer.PIP}


@dataclass(frozen=True)
class Lock:
    path: Path
    """Its real path."""
    tool: str
    source: Path
    compiled: CompileCommand | None = None

    @classmethod
    def made_by(cls, compiled: CompileCommand) -> "Lock":
        source = next(iter(compiled.files("source")), compiled.folder / "pyproject.toml")
        return cls(compiled.path, compiled.tool, source, compiled)

    @property
    def folder(self) -> Path:
        """Where its tool runs."""
        return self.compiled.folder if self.compiled else self.path.parent

    @property
    def takes_versions(self) -> bool:
        """Its tool can be asked for a release. The others take the newest that the bounds admit."""
        return self.tool not in ("poetry", "pip")

    def lines(self, step: Step) -> tuple[RequirementLine, ...]:
        """Those of the step that it locks to a release of an index."""
        names = {d.source.path for d in step.demands if d.source}
        mine = {name for name in names if Path(name).resolve() == self.path}
        exact = (line for line in step.demands if is_exact(line.requirement.specifier))
        return tuple(line for line in exact if line.source and line.source.path in mine)

    def declared(self) -> Step:
        if self.compiled:
            builds = sources_of(self.compiled)
        elif self.source.suffix == ".toml":
            source, installer = Path(shown(self.source)), _INSTALLERS[self.tool]
            return read_pyproject(source, extras=[ALL], groups=[ALL], installer=installer).step
        else:
            builds = read_inputs([], requirement_files=[self.source])
        return merge(*(Reading(step) for build in builds for step in build.steps)).step

    def opened(self, step: Step, graph: Graph) -> Step:
        """The step with the lock's sources in its place. The lock knows the extras and indexes."""
        if not (own := self.lines(step)):
            return step
        versions, declared = locked_versions(own), self.declared()

        def is_met(line: RequirementLine) -> bool:
            return any(Release(line.name, v).meets(line.requirement) for v in versions[line.name])

        asked = [d for d in declared.demands if d.name in versions and not d.requirement.url]
        # Two extras may ask for different releases. If no line is met, the lock is behind.
        met = {line.name for line in asked if is_met(line)}
        asked = [replace(d, indexes=None) for d in asked if is_met(d) or d.name not in met]
        needed = {edge.name for edges in graph.edges.values() for edge in edges}
        tops = (any_release(line) for line in own if line.name not in needed)
        return replace(
            step,
            demands=(*(line for line in step.demands if line not in own), *asked, *tops),
            constraints=(*step.constraints, *declared.constraints, *map(any_release, own)),
            overrides=(*step.overrides, *declared.overrides),
            projects=(*step.projects, *declared.projects),
            no_deps=False,
        )


@dataclass(frozen=True)
class LockChange:
    lock: Lock
    releases: Mapping[NormalizedName, Version | None]
    """All that changes in it. None for a package that goes."""
    upgrades: Mapping[NormalizedName, Version]
    """Those that the tool is asked for. The rest follows."""

    def then(self, other: "LockChange") -> "LockChange":
        releases = {**self.releases, **other.releases}
        upgrades = {n: v for n, v in {**self.upgrades, **other.upgrades}.items() if releases[n]}
        return LockChange(self.lock, releases, upgrades)

    def words(self) -> list[str]:
        """Left to itself a tool would take the newest release, which may not have been checked."""
        lock, upgrades = self.lock, sorted(self.upgrades.items())
        asked = [f"--upgrade-package={name}=={version.public}" for name, version in upgrades]
        if lock.compiled:
            return [*lock.tool.split(), *lock.compiled.words(), *asked]
        if lock.tool == "poetry":
            return ["poetry", *(["update", "--lock", *dict(upgrades)] if upgrades else ["lock"])]
        if lock.tool == "pip":
            source = ["."] if lock.source.suffix == ".toml" else ["-r", lock.source.name]
            return ["pip", "lock", *source, "-o", lock.path.name]
        if is_pylock(lock.path):
            return ["uv", "export", "--format=pylock.toml", "-o", lock.path.name, *asked]
        return ["uv", "lock", *asked]

    def command(self, start: Path = Path()) -> str:
        """To paste in the folder `start`."""
        place = Path(os.path.relpath(self.lock.folder, start.resolve())).as_posix()
        return command_in(place, self.words())

    def applied(self, step: Step) -> Step:
        """The step as it will be once the tool has run."""
        own = self.lock.lines(step)
        if not own:
            return step
        old = {line.name: line for line in own if line.name in self.releases}
        kept = (line for line in step.demands if not (line.name in old and line in own))
        added = replace(own[0], indexes=None)
        lines = (
            replace(
                old.get(name, added),
                requirement=Requirement(f"{name}=={version}"),
                hashes=frozenset(),
            )
            for name, version in self.releases.items()
            if version
        )
        return replace(step, demands=(*kept, *lines))


def command_in(folder: str | None, words: Sequence[str]) -> str:
    command = shlex.join(words)
    return f"cd {shlex.quote(folder)} && {command}" if folder and folder != "." else command


def lock_at(path: Path, roots: Sequence[Path]) -> Lock | None:
    """None for a file that is kept by hand, or whose tool or source is unknown."""
    path = path.resolve()
    if not path.is_file():
        return None
    for root in roots:
        with suppress(UnusableHeaderError):
            if compiled := read_header(path, root):
                return Lock.made_by(compiled)
    tool = path.stem if path.suffix == ".lock" else ""
    tool = read_toml(path)["created-by"].text() if is_pylock(path) else tool
    names = ["requirements.in", "requirements.txt"] if tool == "pip" else []
    sources = [each for each in map(path.with_name, [*names, "pyproject.toml"]) if each.is_file()]
    return Lock(path, tool, sources[0]) if sources and tool in _INSTALLERS else None


def locks_of(steps: Iterable[Step], roots: Sequence[Path]) -> list[Lock]:
    paths = dict.fromkeys(d.source.path for step in steps for d in step.demands if d.source)
    return list(filter(None, (lock_at(Path(path), roots) for path in paths)))


def locks_made_from(source: Path, roots: Sequence[Path]) -> Iterator[Lock]:
    """Those beside it, which an edit leaves behind even if no build installs them."""
    names = ("uv.lock", "poetry.lock", "pylock.toml", "requirements.txt", f"{source.stem}.txt")
    for lock in filter(None, (lock_at(source.with_name(name), roots) for name in names)):
        sources = lock.compiled.files("source") if lock.compiled else [lock.source]
        if source.resolve() in map(Path.resolve, sources):
            yield lock


def locked_versions(lines: tuple[RequirementLine, ...]) -> Mapping[NormalizedName, set[Version]]:
    """A file for several platforms can lock a package more than once."""
    versions: dict[NormalizedName, set[Version]] = {}
    for line in lines:
        versions.setdefault(line.name, set()).add(exact_version(line.requirement.specifier))
    return versions


def sources_of(compiled: CompileCommand) -> list[Build]:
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

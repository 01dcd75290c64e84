"""What installing a project asks for, with its extras, its groups and its path dependencies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.build import Installer, RequirementLine, Step, UncheckedStep
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.project.archives import read_link
from pinguard.project.conditions import ALWAYS, NEVER, Condition, condition
from pinguard.project.pyproject import poetry, uv
from pinguard.project.pyproject.declared import Dependencies, Dependency, anchored
from pinguard.project.pyproject.project import Project
from pinguard.project.reading import ALL, USUAL, Reading, Selection, choose, merge, unchecked
from pinguard.project.spec_syntax import DirectUrl
from pinguard.project.text import shown
from pinguard.project.view import Locate, View, folder_of, join, seen_path

MAX_PROJECT_DEPTH = 50


def read_pyproject(
    path: Path,
    *,
    extras: Sequence[str] = (),
    groups: Sequence[str] = (),
    installer: Installer | None = Installer.PIP,
    selection: Selection = USUAL,
    locate: Locate | None = None,
    seen_as: str | None = None,
) -> Reading:
    """`path` may also be a setup.py or a setup.cfg. `installer=None` picks the project's own."""
    view = View(locate)
    project = Project(path, folder_of(seen_path(path, seen_as)), view)
    installer = installer or _usual_installer(project)
    walk = _ProjectWalk(view, installer)
    parts = [Reading(_settings(project, installer))]
    for each in _selected(project, selection):
        if selection.main:
            parts += walk.project(each, _chosen_extras(each, extras), ALWAYS)
        for group in chosen_groups(each, groups, installer, selection):
            parts += walk.section(each, ("group", group), each.groups[group], ALWAYS)
    return merge(*parts)


def read_local(
    link: DirectUrl, source: Source | None, view: View, installer: Installer, no_deps: bool
) -> Reading:
    """A project folder that is an argument of `pip install`."""
    return merge(*_ProjectWalk(view, installer, no_deps).link(link, source, ALWAYS))


def _usual_installer(project: Project) -> Installer:
    tools = project.root["tool"]
    if tools["uv"] or project.view.file(project.folder, "uv.toml"):
        return Installer.UV_SYNC
    return Installer.POETRY if tools["poetry"] else Installer.PIP


def chosen_groups(
    project: Project, asked: Sequence[str], installer: Installer, selection: Selection
) -> list[NormalizedName]:
    default: Iterable[str] = ()
    if installer is Installer.UV_SYNC:
        default = uv.default_groups(project.workspace.tool, project.groups)
    elif installer is Installer.POETRY:
        default = sorted(project.groups.keys() - poetry.optional_groups(project.poetry))
        asked = [name for name in asked if name != "main"]
    return selection.groups(choose("group", asked, project.groups, project.source), default)


def _chosen_extras(project: Project, asked: Sequence[str]) -> Sequence[str]:
    if project.declared.unknown_extras and ALL not in asked:
        return asked
    return choose("extra", asked, project.declared.extras, project.source)


def _settings(project: Project, installer: Installer) -> Step:
    step = Step()
    if installer is Installer.UV_SYNC:
        root = project.workspace.root
        step = uv.settings(root.tool, root.folder, root.view)
    elif installer is Installer.POETRY:
        step = Step(indexes=poetry.indexes(project.poetry))
    return replace(step, installer=installer, source=project.source)


def _selected(project: Project, selection: Selection) -> list[Project]:
    """A workspace whose root is no project installs all its members."""
    rootless = project.workspace.tool["workspace"] and not project.root["project"]
    if not selection.packages and not rootless:
        return [project]
    members = project.workspace.root.members
    names = choose("workspace member", selection.packages or [ALL], members, project.source)
    return list(filter(None, (Project.find(members[name], project.view) for name in names)))


@dataclass
class _ProjectWalk:
    view: View
    installer: Installer
    no_deps: bool = False
    depth: int = 0
    visited: dict[tuple[Source, tuple[str, str]], Condition] = field(default_factory=dict)

    def link(self, link: DirectUrl, source: Source | None, when: Condition) -> Iterator[Reading]:
        when &= condition(link.marker)
        if not when:
            return
        if not link.is_folder:
            yield read_link(replace(link, marker=when.marker), source, self.view)
        elif project := Project.find(join(".", link.location), self.view):
            if project.declared.compiles:
                yield unchecked(f"built from source: {link.location}", source, project.name)
            yield from self.project(project, sorted(link.extras), when)
        elif source:  # Often a submodule that is not checked out.
            place = link.location if self.view.locate else shown(self.view.cwd / link.location)
            yield unchecked(f"the repository has no project at {place}", source, link.name)
        elif self.view.find(link.location):
            raise PinguardError(f"{link.location} has no pyproject.toml or setup.py to install")
        else:
            yield self.view.missing(link.location, source)

    def project(
        self, project: Project, extras: Iterable[str], when: Condition
    ) -> Iterator[Reading]:
        declared = project.declared
        yield Reading(Step(projects=(project.name,) if project.name else ()))
        if self.no_deps:
            return
        yield from self.section(project, ("main", ""), declared.main or [], when)
        for extra in map(canonicalize_name, extras):
            # As in pip, an extra that a dependency lacks adds nothing.
            otherwise: Dependencies = [declared.unknown_extras] if declared.unknown_extras else []
            deps = declared.extras.get(extra, otherwise)
            yield from self.section(project, ("extra", extra), deps, when)

    def section(
        self, project: Project, section: tuple[str, str], deps: Dependencies, when: Condition
    ) -> Iterator[Reading]:
        before = self.visited.get((project.source, section), NEVER)
        if before | when == before:
            return
        self.visited[project.source, section] = before | when
        self.depth += 1
        if self.depth > MAX_PROJECT_DEPTH:
            problem = f"projects and extras nest more than {MAX_PROJECT_DEPTH} deep"
            raise LimitError(problem, source=project.source)
        for listed in deps:
            for dep in self._with_sources(project, section, listed):
                yield from self._follow(project, dep, when)
        self.depth -= 1

    def _with_sources(
        self, project: Project, section: tuple[str, str], dep: Dependency | UncheckedStep
    ) -> Dependencies:
        """Apply the installer's own table of sources. pip reads neither uv's nor Poetry's."""
        if isinstance(dep, UncheckedStep):
            return [dep]
        if self.installer is Installer.PIP:
            return [replace(anchored(dep, project.folder), indexes=None)]
        if self.installer is Installer.POETRY:
            return [anchored(each, project.folder) for each in poetry.refined(dep, project.poetry)]
        return project.workspace.sourced(anchored(dep, project.folder), section)

    def _follow(
        self, project: Project, dep: Dependency | UncheckedStep, when: Condition
    ) -> Iterator[Reading]:
        if isinstance(dep, UncheckedStep):
            yield Reading(gaps=(dep,))
        elif isinstance(dep.spec, DirectUrl):
            yield from self.link(dep.spec, dep.source, when)
        elif when := when & condition(dep.spec.marker):
            if canonicalize_name(dep.spec.name) == project.name:
                yield from self.project(project, sorted(dep.spec.extras), when)
            else:
                line = RequirementLine(when.restrict(dep.spec), dep.source, indexes=dep.indexes)
                yield Reading.of(line)

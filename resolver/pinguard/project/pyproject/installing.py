"""What installing a project asks for, with its extras, its groups and the projects beside it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.build import Installer, RequirementLine, Step, UncheckedStep
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.project.archives import read_link
from pinguard.project.conditions import ALWAYS, NEVER, Condition, condition
from pinguard.project.pyproject import poetry, uv
from pinguard.project.pyproject.declared import Need, Needs, anchored
from pinguard.project.pyproject.project import Project
from pinguard.project.reading import (
    ALL,
    USUAL,
    Reading,
    Selection,
    asking,
    choose,
    merge,
    unchecked,
)
from pinguard.project.spec_syntax import Link
from pinguard.project.text import shown
from pinguard.project.view import Locate, View, folder_of, join, seen_path

MAX_PROJECT_DEPTH = 50

_UV = (Installer.UV_PIP, Installer.UV_SYNC)
_MAIN = ("main", "")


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
    """`path` may also be a setup.py or a setup.cfg. No `installer` means the project's own."""
    view = View(locate)
    project = Project(path, folder_of(seen_path(path, seen_as)), view)
    installer = installer or _usual_installer(project)
    walk = _Walk(view, installer)
    parts = [Reading(replace(_settings(project, installer), installer=installer))]
    for each in _selected(project, selection):
        if selection.main:
            parts += walk.project(each, _chosen_extras(each, extras), ALWAYS)
        for group in chosen_groups(each, groups, installer, selection):
            parts += walk.section(each, ("group", group), each.groups[group], ALWAYS)
    return merge(*parts)


def read_local(
    link: Link, source: Source | None, view: View, installer: Installer, *, no_deps: bool = False
) -> Reading:
    """A project folder among the things to install."""
    walk = _Walk(view, installer, no_deps)
    return merge(*walk.link(link, source, ALWAYS))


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
    return replace(step, source=project.source)


def _selected(project: Project, selection: Selection) -> list[Project]:
    """A workspace whose root is no project installs all its members."""
    rootless = project.workspace.tool["workspace"] and not project.root["project"]
    if not selection.packages and not rootless:
        return [project]
    members = project.workspace.root.members
    names = choose("workspace member", selection.packages or [ALL], members, project.source)
    return list(filter(None, (Project.find(members[name], project.view) for name in names)))


@dataclass
class _Walk:
    view: View
    installer: Installer
    no_deps: bool = False
    depth: int = 0
    visited: dict[tuple[Source, tuple[str, str]], Condition] = field(default_factory=dict)

    def link(self, link: Link, source: Source | None, when: Condition) -> Iterator[Reading]:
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
        yield from self.section(project, _MAIN, declared.main or [], when)
        for extra in map(canonicalize_name, extras):
            # As in pip, an extra that a dependency lacks adds nothing.
            otherwise: Needs = [declared.unknown_extras] if declared.unknown_extras else []
            needs = declared.extras.get(extra, otherwise)
            yield from self.section(project, ("extra", extra), needs, when)

    def section(
        self, project: Project, section: tuple[str, str], needs: Needs, when: Condition
    ) -> Iterator[Reading]:
        before = self.visited.get((project.source, section), NEVER)
        if before | when == before:
            return
        self.visited[project.source, section] = before | when
        self.depth += 1
        if self.depth > MAX_PROJECT_DEPTH:
            problem = f"projects and extras nest more than {MAX_PROJECT_DEPTH} deep"
            raise LimitError(problem, source=project.source)
        for need in self._sourced(project, section, needs):
            if isinstance(need, UncheckedStep):
                yield Reading(gaps=(need,))
            elif isinstance(need.spec, Link):
                yield from self.link(need.spec, need.source, when)
            else:
                yield from self._named(project, need, need.spec, when)
        self.depth -= 1

    def _named(
        self, project: Project, need: Need, wanted: Requirement, when: Condition
    ) -> Iterator[Reading]:
        narrowed = when & condition(wanted.marker)
        if not narrowed:
            return
        if canonicalize_name(wanted.name) == project.name:
            yield from self.project(project, sorted(wanted.extras), narrowed)
        else:
            yield asking(
                RequirementLine(narrowed.restrict(wanted), need.source, indexes=need.indexes)
            )

    def _sourced(self, project: Project, section: tuple[str, str], needs: Needs) -> Needs:
        found: Needs = []
        for need in needs:
            if isinstance(need, UncheckedStep):
                found.append(need)
            elif self.installer in _UV:
                found += project.workspace.sourced(anchored(need, project.folder), section)
            elif self.installer is Installer.POETRY:
                refined = poetry.refined(need, project.poetry)
                found += [anchored(each, project.folder) for each in refined]
            else:
                found.append(replace(anchored(need, project.folder), indexes=None))
        return found

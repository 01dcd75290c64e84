"""uv.lock: a graph whose edges carry markers, with one node for each fork of a package."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pinguard.model.build import Indexes, Step
from pinguard.model.errors import PinguardError
from pinguard.project.conditions import ALWAYS, Condition
from pinguard.project.document import Node, parse_toml, read_toml
from pinguard.project.lock.entries import Lock, check_version, digests, from_index, reach
from pinguard.project.pyproject.declared import condition_in, need
from pinguard.project.pyproject.uv import default_groups, link_page, settings
from pinguard.project.reading import ALL, Reading, choose, unchecked
from pinguard.project.spec_syntax import Link, is_url

_LOCAL = ("editable", "virtual", "directory")
_TABLES = {"extra": "optional-dependencies", "group": "dev-dependencies"}


class _Part(NamedTuple):
    """A package's own dependencies (`project`), or those of one `extra` or `group`."""

    package: int
    kind: str = "project"
    name: str = ""


def read_uv_lock(lock: Lock) -> Iterator[Reading]:
    check_version(lock.root["version"], 1)
    graph = _Graph(lock)
    yield Reading(Step(constraint_files=graph.settings.constraint_files))
    for part, when in sorted(graph.walk().items(), key=lambda item: item[0]):
        if part.kind == "project":
            yield graph.reading(graph.packages[part.package], when)
    yield from graph.outdated()


def _meets(package: Node, wanted: Requirement) -> bool:
    """A source under `[tool.uv.sources]` takes the place of the specifier."""
    version = package["version"].text()
    return not package["source"]["registry"] or wanted.specifier.contains(version, prereleases=True)


class _Graph:
    def __init__(self, lock: Lock) -> None:
        self.lock = lock
        self.packages = list(lock.root["package"])
        self.by_name: dict[str, list[int]] = defaultdict(list)
        for number, package in enumerate(self.packages):
            self.by_name[package["name"].required()].append(number)
        path = lock.view.file(lock.folder, "pyproject.toml")
        self.project = read_toml(path) if path else parse_toml(lock.root.document.path, "")
        self.tool = self.project["tool"]["uv"]
        self.settings = settings(self.tool, lock.folder, lock.view)
        self.active: frozenset[str] = frozenset()

    def walk(self) -> dict[_Part, Condition]:
        parts, loose = self._roots()
        self._activate(parts)
        while True:
            roots = [*((part, ALWAYS) for part in parts), *self._follow(loose)]
            reached = reach(roots, self._edges)
            # An edge can switch on an extra that is in a conflict, which changes other edges.
            before = self.active
            self._activate(reached)
            if self.active == before:
                return reached

    def _roots(self) -> tuple[list[_Part], list[Node]]:
        """The chosen parts of the chosen members, and the groups of a root that is no project."""
        lock, members = self.lock, self._members()
        rootless = lock.root["manifest"]["dependency-groups"]
        known = {
            kind: sorted({name for member in members for name in self._offers(member, kind)})
            for kind in _TABLES
        }
        known["group"] += rootless.names()
        extras = choose("extra", lock.extras, known["extra"], lock.source)
        asked = choose("group", lock.groups, known["group"], lock.source)
        groups = lock.selection.groups(asked, default_groups(self.tool, known["group"]))
        parts = [_Part(member, "group", group) for member in members for group in groups]
        if lock.selection.main:
            parts += [_Part(member) for member in members]
            parts += [_Part(member, "extra", extra) for member in members for extra in extras]
        loose = [*lock.root["manifest"]["requirements"], *(e for g in groups for e in rootless[g])]
        self._refuse_conflicts(parts)
        return parts, loose

    def _members(self) -> list[int]:
        places = {
            number: package["source"][kind].text()
            for number, package in enumerate(self.packages)
            for kind in _LOCAL
            if package["source"][kind]
        }
        root = [number for number, place in places.items() if place == "."]
        asked = self.lock.selection.packages
        if root and not asked:
            return root
        members = self.lock.root["manifest"]["members"].texts()
        members = members or [self.packages[number]["name"].text() for number in root]
        names = choose("workspace member", asked or [ALL], members, self.lock.source)
        return [number for name in names for number in self.by_name[name] if number in places]

    def _offers(self, member: int, kind: str) -> list[str]:
        """The metadata also lists those that are empty."""
        package = self.packages[member]
        metadata = package["metadata"]
        empty = (
            metadata["provides-extras"].texts()
            if kind == "extra"
            else metadata["requires-dev"].names()
        )
        return package[_TABLES[kind]].names() + empty

    def _refuse_conflicts(self, parts: list[_Part]) -> None:
        chosen = {(self.packages[p.package]["name"].text(), p.kind, p.name) for p in parts}
        for conflict in self.lock.root["conflicts"]:
            both = [
                f"{kind} {side[kind].text()}"
                for side in conflict
                for kind in _TABLES
                if (side["package"].text(), kind, side[kind].text()) in chosen
            ]
            if len(both) > 1:
                raise PinguardError(
                    f"the {' and the '.join(both)} are declared to conflict",
                    hint="choose one of them for each target",
                    source=conflict.source,
                )

    def _activate(self, parts: Iterable[_Part]) -> None:
        """uv tells the sides of a conflict apart by made-up extras such as `extra-3-app-cpu`."""
        if self.lock.root["conflicts"]:
            self.active |= {
                canonicalize_name(f"{part.kind}-{len(name)}-{name}-{part.name}".rstrip("-"))
                for part in parts
                for name in [self.packages[part.package]["name"].text()]
            }

    def _edges(self, part: _Part) -> Iterator[tuple[_Part, Condition]]:
        package = self.packages[part.package]
        own = part.kind == "project"
        return self._follow(
            package["dependencies"] if own else package[_TABLES[part.kind]][part.name]
        )

    def _follow(self, edges: Iterable[Node]) -> Iterator[tuple[_Part, Condition]]:
        for edge in edges:
            when = condition_in(edge["marker"], self.active)
            forks = [
                number
                for number in self.by_name[edge["name"].required()]
                if all(
                    edge[key].value in (None, self.packages[number][key].value)
                    for key in ("version", "source")
                )
            ]
            if not forks:
                raise edge.error(
                    f"names {edge['name'].text()}, which is not locked", "run `uv lock`"
                )
            for number in forks:
                narrowed = when & self._fork(number) if len(forks) > 1 else when
                yield _Part(number), narrowed
                for extra in edge["extra"].texts() + edge["extras"].texts():
                    yield _Part(number, "extra", extra), narrowed

    def _fork(self, number: int) -> Condition:
        markers = [
            condition_in(m, self.active) for m in self.packages[number]["resolution-markers"]
        ]
        return reduce(or_, markers) if markers else ALWAYS

    def reading(self, package: Node, when: Condition) -> Reading:
        source = package["source"]
        files = [*package["wheels"], *package["sdist"].several()]
        hashes = digests(file["hash"].text() for file in files)
        if source["registry"]:
            return from_index(package, when, hashes, self._indexes(source["registry"].text()))
        if source["git"]:
            return self.lock.from_place(package, f"git+{source['git'].text()}", when)
        for kind in ("url", "path", *_LOCAL):
            if source[kind]:
                return self.lock.from_place(package, source[kind].required(), when, hashes)
        raise source.error("is of a kind that this pinguard does not know")

    def outdated(self) -> Iterator[Reading]:
        """What the project has come to need since it was locked, which `uv sync` would add."""
        overridden = {canonicalize_name(d.requirement.name) for d in self.settings.overrides}
        for entry in self.project["project"]["dependencies"]:
            wanted = need(entry.required(), entry.source).spec
            # uv leaves out what a marker bars on every Python that the project allows.
            if isinstance(wanted, Link) or wanted.marker:
                continue
            name = canonicalize_name(wanted.name)
            locked = [self.packages[number] for number in self.by_name[name]]
            if name not in overridden and not any(_meets(each, wanted) for each in locked):
                reason = f"{self.lock.source} is out of date, and lacks {wanted}: run `uv lock`"
                yield unchecked(reason, entry.source)

    def _indexes(self, registry: str) -> Indexes:
        """The lock does not tell an index from a page of links, but its project does."""
        place = link_page(registry, self.lock.folder, self.lock.view)
        flat = [page.rstrip("/") for page in self.settings.indexes.find_links]
        flat += [
            i["url"].text().rstrip("/") for i in self.tool["index"] if i["format"].text() == "flat"
        ]
        if place.rstrip("/") in flat or place.endswith((".html", ".htm")):
            return Indexes(find_links=(place,), no_index=True)
        if is_url(place):
            return Indexes(place, first_match=True)
        return Indexes(Path(place).as_uri(), find_links=(place,), first_match=True)

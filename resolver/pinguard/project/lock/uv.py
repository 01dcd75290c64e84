"""uv.lock: a graph whose edges carry markers, with one node for each fork of a package."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from pinguard.model.build import Indexes, Step
from pinguard.model.errors import PinguardError
from pinguard.project.conditions import ALWAYS, Condition
from pinguard.project.document import Node, parse_toml, read_toml
from pinguard.project.lock.entries import LockFile, check_version, from_index, reachable
from pinguard.project.pyproject.declared import condition_in, parse_dependency
from pinguard.project.pyproject.uv import default_groups, link_page, settings, url_of
from pinguard.project.reading import ALL, Reading, choose, unchecked
from pinguard.project.spec_syntax import DirectUrl, digests, is_url

_LOCAL = ("editable", "virtual", "directory")
_TABLES = {"extra": "optional-dependencies", "group": "dev-dependencies"}


class _UvPart(NamedTuple):
    """A package's own dependencies (`project`), or those of one `extra` or `group`."""

    package: int
    kind: str = "project"
    name: str = ""


def read_uv_lock(lock: LockFile) -> Iterator[Reading]:
    check_version(lock.root["version"], 1)
    graph = _UvGraph(lock)
    yield Reading(Step(constraint_files=graph.settings.constraint_files))
    for part, when in sorted(graph.walk().items()):
        if part.kind == "project":
            yield graph.reading(graph.packages[part.package], when)
    yield from graph.outdated()


def _meets(package: Node, allowed: SpecifierSet) -> bool:
    """A source under `[tool.uv.sources]` takes the place of the specifier."""
    version = package["version"].text()
    return not package["source"]["registry"] or allowed.contains(version, prereleases=True)


def _leads_to(edge: Node, package: Node) -> bool:
    return all(edge[key].value in (None, package[key].value) for key in ("version", "source"))


class _UvGraph:
    def __init__(self, lock: LockFile) -> None:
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

    def walk(self) -> dict[_UvPart, Condition]:
        parts, loose = self._roots()
        self._activate(parts)
        while True:
            roots = [*((part, ALWAYS) for part in parts), *self._follow(loose)]
            reached = reachable(roots, self._edges)
            # An edge can activate a conflicting extra, which changes the markers of other edges.
            before = self.active
            self._activate(reached)
            if self.active == before:
                return reached

    def _roots(self) -> tuple[list[_UvPart], list[Node]]:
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
        parts = [_UvPart(member, "group", group) for member in members for group in groups]
        if lock.selection.main:
            parts += [_UvPart(member) for member in members]
            parts += [_UvPart(member, "extra", extra) for member in members for extra in extras]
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
        """Its extras or groups. Empty ones are listed only in the metadata."""
        package = self.packages[member]
        names = package[_TABLES[kind]].names()
        if kind == "extra":
            return names + package["metadata"]["provides-extras"].texts()
        return names + package["metadata"]["requires-dev"].names()

    def _refuse_conflicts(self, parts: list[_UvPart]) -> None:
        chosen = {(self.packages[p.package]["name"].text(), p.kind, p.name) for p in parts}
        for conflict in self.lock.root["conflicts"]:
            both = [
                f"{kind} {side[kind].text()}"
                for side in conflict
                for kind in _TABLES
                if (side["package"].text(), kind, side[kind].text()) in chosen
            ]
            if len(both) > 1:
                problem = f"the {' and the '.join(both)} are declared to conflict"
                hint = "choose one of them for each target"
                raise PinguardError(problem, hint=hint, source=conflict.source)

    def _activate(self, parts: Iterable[_UvPart]) -> None:
        """uv tells the sides of a conflict apart by made-up extras such as `extra-3-app-cpu`."""
        if self.lock.root["conflicts"]:
            self.active |= {
                canonicalize_name(f"{part.kind}-{len(name)}-{name}-{part.name}".rstrip("-"))
                for part in parts
                for name in [self.packages[part.package]["name"].text()]
            }

    def _edges(self, part: _UvPart) -> Iterator[tuple[_UvPart, Condition]]:
        package = self.packages[part.package]
        if part.kind == "project":
            return self._follow(package["dependencies"])
        return self._follow(package[_TABLES[part.kind]][part.name])

    def _follow(self, edges: Iterable[Node]) -> Iterator[tuple[_UvPart, Condition]]:
        for edge in edges:
            when = condition_in(edge["marker"], self.active)
            name = edge["name"].required()
            forks = [n for n in self.by_name[name] if _leads_to(edge, self.packages[n])]
            if not forks:
                raise edge.error(f"names {name}, which is not locked", "run `uv lock`")
            for number in forks:
                narrowed = when & self._fork(number) if len(forks) > 1 else when
                yield _UvPart(number), narrowed
                for extra in edge["extra"].texts() + edge["extras"].texts():
                    yield _UvPart(number, "extra", extra), narrowed

    def _fork(self, number: int) -> Condition:
        markers = self.packages[number]["resolution-markers"]
        conditions = [condition_in(marker, self.active) for marker in markers]
        return reduce(or_, conditions) if conditions else ALWAYS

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
        """Dependencies of the project that the lock does not meet. `uv sync` would add them."""
        overridden = {d.name for d in self.settings.overrides}
        for entry in self.project["project"]["dependencies"]:
            spec = parse_dependency(entry.required(), entry.source).spec
            # uv does not lock a dependency whose marker is false on every supported Python.
            if isinstance(spec, DirectUrl) or spec.marker:
                continue
            name = canonicalize_name(spec.name)
            locked = [self.packages[number] for number in self.by_name[name]]
            if name not in overridden and not any(_meets(each, spec.specifier) for each in locked):
                reason = f"{self.lock.source} is out of date, and lacks {spec}: run `uv lock`"
                yield unchecked(reason, entry.source)

    def _indexes(self, registry: str) -> Indexes:
        """Only the project says whether a registry is an index or a --find-links page."""
        place = link_page(registry, self.lock.folder, self.lock.view)
        flat = [i["url"].text() for i in self.tool["index"] if i["format"].text() == "flat"]
        pages = {page.rstrip("/") for page in (*self.settings.indexes.find_links, *flat)}
        if place.rstrip("/") in pages or place.endswith((".html", ".htm")):
            return Indexes(find_links=(place,), no_index=True)
        if is_url(place):
            named = (
                i for i in self.tool["index"] if i["url"].text().rstrip("/") == place.rstrip("/")
            )
            url = next((url_of(index, self.lock.view) for index in named), place)
            return Indexes(url, first_match=True)
        return Indexes(Path(place).as_uri(), find_links=(place,), first_match=True)

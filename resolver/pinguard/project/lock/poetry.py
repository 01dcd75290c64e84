"""poetry.lock. From format 2.1 a package lists its groups and markers; older ones are walked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from pinguard.model.build import Indexes, Installer
from pinguard.model.errors import PinguardError
from pinguard.project.conditions import ALWAYS, NEVER, Condition, condition
from pinguard.project.document import Node
from pinguard.project.lock.entries import LockFile, check_version, from_index, reachable
from pinguard.project.pyproject import poetry
from pinguard.project.pyproject.declared import Dependency, condition_in
from pinguard.project.pyproject.installing import chosen_groups
from pinguard.project.pyproject.project import Project
from pinguard.project.reading import Reading, choose
from pinguard.project.spec_syntax import digests, leading_name

_PoetryPart = tuple[int, str]
"""A package, and one of its extras or the empty string."""


def read_poetry_lock(lock: LockFile) -> Iterator[Reading]:
    if version := lock.root["metadata"]["lock-version"]:
        check_version(version, 2)
    packages = list(lock.root["package"])
    project = Project.find(lock.folder, lock.view)
    extras = choose("extra", lock.extras, lock.root["extras"].names(), lock.source)
    groups = _groups(lock, project, packages)
    if all(package["groups"] for package in packages):
        conditions = [_stated(package, extras, groups) for package in packages]
    elif project:
        conditions = _PoetryGraph(packages).walk(project, extras, groups)
    else:
        problem = "this format does not say what is installed without the pyproject.toml beside it"
        raise PinguardError(problem, source=lock.source)
    for package, when in zip(packages, conditions, strict=True):
        if when:
            yield _reading(lock, package, when)


def _groups(lock: LockFile, project: Project | None, packages: list[Node]) -> list[str]:
    if project:
        groups = chosen_groups(project, lock.groups, Installer.POETRY, lock.selection)
    else:
        known = sorted({name for package in packages for name in package["groups"].texts()})
        asked = choose("group", lock.groups, known, lock.source)
        groups = lock.selection.groups(asked, set(known) - {"main"})
    main = (lock.selection.main or "main" in lock.groups) and "main" not in lock.selection.without
    return [*groups, *(["main"] if main else [])]


def _stated(package: Node, extras: Sequence[str], groups: list[str]) -> Condition:
    markers, when = package["markers"], NEVER
    for group in package["groups"].texts():
        if canonicalize_name(group) in groups:
            marker = markers[group] if isinstance(markers.value, dict) else markers
            when |= condition_in(marker, extras)
    return when


class _PoetryGraph:
    def __init__(self, packages: list[Node]) -> None:
        self.packages = packages
        self.by_name: dict[str, list[int]] = defaultdict(list)
        for number, package in enumerate(packages):
            self.by_name[canonicalize_name(package["name"].required())].append(number)

    def walk(self, project: Project, extras: Sequence[str], groups: list[str]) -> list[Condition]:
        declared = project.declared
        deps = [dep for group in groups for dep in project.groups.get(canonicalize_name(group), [])]
        if "main" in groups:
            deps += declared.main or []
            deps += [dep for e in extras for dep in declared.extras.get(canonicalize_name(e), [])]
        roots: list[tuple[_PoetryPart, Condition]] = []
        for spec in (dep.spec for dep in deps if isinstance(dep, Dependency)):
            allowed = spec.specifier if isinstance(spec, Requirement) else SpecifierSet()
            when = condition(spec.marker, extras)
            roots += self._parts(spec.name or "", [allowed], spec.extras, when)
        reached = reachable(roots, self._edges)
        return [reached.get((number, ""), NEVER) for number in range(len(self.packages))]

    def _edges(self, part: _PoetryPart) -> Iterator[tuple[_PoetryPart, Condition]]:
        package, extra = self.packages[part[0]], part[1]
        offered = {
            leading_name(text)
            for name, listing in package["extras"].items()
            if canonicalize_name(name) == extra
            for text in listing.texts()
        }
        for name, node in package["dependencies"].items():
            for entry in node.several():
                table = isinstance(entry.value, dict)
                if table and entry["optional"].flag() and canonicalize_name(name) not in offered:
                    continue
                allowed = poetry.specifiers(entry["version"] if table else entry)
                when = condition(poetry.marker_of(entry), [extra])
                extras = entry["extras"].texts() if table else ()
                yield from self._parts(name, allowed, extras, when)

    def _parts(
        self, name: str, allowed: list[SpecifierSet], extras: Iterable[str], when: Condition
    ) -> Iterator[tuple[_PoetryPart, Condition]]:
        """Of several locked releases, Poetry takes the newest that fits the Python."""
        forks = self.by_name[canonicalize_name(name)]
        fitting = [
            number
            for number in reversed(forks)
            for version in [self.packages[number]["version"].required()]
            if any(each.contains(version, prereleases=True) for each in allowed)
        ] or forks[-1:]
        for number in fitting:
            pythons = self.packages[number]["python-versions"]
            fits = ALWAYS if number == fitting[-1] else condition(poetry.python_marker(pythons))
            for extra in ("", *map(canonicalize_name, extras)):
                yield (number, extra), when & fits
            when &= ~fits


def _reading(lock: LockFile, package: Node, when: Condition) -> Reading:
    source = package["source"]
    files = package["files"] or lock.root["metadata"]["files"][package["name"].required()]
    hashes = digests(file["hash"].text() for file in files)
    kind, url = source["type"].text(), source["url"].text()
    if kind in ("", "legacy"):
        return from_index(package, when, hashes, Indexes(url, first_match=True) if url else None)
    return lock.from_place(package, f"git+{url}" if kind == "git" else url, when, hashes)

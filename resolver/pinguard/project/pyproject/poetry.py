"""Poetry's own tables, in the terms of the packaging standards."""

import re
from dataclasses import replace

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version

from pinguard.model.build import Indexes
from pinguard.project.conditions import condition
from pinguard.project.document import Node
from pinguard.project.pyproject.declared import DeclaredDeps, Dependencies, Dependency
from pinguard.project.spec_syntax import DirectUrl, leading_name, plain_requirement, validated

_CLAUSE = re.compile(r"(\^|~=|~|===|==|!=|<=|>=|<|>|=)?\s*([^\s,<>=!~^]+)")


def specifiers(node: Node) -> list[SpecifierSet]:
    """One for each alternative of a constraint such as `^1.2 || >=3,<4`."""
    try:
        return [
            SpecifierSet(",".join(_clause(*match.groups()) for match in _CLAUSE.finditer(part)))
            for part in re.split(r"\|\|?", node.text())
        ]
    except ValueError as error:
        raise node.error(f"is not a version constraint: {node.text()!r}") from error


def _clause(operator: str | None, version: str) -> str:
    if version == "*":
        return ""
    if operator in (None, "=", "==", "!="):
        return ("!=" if operator == "!=" else "==") + re.sub(r"(\.[x*])+$", ".*", version)
    version = version.removesuffix(".*")
    if operator not in ("^", "~"):
        return f"{operator}{version}"
    release = Version(version).release
    last = len(release) - 1
    first_nonzero = next((place for place, number in enumerate(release) if number), last)
    place = first_nonzero if operator == "^" else min(1, last)
    ceiling = ".".join(map(str, (*release[:place], release[place] + 1)))
    return f">={Version(version).public},<{ceiling}"


def python_marker(node: Node) -> str:
    def comparison(operator: str, version: str) -> str:
        short = version.count(".") < 2 and "*" not in version and operator in ("==", "!=", "<=")
        return f'python_{"" if short else "full_"}version {operator} "{version}"'

    alternatives = [
        " and ".join(sorted(comparison(each.operator, each.version) for each in alternative))
        for alternative in specifiers(node)
    ]
    return " or ".join(alternatives) if all(alternatives) else ""


def _platform_marker(entry: Node) -> str:
    """From `linux || darwin`, or `!=win32, !=darwin`."""
    return " or ".join(
        " and ".join(
            f'sys_platform {"!=" if operator == "!=" else "=="} "{name}"'
            for operator, name in _CLAUSE.findall(alternative)
        )
        for alternative in re.split(r"\|\|?", entry["platform"].text().strip("*"))
    )


def marker_of(entry: Node) -> Marker | None:
    if not isinstance(entry.value, dict):
        return None
    parts = [entry["markers"].text(), python_marker(entry["python"]), _platform_marker(entry)]
    text = " and ".join(f"({part})" for part in parts if part)
    try:
        return Marker(text) if text else None
    except InvalidMarker as error:
        raise entry.error(f"has no valid marker: {text}") from error


def dependencies(table: Node, tool: Node, *, optional: bool | None = False) -> list[Dependency]:
    """With `optional` None, both kinds."""
    return [
        _dependency(name, entry, tool)
        for name, node in table.items()
        if name.lower() != "python"
        for entry in node.several()
        if optional in (None, isinstance(entry.value, dict) and entry["optional"].flag())
    ]


def _dependency(name: str, entry: Node, tool: Node) -> Dependency:
    requirement = plain_requirement(name, entry.source)
    version, indexes = entry, None
    if isinstance(entry.value, dict):
        extras, marker = frozenset(entry["extras"].texts()), marker_of(entry)
        if git := entry["git"].text():
            return Dependency(DirectUrl(f"git+{git}", name, extras, marker), entry.source)
        if place := entry["url"].text() or entry["path"].text() or entry["file"].text():
            return Dependency(DirectUrl(place, name, extras, marker), entry.source)
        requirement.extras, requirement.marker = set(extras), marker
        version, indexes = entry["version"], _named_source(entry["source"], tool)
    # A specifier has no "or". The last alternative is the newest, which Poetry tries first.
    requirement.specifier = specifiers(version)[-1]
    return Dependency(validated(requirement, entry.source), entry.source, indexes)


def _named_source(name: Node, tool: Node) -> Indexes | None:
    for source in tool["source"]:
        if source["name"].text().lower() == name.text().lower() and source["url"]:
            return Indexes(index_url=source["url"].text())
    return None


def declared(tool: Node) -> DeclaredDeps:
    found = DeclaredDeps(tool["name"].text() or None, compiles=bool(tool["build"]))
    if table := tool["dependencies"]:
        found.main = [*dependencies(table, tool)]
    offered = dependencies(table, tool, optional=None)
    for extra, listing in tool["extras"].items():
        names = set(map(leading_name, listing.texts()))
        found.extras[canonicalize_name(extra)] = [n for n in offered if name_of(n) in names]
    return found


def name_of(dep: Dependency) -> NormalizedName:
    return canonicalize_name(dep.spec.name or "")


def refined(dep: Dependency, tool: Node) -> list[Dependency]:
    """Poetry's table may narrow an entry of `[project]`, and name its source."""
    requirement = dep.spec
    listed = dependencies(tool["dependencies"], tool, optional=None)
    if isinstance(requirement, DirectUrl) or dep.source in (each.source for each in listed):
        return [dep]
    found = []
    for each in (each for each in listed if name_of(each) == name_of(dep)):
        if when := condition(requirement.marker) & condition(each.spec.marker):
            spec = _narrowed(when.restrict(requirement), each.spec)
            found.append(Dependency(spec, dep.source, dep.indexes or each.indexes))
    return found or [dep]


def _narrowed(requirement: Requirement, by: Requirement | DirectUrl) -> Requirement | DirectUrl:
    if isinstance(by, DirectUrl):
        return replace(by, extras=frozenset(requirement.extras), marker=requirement.marker)
    requirement.specifier &= by.specifier
    return requirement


def groups(
    tool: Node, standard: dict[NormalizedName, Dependencies]
) -> dict[NormalizedName, Dependencies]:
    found = {name: list(deps) for name, deps in standard.items()}
    tables = [(name, group["dependencies"]) for name, group in tool["group"].items()]
    if tool["dev-dependencies"]:
        tables.append(("dev", tool["dev-dependencies"]))
    for name, table in tables:
        found.setdefault(canonicalize_name(name), []).extend(dependencies(table, tool))
    for name, group in tool["group"].items():
        for included in group["include-groups"].texts():
            found[canonicalize_name(name)] += found.get(canonicalize_name(included), [])
    return found


def optional_groups(tool: Node) -> set[NormalizedName]:
    return {canonicalize_name(n) for n, group in tool["group"].items() if group["optional"].flag()}


def indexes(tool: Node) -> Indexes:
    """A primary source takes the default index's place, unless that is listed too."""
    sources = [source for source in tool["source"] if source["priority"].text() != "explicit"]
    urls = [source["url"].text() for source in sources]
    primary = [
        source["url"].text()
        for source in sources
        if source["priority"].text() in ("", "primary", "default")
        and not source["secondary"].flag()
    ]
    first = primary[0] if primary and all(urls) else None
    return Indexes(first, tuple(url for url in urls if url and url != first))

"""What `[tool.uv]` or uv.toml sets for a whole install: indexes, constraints and default groups."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pinguard.model.build import Indexes, RequirementLine, Step
from pinguard.model.pin_comment import marked_pin
from pinguard.project.document import Node, read_toml
from pinguard.project.options import (
    cutoff,
    package_cutoffs,
    package_names,
    with_index_login,
    with_strategy,
)
from pinguard.project.spec_syntax import is_url, local_path, plain_requirement
from pinguard.project.view import View, join


def default_groups(tool: Node, known: Collection[str]) -> list[str]:
    chosen = tool["default-groups"]
    names = map(canonicalize_name, chosen.texts() if chosen else ["dev"])
    return list(known) if chosen.value == "all" else [name for name in names if name in known]


def is_marked(entry: Node) -> bool:
    """The entry starts its line, and the line above is a comment that pinguard wrote for it."""
    document, position = entry.document, entry.position
    before = document.text[document.text.rfind("\n", 0, position.start) + 1 : position.start]
    comment = document.lines[position.line - 2]
    return not before.strip() and marked_pin(comment, str(entry.value)) is not None


def option_tables(tool: Node, folder: str, view: View, *, for_pip: bool = False) -> list[Node]:
    """By precedence. A uv.toml replaces `[tool.uv]`, and `uv pip` also reads a `pip` table."""
    path = view.file(folder, "uv.toml")
    table = read_toml(path) if path else tool
    return [table["pip"], table] if for_pip else [table]


def option(tables: Sequence[Node], key: str) -> Node:
    return next((table[key] for table in tables if table[key]), tables[-1][key])


def settings(tool: Node, folder: str, view: View, *, for_pip: bool = False) -> Step:
    tables = option_tables(tool, folder, view, for_pip=for_pip)
    general = tables[-1]
    # `uv sync` takes constraints from pyproject.toml even when there is a uv.toml.
    limits = general if for_pip else tool

    def names(everything: str, some: str) -> frozenset[str]:
        return package_names([":all:"] if general[everything].flag() else general[some].texts())

    excluded = map(_exclusion, _requirement_lines(limits["exclude-dependencies"]))
    return Step(
        constraints=_requirement_lines(limits["constraint-dependencies"]),
        overrides=(*_requirement_lines(limits["override-dependencies"]), *excluded),
        constraint_files=(limits.document.path,) if limits["constraint-dependencies"] else (),
        indexes=_indexes(tables, folder, view),
        pre=option(tables, "prerelease").text() == "allow",
        build_isolation=not option(tables, "no-build-isolation").flag(),
        no_binary=names("no-binary", "no-binary-package"),
        only_binary=names("no-build", "no-build-package"),
    )


def _requirement_lines(listing: Node) -> tuple[RequirementLine, ...]:
    return tuple(
        RequirementLine(plain_requirement(e.required(), e.source), e.source, fallback=is_marked(e))
        for e in listing
        if not isinstance(e.value, dict)
    )


def _exclusion(line: RequirementLine) -> RequirementLine:
    """An override with a false marker, so that the package is never installed."""
    never = Requirement(f"{line.requirement.name}; sys_platform == 'never'")
    return replace(line, requirement=never)


def _indexes(tables: Sequence[Node], folder: str, view: View) -> Indexes:
    def texts(key: str) -> list[str]:
        return [text for table in tables for text in table[key].texts()]

    listed = [index for table in tables for index in table["index"] if not index["explicit"].flag()]
    simple = [index for index in listed if index["format"].text() != "flat"]
    flat = [url_of(index, view) for index in listed if index not in simple]
    default = [url_of(index, view) for index in simple if index["default"].flag()]
    extra = [url_of(index, view) for index in simple if not index["default"].flag()]
    default += texts("index-url")
    extra += texts("extra-index-url")
    by_package = option(tables, "exclude-newer-package")
    indexes = Indexes(
        index_url=index_url(default[0], folder, view) if default else None,
        extra_index_urls=tuple(index_url(url, folder, view) for url in extra),
        find_links=tuple(link_page(p, folder, view) for p in (*flat, *texts("find-links"))),
        no_index=option(tables, "no-index").flag(),
        exclude_newer=_cutoff(option(tables, "exclude-newer")),
        package_cutoffs=package_cutoffs(f"{key}={each.value}" for key, each in by_package.items()),
    )
    return with_strategy(indexes, option(tables, "index-strategy").text())


def url_of(index: Node, view: View) -> str:
    """Of a `[[tool.uv.index]]`, with its login."""
    return with_index_login(index["url"].required(), index["name"].text(), view.env)


def _cutoff(node: Node) -> datetime | None:
    text = str(node.value)
    if re.search(r"\b20\d\d\b", text) and not cutoff(text[:10]):  # A duration has no year.
        raise node.error("is not a date", 'write "2025-08-08"')
    return cutoff(text)


def link_page(place: str, folder: str, view: View) -> str:
    place = local_path(place)
    return place if is_url(place) else os.path.abspath(view.find(join(folder, place)) or place)


def index_url(place: str, folder: str, view: View) -> str:
    place = link_page(place, folder, view)
    return place if is_url(place) else (view.cwd / place).as_uri()

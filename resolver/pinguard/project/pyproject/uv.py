"""What `[tool.uv]` changes for a whole install: indexes, constraints and default groups."""

import os
from collections.abc import Collection
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pinguard.model.build import Demand, Indexes, Step
from pinguard.model.report import PIN_MARK
from pinguard.project.document import Node
from pinguard.project.options import cutoff, takes_first_index
from pinguard.project.specs import is_url, local_path, plain_requirement
from pinguard.project.view import View, join


def default_groups(tool: Node, known: Collection[str]) -> list[str]:
    chosen = tool["default-groups"]
    names = map(canonicalize_name, chosen.texts() if chosen else ["dev"])
    return list(known) if chosen.value == "all" else [name for name in names if name in known]


def is_marked(entry: Node) -> bool:
    """The entry starts the line directly under a comment of pinguard's."""
    document = entry.document
    position = document.positions[entry.keys]
    before = document.text[document.text.rfind("\n", 0, position.start) + 1 : position.start]
    return not before.strip() and document.lines[position.line - 2].lstrip().startswith(PIN_MARK)


def settings(tool: Node, folder: str, view: View) -> Step:
    def demands(key: str) -> tuple[Demand, ...]:
        return tuple(
            Demand(plain_requirement(e.required(), e.source), e.source, fallback=is_marked(e))
            for e in tool[key]
            if not isinstance(e.value, dict)
        )

    def names(everything: str, some: str) -> frozenset[str]:
        listed = map(canonicalize_name, tool[some].texts())
        return frozenset([":all:"] if tool[everything].flag() else listed)

    excluded = tuple(
        replace(each, requirement=Requirement(f"{each.requirement.name}; sys_platform == 'never'"))
        for each in demands("exclude-dependencies")
    )
    return Step(
        constraints=demands("constraint-dependencies"),
        overrides=demands("override-dependencies") + excluded,
        constraint_files=(tool.document.path,) if tool["constraint-dependencies"] else (),
        indexes=_indexes(tool, folder, view),
        pre=tool["prerelease"].text() == "allow",
        build_isolation=not tool["no-build-isolation"].flag(),
        no_binary=names("no-binary", "no-binary-package"),
        only_binary=names("no-build", "no-build-package"),
    )


def _indexes(tool: Node, folder: str, view: View) -> Indexes:
    listed = [index for index in tool["index"] if not index["explicit"].flag()]
    simple = [index for index in listed if index["format"].text() != "flat"]
    flat = [index["url"].required() for index in listed if index not in simple]
    default = [index["url"].required() for index in simple if index["default"].flag()]
    extra = [index["url"].required() for index in simple if not index["default"].flag()]
    default += tool["index-url"].texts()
    extra += tool["extra-index-url"].texts()
    return Indexes(
        index_url=index_url(default[0], folder, view) if default else None,
        extra_index_urls=tuple(index_url(url, folder, view) for url in extra),
        find_links=tuple(link_page(p, folder, view) for p in (*flat, *tool["find-links"].texts())),
        no_index=tool["no-index"].flag(),
        first_match=takes_first_index(tool["index-strategy"].text()),
        exclude_newer=cutoff(str(tool["exclude-newer"].value)),
    )


def link_page(place: str, folder: str, view: View) -> str:
    place = local_path(place)
    return place if is_url(place) else os.path.abspath(view.find(join(folder, place)) or place)


def index_url(place: str, folder: str, view: View) -> str:
    place = link_page(place, folder, view)
    return place if is_url(place) else (view.cwd / place).as_uri()

"""What a project says that it needs, whichever file says it."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from packaging.markers import InvalidMarker
from packaging.requirements import Requirement
from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.build import Indexes, UncheckedStep
from pinguard.model.source import Source
from pinguard.project.conditions import Condition, condition
from pinguard.project.document import Node
from pinguard.project.spec_syntax import Link, is_url, parse_spec
from pinguard.project.view import join

# How PDM, uv and Hatch spell the project's own folder.
_PROJECT_ROOT = re.compile(r"^/?(\$\{PROJECT_ROOT\}|\{root:uri\})/?")


@dataclass(frozen=True)
class Need:
    spec: Requirement | Link
    source: Source
    indexes: Indexes | None = None


Needs = list[Need | UncheckedStep]


@dataclass
class Declared:
    name: str | None = None
    main: Needs | None = None
    """None until some file has spoken of it."""
    extras: dict[NormalizedName, Needs] = field(default_factory=dict)
    unknown_extras: UncheckedStep | None = None
    """Why `extras` may not be all of them."""
    compiles: bool = False


def anchored(need: Need, folder: str) -> Need:
    """With a path that is usable from the working folder, not only from the project's."""
    link = need.spec
    if not isinstance(link, Link) or is_url(link.location):
        return need
    place = join(folder, _PROJECT_ROOT.sub("./", link.location))
    return replace(need, spec=replace(link, location=place))


def need(text: str, source: Source) -> Need:
    editable = text.startswith("-e ")  # PDM writes these into its groups.
    return Need(parse_spec(text.removeprefix("-e "), source, editable=editable), source)


def needs(listing: Iterable[Node]) -> Needs:
    return [need(node.required(), node.source) for node in listing]


def condition_in(
    marker: Node, extras: Collection[str] = (), groups: Collection[str] = ()
) -> Condition:
    try:
        return condition(marker.text(), extras, groups)
    except InvalidMarker as error:
        raise marker.error("is not a valid marker") from error


def dependency_groups(table: Node) -> dict[NormalizedName, Needs]:
    """PEP 735, with `include-group` expanded."""
    groups = {canonicalize_name(name): node for name, node in table.items()}
    expanded: dict[NormalizedName, Needs] = {}

    def expand(name: NormalizedName, parents: tuple[str, ...]) -> Needs:
        if name not in expanded:
            found: Needs = []
            for entry in groups[name]:
                if isinstance(entry.value, dict):
                    found += include(entry["include-group"], (*parents, name))
                else:
                    found += needs([entry])
            expanded[name] = list(dict.fromkeys(found))
        return expanded[name]

    def include(entry: Node, parents: tuple[str, ...]) -> Needs:
        name = canonicalize_name(entry.required())
        if name not in groups:
            raise entry.error(f"names the group {name!r}, which does not exist")
        if name in parents:
            raise entry.error(f"goes round in a circle: {' → '.join((*parents, name))}")
        return expand(name, parents)

    return {name: expand(name, ()) for name in groups}

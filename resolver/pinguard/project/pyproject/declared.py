"""The dependencies that a project declares, in any of its files."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from packaging.markers import InvalidMarker
from packaging.requirements import Requirement
from packaging.utils import NormalizedName

from pinguard.model.build import Indexes, UncheckedStep
from pinguard.model.source import Source
from pinguard.project.conditions import Condition, condition
from pinguard.project.document import Node
from pinguard.project.spec_syntax import DirectUrl, is_url, parse_spec
from pinguard.project.view import join

# How PDM, uv and Hatch spell the project's own folder.
_PROJECT_ROOT = re.compile(r"^/?(\$\{PROJECT_ROOT\}|\{root:uri\})/?")


@dataclass(frozen=True)
class Dependency:
    spec: Requirement | DirectUrl
    source: Source
    indexes: Indexes | None = None


Dependencies = list[Dependency | UncheckedStep]


@dataclass
class DeclaredDeps:
    name: str | None = None
    main: Dependencies | None = None
    """None if no file declares them."""
    extras: dict[NormalizedName, Dependencies] = field(default_factory=dict)
    unknown_extras: UncheckedStep | None = None
    """Why `extras` may be incomplete."""
    compiles: bool = False


def anchored(dep: Dependency, folder: str) -> Dependency:
    """Make its path relative to the working folder instead of the project's."""
    link = dep.spec
    if not isinstance(link, DirectUrl) or is_url(link.location):
        return dep
    place = join(folder, _PROJECT_ROOT.sub("./", link.location))
    return replace(dep, spec=replace(link, location=place))


def parse_dependency(text: str, source: Source) -> Dependency:
    editable = text.startswith("-e ")  # PDM writes these into its groups.
    return Dependency(parse_spec(text.removeprefix("-e "), source, editable=editable), source)


def dependencies_in(listing: Iterable[Node]) -> Dependencies:
    return [parse_dependency(node.required(), node.source) for node in listing]


def condition_in(
    marker: Node, extras: Collection[str] = (), groups: Collection[str] = ()
) -> Condition:
    try:
        return condition(marker.text(), extras, groups)
    except InvalidMarker as error:
        raise marker.error("is not a valid marker") from error

"""What the formats share: a locked package as a demand, and the walk through their graphs."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from packaging.utils import canonicalize_name

from pinguard.model.build import Indexes, RequirementLine, Step
from pinguard.model.source import Source
from pinguard.project.archives import read_link
from pinguard.project.conditions import NEVER, Condition
from pinguard.project.document import Node
from pinguard.project.pyproject.project import Project
from pinguard.project.reading import Reading, Selection, asking, unchecked
from pinguard.project.spec_syntax import Link, is_url, local_path, plain_requirement
from pinguard.project.view import View, join

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True)
class Lock:
    """A lock file, and what is asked of it."""

    root: Node
    folder: str
    view: View
    extras: Sequence[str]
    groups: Sequence[str]
    selection: Selection

    @property
    def source(self) -> Source:
        return Source(self.root.document.name)

    def from_place(
        self, package: Node, place: str, when: Condition, hashes: frozenset[str] = frozenset()
    ) -> Reading:
        """A package that is locked to a URL, a repository, a file or a folder."""
        name, source = package["name"].required(), package["name"].source
        place = local_path(place)
        link = Link(place if is_url(place) else join(self.folder, place), name, marker=when.marker)
        if link.is_folder:
            project = Project.find(link.location, self.view)
            compiles = project is not None and project.declared.compiles
            gaps = unchecked(f"built from source: {place}", source, name).gaps if compiles else ()
            return Reading(Step(projects=(canonicalize_name(name),)), gaps)
        reading = read_link(link, source, self.view)
        demands = (replace(d, locked=True, hashes=hashes) for d in reading.step.demands)
        return replace(reading, step=Step(demands=tuple(demands)))


def from_index(
    package: Node, when: Condition, hashes: frozenset[str], indexes: Indexes | None
) -> Reading:
    source = package["name"].source
    pin = plain_requirement(
        f"{package['name'].required()}=={package['version'].required()}", source
    )
    return asking(
        RequirementLine(when.restrict(pin), source, locked=True, hashes=hashes, indexes=indexes)
    )


def digests(hashes: Iterable[str]) -> frozenset[str]:
    """From texts such as `sha256:…`. One file without such a digest lifts the limit."""
    parts = [text.lower().partition(":") for text in hashes]
    known = all(algorithm == "sha256" and digest for algorithm, _, digest in parts)
    return frozenset(digest for _, _, digest in parts if known)


def check_version(version: Node, newest: int) -> None:
    major = str(version.value).partition(".")[0]
    if not major.isdecimal() or int(major) > newest:
        raise version.error(
            f"is {version.value}, and this pinguard reads the format up to {newest}",
            "upgrade pinguard, or export the lock as a requirements file",
        )


def reach(
    roots: Iterable[tuple[T, Condition]], edges: Callable[[T], Iterable[tuple[T, Condition]]]
) -> dict[T, Condition]:
    """For each node, the condition under which some path leads to it."""
    reached: dict[T, Condition] = {}
    waiting: dict[T, None] = {}

    def arrive(node: T, when: Condition) -> None:
        before = reached.get(node, NEVER)
        if (after := before | when) != before:
            reached[node] = after
            waiting[node] = None

    for node, when in roots:
        arrive(node, when)
    while waiting:
        del waiting[parent := next(iter(waiting))]
        for node, when in edges(parent):
            arrive(node, reached[parent] & when)
    return reached

"""What the formats share: a locked package as a requirement, and the graph walk."""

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
from pinguard.project.reading import Reading, Selection, merge, unchecked
from pinguard.project.spec_syntax import DirectUrl, hashed, is_url, local_path, plain_requirement
from pinguard.project.view import View, join

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True)
class LockFile:
    """A lock file, and the extras and groups to install from it."""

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
        location = place if is_url(place) else join(self.folder, place)
        link = DirectUrl(location, name, marker=when.marker)
        if link.is_folder:
            project = Project.find(location, self.view)
            local = Reading(Step(projects=(canonicalize_name(name),)))
            if project and project.declared.compiles:
                return merge(local, unchecked(f"built from source: {place}", source, name))
            return local
        reading = read_link(link, source, self.view)
        lines = tuple(replace(hashed(line, hashes), locked=True) for line in reading.step.demands)
        return replace(reading, step=Step(demands=lines))


def from_index(
    package: Node, when: Condition, hashes: frozenset[str], indexes: Indexes | None
) -> Reading:
    name, source = package["name"].required(), package["name"].source
    pin = when.restrict(plain_requirement(f"{name}=={package['version'].required()}", source))
    return Reading.of(RequirementLine(pin, source, locked=True, hashes=hashes, indexes=indexes))


def check_version(version: Node, newest: int) -> None:
    major = str(version.value).partition(".")[0]
    if not major.isdecimal() or int(major) > newest:
        problem = f"is {version.value}, and this pinguard reads the format up to {newest}"
        raise version.error(problem, "upgrade pinguard, or export the lock as a requirements file")


def reachable(
    roots: Iterable[tuple[T, Condition]], edges: Callable[[T], Iterable[tuple[T, Condition]]]
) -> dict[T, Condition]:
    """For each node, the condition under which some path leads to it."""
    reached: dict[T, Condition] = {}
    arrivals = list(roots)
    while arrivals:
        widened: dict[T, Condition] = {}
        for node, when in arrivals:
            before = reached.get(node, NEVER)
            if (after := before | when) != before:
                reached[node] = widened[node] = after
        arrivals = [(to, widened[node] & when) for node in widened for to, when in edges(node)]
    return reached

"""Who depends on whom in a set of packages, and through which line each one came."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple, TypeVar

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version

from pinguard.model.artifact import Metadata
from pinguard.model.build import RequirementLine
from pinguard.model.markers import Markers
from pinguard.model.patterns import matches
from pinguard.model.target import Target
from pinguard.verdict.rules import Rules

T = TypeVar("T")
_CUDA_MAJOR = re.compile(r"\bcu(1[0-9])")
"""In `2.8.0+cu128` and in `nvidia-cudnn-cu12`."""


class Edge(NamedTuple):
    name: NormalizedName
    requirement: Requirement
    guessed: bool = False


def reachable(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> dict[T, T | None]:
    """Each node in breadth-first order, with the node from which it was first reached."""
    parents: dict[T, T | None] = dict.fromkeys(start)
    order = list(parents)
    for node in order:
        for neighbour in neighbours(node):
            if neighbour not in parents:
                parents[neighbour] = node
                order.append(neighbour)
    return parents


def is_exact(specifier: SpecifierSet) -> bool:
    return any(each.operator in ("==", "===") and "*" not in each.version for each in specifier)


def exact_version(specifier: SpecifierSet) -> Version:
    return Version(next(iter(specifier)).version)


def is_fixed(requirement: Requirement) -> bool:
    return bool(requirement.url) or is_exact(requirement.specifier)


class Dependencies:
    """What a release requires on one target."""

    def __init__(self, target: Target, rules: Rules, cuda: int | None = None) -> None:
        self.markers = Markers(target)
        self.rules = rules
        toolkit = target.nvcc or target.cuda
        self._cuda = cuda or (toolkit.major if toolkit else None)
        self._for_cuda = cache(partial(Dependencies, target, rules))
        self._known: dict[object, tuple[Metadata, tuple[Edge, ...]]] = {}

    def of(self, metadata: Metadata, extras: Iterable[str] = ()) -> tuple[Edge, ...]:
        # Hashing requirements is slow. The entry keeps `metadata` alive, and so its id unique.
        key = (id(metadata), frozenset(extras))
        if key not in self._known:
            self._known[key] = metadata, tuple(self._edges(metadata, key[1]))
        return self._known[key][1]

    def beside(
        self, names: Collection[NormalizedName], metadata: Callable[[NormalizedName], Metadata]
    ) -> "Dependencies":
        """The same, once a framework is chosen by whose CUDA an sdist's build picks."""
        rules = (rule for rule in self.rules.entries if rule.picks_by in names)
        rule = next((r for r in rules if any(matches(name, r.packages) for name in names)), None)
        if rule is None:
            return self
        framework = metadata(NormalizedName(rule.picks_by))
        words = [framework.version.local or "", *(edge.name for edge in self.of(framework))]
        cuda = next((int(found[1]) for found in map(_CUDA_MAJOR.search, words) if found), None)
        return self if cuda in (None, self._cuda) else self._for_cuda(cuda)

    def _edges(self, metadata: Metadata, extras: frozenset[str]) -> Iterator[Edge]:
        rules = self.rules.of(metadata.name) if metadata.guessed else ()
        certain = {name for rule in rules for name in (rule.compiles_against, rule.picks_by)}
        picks = [pick for rule in rules for pick in rule.build_picks]
        for requirement in metadata.requirements(extras):
            if self.markers.applies(requirement, extras):
                name = canonicalize_name(requirement.name)
                edge = Edge(name, requirement, metadata.guessed and name not in certain)
                yield self._picked(edge, picks)

    def _picked(self, edge: Edge, picks: Iterable[str]) -> Edge:
        for pick in picks:
            family = r"\d+".join(map(re.escape, pick.split("{cuda}")))
            if self._cuda and re.fullmatch(family, edge.name):
                name = canonicalize_name(pick.replace("{cuda}", str(self._cuda)))
                return Edge(name, Requirement(f"{name}{edge.requirement.specifier}"))
        return edge


@dataclass(frozen=True)
class Graph:
    edges: Mapping[NormalizedName, tuple[Edge, ...]]
    lines: Mapping[NormalizedName, RequirementLine]
    """The user's line for each name: a satisfied one, then an exact one, then the last."""
    extras: Mapping[NormalizedName, set[str]]
    """Those that are asked of each package, by the user or by another package."""
    parents: Mapping[NormalizedName, NormalizedName]
    """On a shortest path from one of `lines`."""
    guessed: frozenset[NormalizedName]
    """Reached only through what an sdist's build may yet change."""

    def ancestors(self, name: NormalizedName) -> list[NormalizedName]:
        """From its parent to the package that the user asked for."""
        found = []
        while name in self.parents:
            name = self.parents[name]
            found.append(name)
        return found

    def line_for(self, name: NormalizedName) -> RequirementLine | None:
        return self.lines.get([name, *self.ancestors(name)][-1])

    def pinned_by(self, name: NormalizedName) -> list[NormalizedName]:
        """The packages that pin it to this release, by an unbroken chain of `==`."""
        return self._above([name], lambda edge: not edge.guessed and is_fixed(edge.requirement))

    def dependents(self, names: Iterable[NormalizedName]) -> list[NormalizedName]:
        return self._above(names, lambda _: True)

    def _above(
        self, names: Iterable[NormalizedName], counts: Callable[[Edge], bool]
    ) -> list[NormalizedName]:
        def users(name: NormalizedName) -> Iterable[NormalizedName]:
            return (user for user, edge in self._incoming.get(name, ()) if counts(edge))

        return [name for name, child in reachable(names, users).items() if child]

    @cached_property
    def _incoming(self) -> Mapping[NormalizedName, list[tuple[NormalizedName, Edge]]]:
        incoming = defaultdict(list)
        for parent, edges in self.edges.items():
            for edge in edges:
                incoming[edge.name].append((parent, edge))
        return incoming


def build_graph(
    packages: Mapping[NormalizedName, Metadata],
    lines: Iterable[RequirementLine],
    dependencies: Dependencies,
) -> Graph:
    def satisfied(name: NormalizedName, wanted: Requirement) -> bool:
        """False where a later step has replaced the release that it brought."""
        return wanted.specifier.contains(packages[name].version, prereleases=True)

    def weight(name: NormalizedName, line: RequirementLine) -> tuple[bool, bool]:
        return satisfied(name, line.requirement), is_fixed(line.requirement)

    named = [(line.name, line) for line in lines]
    edges, extras = _edges(packages, named, dependencies.beside(packages, packages.__getitem__))
    roots: dict[NormalizedName, RequirementLine] = {}
    for name, line in named:
        if name in packages and weight(name, line) >= weight(name, roots.get(name, line)):
            roots[name] = line
    parents: dict[NormalizedName, NormalizedName] = {}

    def walk(start: list[NormalizedName], follows: Callable[[Edge], bool]) -> list[NormalizedName]:
        found = reachable(
            start, lambda n: (e.name for e in edges[n] if e.name in edges and follows(e))
        )
        parents.update((name, parent) for name, parent in found.items() if parent)
        return list(found)

    current = [name for name, line in roots.items() if satisfied(name, line.requirement)]
    current = walk(current, lambda e: not e.guessed and satisfied(e.name, e.requirement))
    certain = walk([*current, *roots], lambda edge: not edge.guessed)
    reached = walk(certain, lambda _: True)
    return Graph(edges, roots, extras, parents, frozenset(reached) - frozenset(certain))


def _edges(
    packages: Mapping[NormalizedName, Metadata],
    named: Iterable[tuple[NormalizedName, RequirementLine]],
    dependencies: Dependencies,
) -> tuple[dict[NormalizedName, tuple[Edge, ...]], dict[NormalizedName, set[str]]]:
    extras: dict[NormalizedName, set[str]] = defaultdict(set)
    for name, line in named:
        extras[name].update(map(canonicalize_name, line.requirement.extras))
    edges: dict[NormalizedName, tuple[Edge, ...]] = {}
    pending = deque(packages)
    while pending:
        name = pending.popleft()
        edges[name] = dependencies.of(packages[name], extras[name])
        for edge in edges[name]:
            new = set(map(canonicalize_name, edge.requirement.extras)) - extras[edge.name]
            if new and edge.name in packages:
                extras[edge.name] |= new
                pending.append(edge.name)
    return edges, extras

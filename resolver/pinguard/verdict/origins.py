"""Which of the user's lines brought a release in, or forced the upgrade to it."""

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.utils import NormalizedName

from pinguard.model.build import RequirementLine
from pinguard.verdict.dependencies import Graph, is_fixed, reachable
from pinguard.verdict.environment import Environment

Origin = tuple[RequirementLine | None, list[NormalizedName]]
"""The line, and the packages from the one that it names down to the parent."""


class Origins:
    def __init__(
        self, graph: Graph, environment: Environment, lines: Sequence[RequirementLine]
    ) -> None:
        self._graph = graph
        self._distributions = environment.distributions
        self._applying = set(map(id, lines))
        changes = environment.changes
        self._steps = {c.distribution.name: c.step for c in changes if not c.removes}
        self._replaced = {c.distribution.name: c.distribution.version for c in changes if c.removes}
        self._has_one_step = len(set(map(id, self._steps.values()))) == 1

    def of(self, name: NormalizedName) -> Origin:
        line, chain = self._graph.line_for(name), self._graph.ancestors(name)[::-1]
        version = self._distributions[name].version
        is_pinned = line and not chain and is_fixed(line.requirement)
        if line and is_pinned and line.requirement.specifier.contains(version, prereleases=True):
            return line, chain
        if name not in self._steps or (self._has_one_step and name not in self._replaced):
            return line, chain
        return self._in_its_step(name) or (line, chain)

    def _in_its_step(self, name: NormalizedName) -> Origin | None:
        edges, old = self._graph.edges, self._replaced.get(name)
        asked = (line for line in self._steps[name].demands if id(line) in self._applying)
        lines = {line.name: line for line in asked}
        parents = reachable(lines, lambda each: (edge.name for edge in edges.get(each, ())))
        if name not in parents:
            return None

        def forces(wanted: Requirement) -> bool:
            return old is not None and not wanted.specifier.contains(old, prereleases=True)

        if name in lines and forces(lines[name].requirement):
            return lines[name], []
        needs = ((each, edge) for each in parents for edge in edges.get(each, ()))
        forcing = (each for each, edge in needs if edge.name == name and forces(edge.requirement))
        chain, parent = [], next(forcing, parents[name])
        while parent:
            chain.append(parent)
            parent = parents[parent]
        return lines[chain[-1] if chain else name], chain[::-1]

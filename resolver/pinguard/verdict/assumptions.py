"""Why a failure is not proved, where the image, its Python or its packages are only assumed."""

from packaging.utils import NormalizedName

from pinguard.model.distribution import UNKNOWN_RELEASE
from pinguard.model.finding import Finding, Kind
from pinguard.verdict.dependencies import Graph, is_fixed
from pinguard.verdict.environment import Environment


def why_unproved(finding: Finding, graph: Graph, environment: Environment) -> str | None:
    target = environment.target
    python = target.python

    def is_free(name: NormalizedName) -> bool:
        lines = (graph.lines.get(each) for each in (name, *graph.pinned_by(name)))
        is_pinned = any(line and is_fixed(line.requirement) for line in lines)
        distribution = environment.distributions.get(name)
        return bool(distribution and distribution.artifact) and not is_pinned

    def may_be_replaced(name: NormalizedName) -> bool:
        distribution = environment.distributions.get(name)
        if not distribution or distribution.version.local != UNKNOWN_RELEASE:
            return False
        wanted = [e.requirement for edges in graph.edges.values() for e in edges if e.name == name]
        line = graph.lines.get(name)
        return bool(line and line.requirement.specifier) or any(each.specifier for each in wanted)

    involved = list(filter(None, (finding.package, finding.partner, finding.culprit)))
    if bounded := next(filter(may_be_replaced, involved), None):
        return (
            f"the installer replaces the image's {bounded} if that is outside the range asked for"
        )
    free = next(filter(is_free, involved), None)
    if free and target.unseen and python.unlisted:
        return f"the image may have another release of {free}, which the installer would keep"
    in_python = finding.kind is Kind.MISSING_NAME and not finding.partner
    if python.guessed and (free or in_python or finding.kind is Kind.MISSING_MODULE):
        return f"that holds for Python {python.minor}, which is only assumed"
    return None

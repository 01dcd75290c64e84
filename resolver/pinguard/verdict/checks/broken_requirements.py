"""A bound that an installed package declares, and that the release beside it does not meet."""

from collections.abc import Iterator

from pinguard.facts.table import LISTING
from pinguard.model.distribution import UNKNOWN_RELEASE, Distribution
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.patterns import matches
from pinguard.verdict.dependencies import Edge
from pinguard.verdict.environment import Environment, StepChange
from pinguard.verdict.facts import Facts


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    for name, edges in environment.requirements.items():
        user = environment.distributions[name]
        for edge in {str(edge.requirement.specifier) + edge.name: edge for edge in edges}.values():
            found, bound = environment.distributions.get(edge.name), edge.requirement.specifier
            if not found or edge.guessed or bound.contains(found.version, prereleases=True):
                continue
            if found.version.local == UNKNOWN_RELEASE:
                continue
            own, other = map(environment.installed_by.get, (name, edge.name))
            if environment.changes and not (own or other):
                continue
            if not own and any(o.name == edge.name and o.offers for o in environment.replaced):
                continue  # `replaced_builds` says what this breaks.
            reasons = [
                rule.reason
                for rule in environment.rules.of(name)
                if matches(edge.name, rule.checks_bounds) and not found.version.is_prerelease
                if not rule.read_file or _has(user, rule.read_file, facts)
            ]
            if environment.changes and not reasons and _is_meant(edge, own, other):
                continue
            yield Finding(
                Kind.BROKEN_REQUIREMENT,
                Verdict.FAIL if reasons and name in environment.subjects else Verdict.WARN,
                name,
                user.version,
                f"it requires {edge.name}{bound}, and {found.name} {found.version} is installed",
                missing=(edge.name,),
                detail=reasons[0] if reasons else None,
                hint=f"install {name} and {edge.name} in one step, so that both are resolved",
                summary=f"requires {edge.name}{bound}, not {found.version}",
                source=other.step.source if other else None,
            )


def _has(distribution: Distribution, pattern: str, facts: Facts) -> bool:
    listing = facts.get(LISTING, distribution)
    return isinstance(listing, tuple) and any(matches(path, (pattern,)) for path in listing)


def _is_meant(edge: Edge, own: StepChange | None, other: StepChange | None) -> bool:
    """The user has set the bound aside, with `--no-deps`, a lock or an override."""
    if own and (own.step.no_deps or (other and own.step is other.step)):
        return True
    overrides = (line for each in (own, other) if each for line in each.step.overrides)
    return any(line.name == edge.name for line in overrides)

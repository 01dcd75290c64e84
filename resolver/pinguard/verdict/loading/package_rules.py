"""A package's rules, applied to one release on one target."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.facts.table import LISTING, TEXT
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.finding import Verdict
from pinguard.model.patterns import matches
from pinguard.model.target import Target
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts, cached
from pinguard.verdict.rules import PLACEHOLDER, Rule


class RuleLibrary(NamedTuple):
    patterns: tuple[str, ...]
    """Any one match that loads will do."""
    severity: Verdict
    reason: str


@dataclass
class AppliedRules:
    essential: list[RuleLibrary] = field(default_factory=list)
    opens: list[RuleLibrary] = field(default_factory=list)
    optional: tuple[str, ...] = ()
    unread: list[str] = field(default_factory=list)
    """Why a rule could not be applied."""


@cached
def apply_rules(environment: Environment, facts: Facts, subject: Distribution) -> AppliedRules:
    applied = AppliedRules()
    for rule in environment.rules.of(subject.name):
        applied.optional += rule.optional
        severity = _severity(rule, environment)
        if severity is None or not (rule.essential or rule.opens):
            continue
        values = _read(rule, subject, environment, facts)
        if isinstance(values, Unread):
            applied.unread.append(values.reason)
        elif values is not None:
            applied.essential += [
                _rule_library(text, values, severity, rule) for text in rule.essential
            ]
            applied.opens += [_rule_library(text, values, severity, rule) for text in rule.opens]
    return applied


def _rule_library(text: str, values: dict[str, str], severity: Verdict, rule: Rule) -> RuleLibrary:
    filled = PLACEHOLDER.sub(lambda found: values[found[1]], text)
    return RuleLibrary(tuple(part.strip() for part in filled.split("|")), severity, rule.reason)


def _severity(rule: Rule, environment: Environment) -> Verdict | None:
    if rule.unless and any(matches(name, rule.unless) for name in environment.distributions):
        return None
    if rule.when and not _is_for(rule.when, environment.target):
        return Verdict(rule.elsewhere) if rule.elsewhere else None
    return Verdict(rule.severity)


def _is_for(vendor: str, target: Target) -> bool:
    toolkit, prefix = (target.cuda, "sm_") if vendor == "cuda" else (target.rocm, "gfx")
    return bool(toolkit) or any(g.architecture.startswith(prefix) for g in target.hardware.gpus)


def _read(
    rule: Rule, subject: Distribution, environment: Environment, facts: Facts
) -> dict[str, str] | Unread | None:
    """The values that the rule takes from a wheel; None if it has none, and so does not apply."""
    if not rule.read_pattern:
        return {}
    wheel = environment.distributions.get(NormalizedName(rule.read_package or subject.name))
    if wheel is None or wheel.unread:
        return None
    text = _text(rule.read_file, wheel, facts)
    if not isinstance(text, str):
        return text
    found = re.search(rule.read_pattern, text)
    return found.groupdict("") if found else None


def _text(pattern: str, wheel: Distribution, facts: Facts) -> str | Unread | None:
    if not pattern:
        return "\n".join([wheel.name, *wheel.libraries])
    listing = facts.get(LISTING, wheel)
    if not isinstance(listing, tuple):
        return listing
    member = next((member for member in listing if matches(member, (pattern,))), None)
    return facts.get(TEXT, wheel, member) if member else None

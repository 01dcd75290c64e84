"""A package's rules, applied to one release on one target."""

import re
from dataclasses import dataclass, field
from posixpath import basename
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.facts.table import GPU_SAMPLE, LISTING, TEXT
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, Unread
from pinguard.model.finding import Verdict
from pinguard.model.gpu import GpuCode
from pinguard.model.patterns import matches
from pinguard.model.sonames import stem
from pinguard.model.target import Target
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts, cached
from pinguard.verdict.python.scope import asked_for
from pinguard.verdict.python.walk import walk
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
        severity = severity_of(rule, environment)
        if severity is None or not (rule.essential or rule.opens):
            continue
        values = read_values(rule, subject, environment, facts)
        if isinstance(values, Unread):
            applied.unread.append(values.reason)
        elif values is not None:
            essential = [_rule_library(text, values, severity, rule) for text in rule.essential]
            # A GPU's libraries are opened on use, so for them the import decides nothing.
            if rule.opens and not (rule.when or _is_imported(subject, environment, facts)):
                severity = Verdict.WARN
            opens = [_rule_library(text, values, severity, rule) for text in rule.opens]
            if rule.elsewhere == "other-major" and not is_for(rule.when, environment.target):
                essential, opens = [], [o for o in opens if _has_other_major(o, environment)]
            if (essential or opens) and (not rule.with_gpu_code or _has_gpu_code(subject, facts)):
                applied.essential += essential
                applied.opens += opens
    return applied


def _is_imported(subject: Distribution, environment: Environment, facts: Facts) -> bool:
    if subject.name in asked_for(environment):
        return True
    modules = walk(environment, facts).modules.values()
    return any(each.distribution == subject.name and not each.catches for each in modules)


def filled(text: str, values: dict[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: values[found[1]], text)


def _rule_library(text: str, values: dict[str, str], severity: Verdict, rule: Rule) -> RuleLibrary:
    patterns = tuple(part.strip() for part in filled(text, values).split("|"))
    return RuleLibrary(patterns, severity, rule.reason)


def severity_of(rule: Rule, environment: Environment) -> Verdict | None:
    """None where the rule does not apply."""
    if rule.unless and any(matches(name, rule.unless) for name in environment.distributions):
        return None
    if rule.when and not is_for(rule.when, environment.target):
        return Verdict.WARN if rule.elsewhere else None
    return Verdict(rule.severity)


def is_for(vendor: str, target: Target) -> bool:
    toolkit, prefix = (target.cuda, "sm_") if vendor == "cuda" else (target.rocm, "gfx")
    return bool(toolkit) or any(g.architecture.startswith(prefix) for g in target.hardware.gpus)


def _has_other_major(library: RuleLibrary, environment: Environment) -> bool:
    """The wheels bring the library, but none of them under the number that is opened."""
    stems = set(map(stem, library.patterns))
    paths = (path for each in environment.distributions.values() for path in each.libraries)
    names = [name for name in map(basename, paths) if stem(name) in stems]
    return bool(names) and not any(matches(name, library.patterns) for name in names)


def _has_gpu_code(subject: Distribution, facts: Facts) -> bool:
    sizes = {p: elf.gpu_bytes for p, elf in subject.libraries.items() if isinstance(elf, Elf)}
    if any(sizes.values()):
        return True
    samples = [facts.get(GPU_SAMPLE, subject, path) for path in sizes if sizes[path] is None]
    return any(not isinstance(sample, GpuCode) or sample.size for sample in samples)


def read_values(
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

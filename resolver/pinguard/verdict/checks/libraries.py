"""Libraries, symbol versions and symbols that ld.so would not find, and executable stacks."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import NormalizedName

from pinguard.model.finding import Finding, FixKind, Verdict
from pinguard.model.sonames import toolkit_of
from pinguard.verdict.checks.other_stage import usable
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.linker import linker_for
from pinguard.verdict.loading.package import package_errors
from pinguard.verdict.loading.wording import findings_for


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    read = [subject for subject in usable(environment, facts) if not subject.unread]
    errors = {subject: package_errors(environment, facts, subject) for subject in read}
    if facts.pending:
        return  # Wording a finding searches the image, which is slow.
    linker = linker_for(environment, facts)
    for subject, (decisive, optional) in errors.items():
        for finding in findings_for(subject, decisive, linker, locate=True):
            yield _with_framework(finding, environment)
        for finding in findings_for(subject, optional, linker, locate=False):
            yield replace(finding, severity=Verdict.OK)


def _with_framework(finding: Finding, environment: Environment) -> Finding:
    """A wheel that an sdist picks for its framework's CUDA changes only with that framework."""
    majors = {str(each.major) for each in map(toolkit_of, finding.missing) if each}
    if finding.mend is not FixKind.RELEASE or not majors:
        return finding
    for name, source in environment.distributions.items():
        for rule in environment.rules.of(name) if source.metadata.guessed else ():
            # One that links another CUDA than its name says is at fault itself.
            picks = {pick.replace("{cuda}", n) for pick in rule.build_picks for n in majors}
            if rule.picks_by in environment.distributions and finding.package in picks:
                detail = f"{finding.detail}; {name} picks it for the CUDA of {rule.picks_by}"
                partner = NormalizedName(rule.picks_by)
                return replace(finding, detail=detail, partner=partner, mend=FixKind.PARTNER)
    return finding

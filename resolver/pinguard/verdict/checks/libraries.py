"""Libraries, symbol versions and symbols that ld.so would not find, and executable stacks."""

from collections.abc import Iterator
from dataclasses import replace

from pinguard.model.finding import Finding, Verdict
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
        yield from findings_for(subject, decisive, linker, locate=True)
        for finding in findings_for(subject, optional, linker, locate=False):
            yield replace(finding, severity=Verdict.OK)

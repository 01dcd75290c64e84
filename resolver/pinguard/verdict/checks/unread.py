"""A package whose files are unknown, such as an sdist, is never `ok`."""

from collections.abc import Iterator

from pinguard.model.finding import Finding, not_checked
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    for subject in environment.checked:
        if subject.unread:
            yield not_checked(subject.unread, subject.name, subject.version)

"""An image or a package whose files are unknown, such as an sdist, is never `ok`."""

from collections.abc import Iterator

from pinguard.model.finding import Finding, not_checked
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    if why := environment.target.unseen:
        yield not_checked(
            why.message,
            detail="only what holds on any image was checked",
            hint=why.hint,
            source=why.source,
            summary="the base image was not seen",
        )
    for subject in environment.checked:
        if subject.unread:
            yield not_checked(subject.unread, subject.name, subject.version)

"""Run every check of an audit on a set of wheels."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from posixpath import basename

from pinguard.facts.table import ELF
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, Unread
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.target import Target
from pinguard.verdict.audit import numpy_bound, previous, search_paths, siblings, tags, toolkit
from pinguard.verdict.audit.wheel import AuditedWheel
from pinguard.verdict.facts import Facts
from pinguard.verdict.rules import Rules

CLAIMS: tuple[Callable[[AuditedWheel, Facts], Iterator[Finding]], ...] = (
    toolkit.check,
    tags.check,
    numpy_bound.check,
    search_paths.check,
    siblings.check,
    previous.check,
)


def audit_wheels(
    wheels: Mapping[Distribution, Distribution | None], rules: Rules, blank: Target, facts: Facts
) -> dict[Distribution, list[Finding]]:
    """`wheels` gives each one's like wheel of the release before."""

    def audited(distribution: Distribution) -> AuditedWheel:
        read = {r.path: e for r, e in facts.fetched(ELF).items() if r.distribution == distribution}
        libraries = {**distribution.libraries, **read}
        return AuditedWheel(
            replace(distribution, libraries=libraries), rules.of(distribution.name), blank
        )

    def run() -> dict[Distribution, list[Finding]]:
        alone = {each: audited(each) for each in wheels}
        found = {}
        for each, before in wheels.items():
            others = (w for d, w in alone.items() if d != each and _release(d) == _release(each))
            earlier = audited(before) if before else None
            wheel = replace(alone[each], siblings=tuple(others), previous=earlier)
            found[each] = list(_findings(wheel, facts))
        return found

    return facts.complete(run)


def _release(distribution: Distribution) -> object:
    artifact = distribution.artifact
    return artifact and (artifact.name, artifact.version, artifact.build)


def _findings(wheel: AuditedWheel, facts: Facts) -> Iterator[Finding]:
    libraries = wheel.distribution.libraries
    for path, elf in libraries.items():
        if isinstance(elf, Unread):
            message = f"{basename(path)} could not be read: {elf.reason}"
            yield wheel.finding(Kind.NOT_CHECKED, Verdict.UNCHECKED, message, file=path)
    for finding in (finding for check in CLAIMS for finding in check(wheel, facts)):
        # Read the whole file before blaming it: a partial read only guessed its entries.
        blamed = libraries.get(finding.file or "")
        if finding.file and isinstance(blamed, Elf) and blamed.inferred:
            facts.get(ELF, wheel.distribution, finding.file)
        yield finding

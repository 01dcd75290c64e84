"""The findings that a user has chosen to ignore."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pinguard.model.config import Ignore
from pinguard.model.finding import Finding
from pinguard.model.patterns import matches


def apply_ignores(
    findings: Iterable[Finding], ignores: Sequence[Ignore]
) -> tuple[list[Finding], frozenset[Ignore]]:
    """What is left of the findings, and the ignores that matched."""
    left, used = [], set()
    for finding in findings:
        rest: Finding | None = finding
        for ignore in ignores:
            if rest and finding.package == ignore.package:
                narrowed = _without(rest, ignore)
                if narrowed != rest:
                    used.add(ignore)
                rest = narrowed
        if rest:
            left.append(rest)
    return left, frozenset(used)


def _without(finding: Finding, ignore: Ignore) -> Finding | None:
    if ignore.library is None or ignore.library == finding.kind.value:
        return None
    missing = tuple(name for name in finding.missing if not matches(name, (ignore.library,)))
    if missing == finding.missing:
        return finding
    message = finding.message.replace(", ".join(finding.missing), ", ".join(missing))
    return replace(finding, missing=missing, message=message) if missing else None

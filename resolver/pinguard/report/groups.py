"""Findings that have one cause, across packages."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from pinguard.model.finding import Finding, Verdict

_ORDER = (Verdict.FAIL, Verdict.WARN, Verdict.UNCHECKED, Verdict.OK)


@dataclass(frozen=True)
class FindingGroup:
    severity: Verdict
    detail: str | None
    findings: tuple[Finding, ...]

    @property
    def one_message(self) -> bool:
        return len({finding.message for finding in self.findings}) == 1


def group_findings(findings: Iterable[Finding]) -> list[FindingGroup]:
    """Failures first, then warnings, then what was not checked."""
    groups: dict[Hashable, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: _ORDER.index(finding.severity)):
        what = frozenset(finding.missing) or finding.message
        key = (finding.severity, finding.kind, what, finding.detail)
        groups.setdefault(key, []).append(finding)
    return [
        FindingGroup(group[0].severity, group[0].detail, tuple(group)) for group in groups.values()
    ]

"""From an outcome to what a report says of one target."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from packaging.utils import NormalizedName

from pinguard.api.options import Options
from pinguard.model.config import Config, Ignore
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.report import TargetReport
from pinguard.model.target import Target
from pinguard.solve.outcome import Fetch, Judge, Outcome
from pinguard.targets.hardware.options import parse_capabilities
from pinguard.verdict.rules import load_rules


def judge_for(
    target: Target, options: Options, config: Config, fetch: Fetch | None = None
) -> Judge:
    for module in options.imports:
        if not all(part.isidentifier() for part in module.split(".")):
            message = f"--import {module} is not a module name"
            raise PinguardError(message, hint="write it as in Python, such as PySide6.QtGui")
    return Judge(
        target,
        load_rules(config.rules),
        fetch,
        ignores=config.ignores,
        imports=options.imports,
        required=parse_capabilities(options.require),
    )


def target_report(
    outcome: Outcome, stuck: Mapping[NormalizedName, str] | None = None
) -> TargetReport:
    """`stuck` says, for the packages that no pin mends, what the user must change."""
    target = outcome.trial.environment.target
    findings = tuple(_hinted(finding, target, stuck or {}) for finding in outcome.findings)
    return TargetReport(target, outcome.packages, findings, outcome.optional, notes=target.notes)


def _hinted(finding: Finding, target: Target, stuck: Mapping[NormalizedName, str]) -> Finding:
    if finding.package is None or finding.mend is FixKind.OTHER:
        return finding
    hints = [finding.hint]
    moves = finding.mend is not FixKind.SYSTEM
    if moves and finding.severity is Verdict.FAIL:
        hints.insert(0, stuck.get(finding.package))
    if finding.kind is Kind.MISSING_LIBRARY and (not moves or finding.package in stuck):
        from pinguard.targets.remedies import remedy

        hints.append(remedy(target, finding.missing, finding.package))
    return replace(finding, hint="; or ".join(filter(None, hints)) or None)


def unused_ignores(config: Config, used: Iterable[Ignore]) -> list[str]:
    return [
        f"{f'{each.source}: ' if each.source else ''}the ignore for "
        f"{' and '.join(filter(None, [each.package, each.library]))} matches no finding"
        for each in sorted(set(config.ignores) - set(used), key=config.ignores.index)
    ]

"""From the result of the checks to what a report says of one target."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from packaging.utils import NormalizedName

from pinguard.api.options import Options
from pinguard.model.config import Config, Ignore
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.remedy import Remedy
from pinguard.model.report import TargetReport
from pinguard.model.target import Target
from pinguard.targets.hardware.options import parse_capabilities
from pinguard.verdict.checker import Checker, CheckResult
from pinguard.verdict.rules import load_rules

if TYPE_CHECKING:  # The bundle has none.
    from pinguard.wheels.repository import Repository


def checker_for(
    target: Target, options: Options, config: Config, repository: "Repository | None" = None
) -> Checker:
    for module in options.imports:
        if not all(part.isidentifier() for part in module.split(".")):
            message = f"--import {module} is not a module name"
            raise PinguardError(message, hint="write it as in Python, such as PySide6.QtGui")
    return Checker(
        target,
        load_rules(config.rules),
        repository.answers if repository else None,
        ignores=config.ignores,
        imports=options.imports,
        required=parse_capabilities(options.require),
        store=repository.cache if repository else None,
    )


def target_report(
    result: CheckResult, unfixed: Mapping[NormalizedName, Sequence[Remedy]] | None = None
) -> TargetReport:
    """`unfixed` has what is left to the user, for each package that no pin fixes."""
    target = result.environment.target
    findings = tuple(_with_remedies(each, target, unfixed or {}) for each in result.findings)
    return TargetReport(target, result.packages, findings, result.optional, notes=target.notes)


def _with_remedies(
    finding: Finding, target: Target, unfixed: Mapping[NormalizedName, Sequence[Remedy]]
) -> Finding:
    if finding.package is None or finding.mend is FixKind.OTHER:
        return finding
    moves = finding.mend is not FixKind.SYSTEM
    manual = unfixed.get(finding.package, ()) if moves and finding.severity is Verdict.FAIL else ()
    for_image = None
    if finding.kind is Kind.MISSING_LIBRARY and (not moves or finding.package in unfixed):
        from pinguard.targets.remedies import remedy  # Its tables are slow to load.

        for_image = remedy(target, finding.missing, finding.package)
    return finding.with_remedies(*manual, *finding.remedies, for_image)


def unused_ignores(config: Config, used: Iterable[Ignore]) -> list[str]:
    return [
        f"{f'{each.source}: ' if each.source else ''}the ignore for "
        f"{' and '.join(filter(None, [each.package, each.library]))} matches no finding"
        for each in sorted(set(config.ignores) - set(used), key=config.ignores.index)
    ]

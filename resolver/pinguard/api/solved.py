"""A job with its solution, which `check` hands on to the search for fixes."""

from typing import NamedTuple

from pinguard.api.jobs import Job
from pinguard.api.results import target_report
from pinguard.model.finding import Finding, FixKind
from pinguard.model.report import TargetReport
from pinguard.solve.solver import Solution


class SolvedJob(NamedTuple):
    job: Job
    solution: Solution | None
    """None if nothing in it needs a fix: a solution is large."""

    @property
    def problems(self) -> list[Finding]:
        """The findings that need a fix. Each has its remedies, except pins."""
        if self.solution is None:
            return []
        result = self.solution.result
        unfixed = {each.package: () for each in result.failures if each.package}
        return [each for each in target_report(result, unfixed).findings if each.needs_fix]


def is_left_to_pin(finding: Finding, report: TargetReport) -> bool:
    """A pin fixes it, and it is not a system library that the Dockerfile could install."""
    can_install = finding.mend is FixKind.SYSTEM and report.build and report.build.dockerfile
    return bool(finding.moves) and not can_install

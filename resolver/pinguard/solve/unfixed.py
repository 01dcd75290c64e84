"""What to tell the user about a failure that no pin fixes."""

from collections import defaultdict

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.finding import Finding
from pinguard.model.remedy import Advice, ChangeLine, Remedy
from pinguard.solve.failures import fails_alone
from pinguard.solve.movable import pinning_line, sides
from pinguard.solve.restrictions import major
from pinguard.solve.solver import Solution, Solver


class TriedReleases:
    def __init__(self, solver: Solver, *, allow_major: bool) -> None:
        self._solver = solver
        self._allow_major = allow_major
        self._failing: dict[NormalizedName, set[Version]] = defaultdict(set)
        self._failing_alone: dict[NormalizedName, set[Version]] = defaultdict(set)

    def add(self, solution: Solution) -> Solution:
        versions = solution.installation.versions
        for failure in solution.result.failures:
            for name in (failure.package, failure.partner):
                if name and name in versions:
                    self._failing[name].add(versions[name])
                    if fails_alone(failure):
                        self._failing_alone[name].add(versions[name])
        return solution

    def remedies(self, failure: Finding, solution: Solution, obstacle: str | None) -> list[Remedy]:
        lines = {name: pinning_line(name, solution) for name in sides(failure, solution)}
        free = (name for name, line in lines.items() if not line)
        advice = obstacle or "; ".join(self._how_far(name, solution) for name in free)
        changes = [ChangeLine(line) for line in lines.values() if line]
        return [Advice(advice), *changes] if advice else [*changes]

    def _how_far(self, name: NormalizedName, solution: Solution) -> str:
        """That no release passes is said only if each one was read, and fails by itself."""
        allowed = list(self._solver.dry_run.offered(name, solution.installation, allowed=True))
        if allowed and self._failing_alone[name].issuperset(allowed):
            return f"no allowed release of {name} passes"
        chosen = solution.installation.choices[name].version
        oldest = min(self._failing[name], default=chosen)
        text = f"no fix was found in {name} {chosen}"
        text += f" back to {oldest}" if oldest < chosen else ""
        older = next((version for version in allowed if version < oldest), None)
        if older is None:
            return text
        if major(older) < major(chosen) and not self._allow_major:
            return f"{text}, and another major was not tried (see --allow-major)"
        return f"{text}, and older releases were not checked"

"""For an installed environment: the one command that repairs it, checked as a build would be."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement

from pinguard.api.installed import installed_report
from pinguard.api.jobs import Job
from pinguard.api.options import Options
from pinguard.api.run import open_repository, solver_for
from pinguard.api.settings import find_config, over
from pinguard.model.build import Build, RequirementLine, Step
from pinguard.model.finding import Finding, Verdict
from pinguard.model.remedy import AddRequirement, Fix
from pinguard.model.report import Report, TargetReport
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.failures import causes
from pinguard.solve.own_lines import OwnLineSearch
from pinguard.solve.solver import Solution, Solver
from pinguard.verdict.dependencies import Dependencies, build_graph
from pinguard.verdict.rules import load_rules


def with_command(options: Options) -> Report:
    """`check`'s report, with the command as the fix of each failure that it ends."""
    report = installed_report(options, "none nearby was found to pass")
    [target] = report.targets
    failures = [f for f in target.findings if f.severity is Verdict.FAIL and f.package]
    if not failures:
        return report
    config = find_config((), options)
    options = over(options, config.defaults)
    job = Job(None, None, Build(), target.target, Path(), config, options, False, False)
    with open_repository(options, go_on=False) as repository:
        solver = partial(solver_for, job, repository=repository)
        repair = _Repair(solver, _involved(job, failures), options.allow_major)
        for failure in failures:
            repair.take(failure)
        report = replace(report, bytes_downloaded=repository.bytes_downloaded)
    command = shlex.join([*_installer(target), *repair.asked])
    fix = Fix(command, command=command)
    findings = (
        replace(each, fixes=(fix,)) if causes([each]) <= repair.gone else each
        for each in target.findings
    )
    return replace(report, targets=(replace(target, findings=tuple(findings)),))


def _involved(job: Job, failures: Sequence[Finding]) -> list[str]:
    """What fails, and what depends on that. pip would not keep the latter's bounds by itself."""
    target = job.target
    installed = {each.name: each.metadata for each in target.files.installed(target.python)}
    lines = [RequirementLine(Requirement(name)) for name in installed]
    graph = build_graph(installed, lines, Dependencies(target, load_rules(job.config.rules)))
    names = installed.keys() & {n for f in failures for n in (f.package, f.partner, f.culprit)}
    return sorted({*names, *graph.dependents(names)})


class _Repair:
    def __init__(
        self, solver_for: Callable[[Sequence[Step]], Solver], names: list[str], allow_major: bool
    ) -> None:
        self._solver_for, self._names, self._allow_major = solver_for, names, allow_major
        self.asked: list[str] = []
        self.gone: set[object] = set()

    def take(self, failure: Finding) -> None:
        with suppress(UnresolvableError):
            steps = self._steps(self.asked)
            now = self._solver_for(steps).solve()
            own, before = causes([failure]), causes(now.result.failures)
            for after in self._candidates(failure, steps, now) if own & before else ():
                if (left := causes(after.result.failures)) <= before - own:
                    self.gone |= before - left
                    self.asked = _new_releases(after)
                    return

    def _candidates(self, failure: Finding, steps: list[Step], now: Solution) -> Iterable[Solution]:
        for remedy in failure.remedies:
            if isinstance(remedy, AddRequirement) and not remedy.replaces:
                yield self._solver_for(self._steps([*self.asked, remedy.name])).solve()
        held = now.installation.versions
        search = OwnLineSearch(self._solver_for, steps, now, held, self._allow_major)
        yield from (move.solution for move in search.moves(failure))

    def _steps(self, asked: Sequence[str]) -> list[Step]:
        return [Step(tuple(RequirementLine(Requirement(each)) for each in (*asked, *self._names)))]


def _new_releases(solution: Solution) -> list[str]:
    """Without those that follow from another's `==`."""
    graph, choices = solution.result.graph, solution.installation.choices
    new = {name: choice.version for name, choice in choices.items() if choice.artifact}
    return [f"{n}=={new[n]}" for n in sorted(new) if new.keys().isdisjoint(graph.pinned_by(n))]


def _installer(report: TargetReport) -> list[str]:
    """uv makes environments without pip."""
    python = report.target.python.command or "python"
    if any(package.name == "pip" for package in report.packages):
        return [python, "-m", "pip", "install"]
    return ["uv", "pip", "install", "--python", python]

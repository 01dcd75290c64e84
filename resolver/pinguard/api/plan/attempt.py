"""One image: the releases and OS packages with which the requirements pass on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.api.plan.recipe import Recipe
from pinguard.api.results import target_report
from pinguard.model.build import RequirementLine
from pinguard.model.finding import Finding, FixKind, Kind, Verdict
from pinguard.model.markers import Markers
from pinguard.model.remedy import AddOsPackages, AddRequirement, Combined, Remedy, SetVariable
from pinguard.model.sonames import gpu_vendor
from pinguard.solve.solver import Solution, Solver
from pinguard.verdict.checker import Checker, CheckResult
from pinguard.verdict.checks import driver, gpu_code


@dataclass(frozen=True)
class Attempt:
    recipe: Recipe
    failures: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()
    solver: Solver | None = field(default=None, repr=False)
    solution: Solution | None = field(default=None, repr=False)
    """None if the failures came before anything was resolved."""
    passed_over: tuple[tuple[NormalizedName, Version, Finding], ...] = ()
    """Newer releases, each with its failure."""
    notes: tuple[str, ...] = ()

    @property
    def lacks_toolkit(self) -> bool:
        return any(map(is_for_toolkit, (*self.failures, *self.warnings)))

    @property
    def rank(self) -> tuple[int, int, list[Version]]:
        """Higher is better: fewer failures, a GPU that is used, and then newer releases."""
        versions = self.solution.installation.versions if self.solution else {}
        chosen = [versions.get(line.name, Version("0")) for line in self.recipe.step.demands]
        idle = sum(map(leaves_gpu_idle, self.warnings)) + self.lacks_toolkit
        return -len(self.failures), -idle, chosen


def is_for_toolkit(finding: Finding) -> bool:
    return any(name == "nvcc" or gpu_vendor(name) for name in finding.missing)


def leaves_gpu_idle(finding: Finding) -> bool:
    kinds = (Kind.DRIVER_TOO_OLD, Kind.NO_GPU_CODE)
    return finding.kind in kinds and finding.mend is FixKind.RELEASE


class GpuChecker(Checker):
    """It fails a requested package that would fall back to the CPU, so that the search moves it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.only_warned: set[Finding] = set()

    def check(self, *given: Any, **named: Any) -> CheckResult:
        result = super().check(*given, **named)
        raised = {
            each: replace(each, severity=Verdict.FAIL)
            for each in result.findings
            if each.severity is Verdict.WARN and leaves_gpu_idle(each)
            if each.package in result.environment.requested
        }
        self.only_warned.update(raised.values())
        findings = tuple(raised.get(each, each) for each in result.findings)
        failed = (*result.failed_checks, *((driver.check, gpu_code.check) if raised else ()))
        return result._replace(findings=findings, failed_checks=tuple(dict.fromkeys(failed)))


def with_remedies(recipe: Recipe, result: CheckResult) -> Recipe:
    """Add the OS packages, variables and requirements that the findings ask for."""
    findings = (each for each in target_report(result).findings if each.package)
    remedies = list(_parts(remedy for each in findings for remedy in each.remedies))
    packages = (
        name for each in remedies if isinstance(each, AddOsPackages) for name in each.packages
    )
    variables = (each for each in remedies if isinstance(each, SetVariable))
    added = (
        each.name for each in remedies if isinstance(each, AddRequirement) and not each.replaces
    )
    lines = (*recipe.step.demands, *(RequirementLine(Requirement(name)) for name in added))
    return replace(
        recipe,
        step=replace(recipe.step, demands=tuple(dict.fromkeys(lines))),
        os_packages=tuple(sorted({*recipe.os_packages, *packages})),
        variables=tuple(dict.fromkeys((*recipe.variables, *variables))),
    )


def _parts(remedies: Iterable[Remedy]) -> Iterator[Remedy]:
    for each in remedies:
        if isinstance(each, Combined):
            yield from _parts(each.parts if each.all_needed else each.parts[:1])
        else:
            yield each


def frozen(recipe: Recipe, solution: Solution) -> Recipe:
    """With each release pinned, and without the lines that do not apply."""
    installation = solution.installation
    asked = {line.name for line in installation.lines}
    versions = {n: v for n, v in installation.versions.items() if installation.choices[n].step}

    def pinned(line: RequirementLine) -> RequirementLine:
        wanted, name = line.requirement, line.name
        if wanted.url or name not in versions:
            return line
        extras = f"[{','.join(wanted.extras)}]"
        return replace(line, requirement=Requirement(f"{name}{extras}=={versions[name]}"))

    markers = Markers(solution.result.environment.target)
    others = [
        RequirementLine(Requirement(f"{n}=={v}")) for n, v in versions.items() if n not in asked
    ]
    demands = tuple(pinned(d) for d in recipe.step.demands if markers.applies(d.requirement))
    if recipe.step.overrides:  # pip has no overrides, so it must not resolve again.
        step = replace(recipe.step, demands=(*demands, *others), constraints=(), no_deps=True)
    else:
        step = replace(recipe.step, demands=demands, constraints=tuple(others))
    return replace(recipe, step=step)

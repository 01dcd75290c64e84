"""From the chosen attempt to a plan: its Dockerfile, the check of that, and the reasons."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.api.plan.attempt import Attempt, frozen
from pinguard.api.plan.recipe import Recipe, dockerfile, in_context, index_urls, takes_system_python
from pinguard.api.plan.renames import renames_between
from pinguard.api.plan.search import ImageSearch
from pinguard.api.results import checker_for, target_report
from pinguard.data import table
from pinguard.model.build import Build, Step, UncheckedStep
from pinguard.model.finding import Verdict
from pinguard.model.gpu import NVIDIA, Hardware
from pinguard.model.plan import HeldBack, ImagePlan
from pinguard.model.report import TargetReport
from pinguard.model.target import Target
from pinguard.model.text import listed
from pinguard.net.urls import is_remote, without_secrets
from pinguard.solve.solver import Solution, Solver
from pinguard.verdict.gpu.builds import toolkit_named_in
from pinguard.verdict.gpu.drivers import runs_cuda


def checked_plan(attempt: Attempt, search: ImageSearch, asked: Step, build: Build) -> ImagePlan:
    assert attempt.solution
    base = search.images.base(attempt.recipe.image)
    recipe = _with_build_tools(frozen(attempt.recipe, attempt.solution), attempt.solution, base)
    text = dockerfile(recipe, base)
    left_out = tuple(
        replace(each, reason=f"it is not in the plan: {each.reason}", system_libraries=False)
        for each in build.gaps
        if each.python_packages
    )
    report = _check(text, recipe.step, search, left_out)
    notes = (*attempt.notes, *_notes(recipe.step, build, search.hardware))
    notes += tuple(_too_new(report))
    return ImagePlan(
        text,
        replace(report, notes=(*report.notes, *notes)),
        recipe.os_packages,
        index_urls(recipe.step),
        tuple(_held_back(attempt, asked)),
        renames_between(asked.demands, attempt.recipe.step.demands),
    )


def _with_build_tools(recipe: Recipe, solution: Solution, base: Target) -> Recipe:
    environment, tools = solution.result.environment, table("plan")["source-builds"]
    sdists = [d.name for d in environment.checked if d.artifact and not d.artifact.is_wheel]
    if not sdists:
        return recipe
    headers = [f"python{recipe.python}-dev"] if takes_system_python(base) else []
    packages = tuple(sorted({*recipe.os_packages, *tools["os-packages"], *headers}))
    against = {rule.compiles_against for name in sdists for rule in environment.rules.of(name)}
    needs = [f"{n}=={v}" for n, v in solution.installation.versions.items() if n in against]
    return replace(
        recipe, os_packages=packages, build_needs=(*needs, *tools["tools"]) if needs else ()
    )


def _check(
    text: str, planned: Step, search: ImageSearch, left_out: tuple[UncheckedStep, ...]
) -> TargetReport:
    """Read it back like any Dockerfile, but take the indexes, with their logins, as planned."""
    images, repository = search.images, search.repository
    build, target = images.read(text)
    urls = {line.requirement.name: line for line in planned.demands if line.requirement.url}
    steps = [
        replace(
            step,
            demands=tuple(
                urls.get(d.requirement.name) or replace(d, source=None) for d in step.demands
            ),
            indexes=planned.indexes,
            projects=planned.projects,
            source=None,
        )
        for step in build.steps
    ]
    target = replace(target, hardware=search.hardware)
    checker = checker_for(target, images.options, images.config, repository)
    gaps = (*(replace(each, source=None) for each in build.gaps), *left_out)
    solver = Solver(repository, checker, steps, gaps, offline_ok=repository.goes_on)
    return target_report(solver.solve().result)


def _notes(step: Step, build: Build, hardware: Hardware) -> Iterator[str]:
    if not hardware.machines:
        yield "no --machine was named, so no GPU or driver was checked"
    nvidia = (m for m in hardware.machines if any(g.vendor == NVIDIA for g in m.hardware.gpus))
    if names := [machine.name for machine in nvidia if not machine.hardware.driver]:
        yield f"no driver was named, or checked, for {listed(names)}"
    if build.dockerfile:
        yield "only the Python packages of the old Dockerfile are kept; --image migrates all of it"
    if step.projects:
        yield f"the Dockerfile installs the dependencies of {listed(step.projects)}, not its code"
    indexes = step.indexes
    urls = [url for url in (indexes.index_url, *indexes.extra_index_urls) if url]
    local = [url for url in urls if not is_remote(url)]
    local += [url for url in indexes.find_links if not (is_remote(url) or in_context(url))]
    if local:
        yield f"the build cannot reach {listed(local)}, which the Dockerfile leaves out"
    urls += [*indexes.find_links, *(line.requirement.url or "" for line in step.demands)]
    if any(is_remote(url) and without_secrets(url) != url for url in urls):
        yield "the Dockerfile has no credentials; give pip a .netrc as a build secret"


def _too_new(report: TargetReport) -> Iterator[str]:
    """No check fails such a wheel by itself, but it is a sign of a build for that CUDA."""
    for package in report.packages:
        cuda = toolkit_named_in(package.name)
        if cuda and cuda.vendor == NVIDIA.toolkit and package.verdict is Verdict.OK:
            drivers = ((name, each.driver) for name, each in report.target.hardware.machines)
            if old := [name for name, d in drivers if d and not runs_cuda(d, cuda.major)]:
                yield f"{package.name} is for {cuda}, which the driver of {listed(old)} cannot run"


def _held_back(attempt: Attempt, asked: Step) -> Iterator[HeldBack]:
    """Of what was asked for, and of what the search moved."""
    assert attempt.solver
    assert attempt.solution
    installation = attempt.solution.installation
    names = (line.name for line in attempt.recipe.step.demands)
    moved = (name for name, _, _ in attempt.passed_over)
    for name in dict.fromkeys((*moved, *(() if asked.no_deps else names))):
        version = installation.versions.get(name)
        newest = next(attempt.solver.dry_run.offered(name, installation), None)
        if version and newest and Version(newest.public) > Version(version.public):
            yield HeldBack(name, version, newest, _reason(name, newest, attempt, asked))


def _reason(name: NormalizedName, newest: Version, attempt: Attempt, asked: Step) -> str:
    assert attempt.solver
    reasons = []
    lines = attempt.solver.dry_run.finders[0].applying((*asked.demands, *asked.constraints), [name])
    for line in lines:
        if line.requirement.url or not line.requirement.specifier.contains(newest, True):
            where = f" at {line.source}" if line.source else ""
            reasons.append(f"{newest} is outside {line.requirement}{where}")
            break
    failed = [(v, f) for each, v, f in attempt.passed_over if each == name]
    if failed:
        version, finding = max(failed, key=lambda each: each[0])
        subject = version if finding.package == name else f"with {version}, {finding.package}"
        on = f" ({listed(finding.machines)})" if finding.machines else ""
        reasons.append(f"{subject}: {finding.summary or finding.message}{on}")
    planned = (line.requirement for line in attempt.recipe.step.demands if line.name == name)
    bound = next((each for each in planned if newest not in each.specifier), None)
    why = f"is outside {bound}" if bound else "does not resolve beside the plan's other releases"
    return "; ".join(reasons) or f"{newest} {why}"

"""A verdict on each release of one package."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from packaging.version import Version

from pinguard.api.options import Options
from pinguard.api.results import target_report
from pinguard.api.run import open_repository
from pinguard.api.single import Single, gpu_architectures, single
from pinguard.model.errors import LimitError
from pinguard.model.finding import Finding, Verdict
from pinguard.model.report import Package, Pin, Report, TargetReport
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.failures import is_about_provider
from pinguard.solve.pin_search import find_pins
from pinguard.solve.pins import under
from pinguard.solve.restrictions import Restrictions
from pinguard.wheels.zip.directory import InvalidArchiveError

DEFAULT_LIMIT = 30
_AT_ONCE = 6


def releases(
    requirement: str, options: Options | None = None, *, limit: int | None = None
) -> Report:
    """The rows, newest first, are the target's `packages`. A row covers its dependencies too."""
    options = options or Options()
    with open_repository(options, go_on=False) as repository:
        one = single(requirement, options, repository)
        versions = _versions(one)
        shown = versions[: limit or DEFAULT_LIMIT]
        pool = ThreadPoolExecutor(_AT_ONCE, "pinguard-release")
        try:
            rows = list(pool.map(partial(_row, one), shown))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        notes = [*one.target.notes, *repository.notes]
        if len(shown) < len(versions):
            count = f"{len(shown)} of {len(versions)}"
            notes.append(f"these are the newest {count}; --limit shows more")
        report = TargetReport(
            one.target,
            tuple(package for package, _ in rows),
            tuple(dict.fromkeys(finding for _, findings in rows for finding in findings)),
            notes=tuple(notes),
            warnings=tuple(repository.warnings),
        )
        return Report((report,), repository.bytes_downloaded)


def _versions(one: Single) -> list[Version]:
    requirement = one.line.requirement
    if requirement.url:
        return [one.repository.direct(requirement.url).version]
    dry_run = one.solver().dry_run
    finder = dry_run.finders[0]
    if next(finder.choices(one.name, requirement.specifier), None) is None:
        dry_run.install(Restrictions())  # It raises with the reason.
    pre = True if one.options.pre else None
    return list(requirement.specifier.filter(finder.releases(one.name), prereleases=pre))


def _row(one: Single, version: Version) -> tuple[Package, tuple[Finding, ...]]:
    name, solver = one.name, one.solver()
    exactly = Pin(name, f"==={version}", "")
    try:
        solution = solver.solve(under([exactly]))
    except (UnresolvableError, LimitError, InvalidArchiveError) as error:
        finder = solver.dry_run.finders[0]
        installable = one.line.requirement.url or finder.best_file(name, version, yanked=True)
        why = error.message if installable else "has no file for this target"
        return Package(name, version, Verdict.UNCHECKED, why), ()
    result = solution.result
    own = next(package for package in result.packages if package.name == name)
    worst = max((own, *result.packages), key=lambda package: package.verdict.rank)
    reason = own.reason if worst is own else f"{worst.name} {worst.version} {worst.reason}"
    if any(map(is_about_provider, result.failures)):
        pinned = find_pins(solver, solution, allow_major=one.options.allow_major, given=[exactly])
        if not pinned.solution.result.failures:
            reason = f"{reason}; passes with {' '.join(map(str, pinned.pins))}"
    distribution = result.distributions[name]
    if distribution.artifact and distribution.artifact.yanked is not None:
        reason = "; ".join(filter(None, [reason, "yanked"]))
    # GPU code is most of a wheel, so it is read only when a GPU is named.
    found = gpu_architectures(result, distribution) if one.target.hardware.gpus else ()
    row = replace(own, verdict=worst.verdict, reason=reason, architectures=found)
    return row, target_report(result).findings

"""A verdict on each release of one package."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinguard.api.options import Options
from pinguard.api.results import target_report
from pinguard.api.run import open_repository
from pinguard.api.single import Single, gpu_architectures, single
from pinguard.model.errors import LimitError
from pinguard.model.finding import Finding, Verdict
from pinguard.model.report import Package, Report, TargetReport
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.restrictions import Restrictions
from pinguard.wheels.zip.directory import InvalidArchiveError

DEFAULT_LIMIT = 30
_AT_ONCE = 6


def releases(
    requirement: str, options: Options | None = None, *, limit: int | None = None
) -> Report:
    """The rows, newest first, are the target's `packages`. A row covers its dependencies too."""
    options = options or Options()
    with open_repository(options) as repository:
        wanted = single(requirement, options, repository)
        versions = _versions(wanted)
        shown = versions[: limit or DEFAULT_LIMIT]
        pool = ThreadPoolExecutor(_AT_ONCE, "pinguard-release")
        try:
            rows = list(pool.map(partial(_row, wanted), shown))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        notes = [*wanted.target.notes, *repository.notes]
        if len(shown) < len(versions):
            notes.append(
                f"these are the newest {len(shown)} of {len(versions)}; --limit shows more"
            )
        report = TargetReport(
            wanted.target,
            tuple(package for package, _ in rows),
            tuple(dict.fromkeys(finding for _, findings in rows for finding in findings)),
            notes=tuple(notes),
            warnings=tuple(repository.warnings),
        )
        return Report((report,), repository.bytes_downloaded)


def _versions(wanted: Single) -> list[Version]:
    requirement = wanted.line.requirement
    if requirement.url:
        return [wanted.repository.direct(requirement.url).version]
    dry_run = wanted.solver().dry_run
    finder = dry_run.finders[0]
    if next(finder.choices(wanted.name, requirement.specifier), None) is None:
        dry_run.install(Restrictions())  # It raises with the reason.
    pre = True if wanted.options.pre else None
    return list(requirement.specifier.filter(finder.releases(wanted.name), prereleases=pre))


def _row(wanted: Single, version: Version) -> tuple[Package, tuple[Finding, ...]]:
    name, solver = wanted.name, wanted.solver()
    try:
        result = solver.solve(Restrictions({name: SpecifierSet(f"==={version}")})).result
    except (UnresolvableError, LimitError, InvalidArchiveError) as error:
        finder = solver.dry_run.finders[0]
        installable = wanted.line.requirement.url or finder.best_file(name, version, yanked=True)
        why = error.message if installable else "has no file for this target"
        return Package(name, version, Verdict.UNCHECKED, why), ()
    own = next(package for package in result.packages if package.name == name)
    worst = max((own, *result.packages), key=lambda package: package.verdict.rank)
    reason = own.reason if worst is own else f"{worst.name} {worst.version} {worst.reason}"
    distribution = result.distributions[name]
    if distribution.artifact and distribution.artifact.yanked is not None:
        reason = "; ".join(filter(None, [reason, "yanked"]))
    # GPU code is most of a wheel, so it is read only when a GPU is named.
    found = gpu_architectures(result, distribution) if wanted.target.hardware.gpus else ()
    row = replace(own, verdict=worst.verdict, reason=reason, architectures=found)
    return row, target_report(result).findings

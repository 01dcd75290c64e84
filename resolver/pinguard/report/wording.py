"""What the formats share. Phrases are raw: each format makes them safe in its own way."""

from collections import Counter
from collections.abc import Hashable, Iterable
from posixpath import join, normpath
from shlex import quote

from packaging.version import Version

from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.report import Report, TargetReport
from pinguard.model.sonames import gpu_vendor
from pinguard.model.source import Source
from pinguard.model.target import Target
from pinguard.model.text import listed, redact

LONGEST_LIST = 6
LONGEST_REASON = 60
"""Of a reason that is given in the closing line."""

KIND_TITLES = {
    Kind.MISSING_LIBRARY: "A shared library is missing",
    Kind.MISSING_VERSION: "A library is too old for a symbol version",
    Kind.MISSING_SYMBOL: "A symbol is defined nowhere",
    Kind.EXECUTABLE_STACK: "A library asks for an executable stack",
    Kind.DRIVER_TOO_OLD: "The GPU driver is too old",
    Kind.NO_GPU_CODE: "There is no code for the GPU",
    Kind.BUILD_MISMATCH: "A build does not fit where it is meant to run",
    Kind.MISSING_CAPABILITY: "A required capability is missing",
    Kind.NOT_CHECKED: "Not checked",
    Kind.MISSING_MODULE: "A Python module is missing",
    Kind.MISSING_NAME: "A module lacks a name",
    Kind.ABI_MISMATCH: "A package was built for another release of its dependency",
    Kind.FILE_CONFLICT: "Two wheels write the same files",
    Kind.BROKEN_REQUIREMENT: "An installed package's requirement is not met",
}

_COUNTED_AS = {
    Verdict.OK: "ok",
    Verdict.FAIL: "failed",
    Verdict.WARN: "warned",
    Verdict.UNCHECKED: "not checked",
}
# The rest of an image's environment can hold secrets.
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "GLIBC_TUNABLES")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def size(byte_count: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if byte_count >= scale:
            return f"{byte_count / scale:.1f} {unit}"
    return counted(byte_count, "byte")


def minor(version: Version | None) -> str | None:
    """`12.9` for 12.9.1, and `12` where no more is known."""
    return ".".join(map(str, version.release[:2])) if version else None


def traits(target: Target) -> str:
    if not target.arch:
        return ""  # An audit has no target.
    facts = [
        target.cuda and f"CUDA {minor(target.cuda)}",
        target.cudnn and f"cuDNN {target.cudnn.major}",
        target.rocm and f"ROCm {minor(target.rocm)}",
        f"Python {target.python.minor}{'t' if target.python.free_threaded else ''}",
        f"{target.libc.family} {target.libc.version}",
        target.arch,
    ]
    if machines := machine_names(target):
        facts.append(listed(machines))
    else:
        facts.append(target.hardware.driver and f"driver {target.hardware.driver}")
        facts.append(", ".join(dict.fromkeys(gpu.architecture for gpu in target.hardware.gpus)))
    return " · ".join(fact for fact in facts if fact)


def machine_names(target: Target) -> list[str]:
    return [machine.name for machine in target.hardware.machines]


def on_machines(finding: Finding) -> str | None:
    return f"on {', '.join(finding.machines)}" if finding.machines else None


def interpreter(target: Target) -> str | None:
    return target.python.command or target.python.executable


def target_name(report: TargetReport) -> str:
    name = report.target.name
    return f"{report.label}: {name}" if report.label and report.label != name else name


def notes(report: TargetReport) -> list[str]:
    return list(dict.fromkeys((*report.target.notes, *report.notes)))


def subject(finding: Finding) -> str:
    """The release that a finding is about, else its place in the build."""
    if finding.package is None:
        return str(finding.source or "the target")
    return f"{finding.package} {finding.version}" if finding.version else finding.package


def trail(finding: Finding) -> str:
    """How the release came in: `Dockerfile:32 → transformer-engine[pytorch]`."""
    if finding.package is None:
        return ""
    return " → ".join(([str(finding.source)] if finding.source else []) + list(finding.chain))


def message(finding: Finding) -> str:
    """With a long list cut short."""
    return finding.message.replace(", ".join(finding.missing), listed(finding.missing), 1)


def fixes(finding: Finding) -> list[str]:
    """A line for each checked remedy. The hint has those that were not checked."""
    checked = [*map(str, finding.moves), *map(str, finding.fixes)]
    return [*checked, finding.hint] if finding.hint and not finding.fixes else checked


def explanation(finding: Finding, report: TargetReport | None) -> list[str]:
    """All about one finding, for formats that show each by itself."""
    lines = [f"{subject(finding)}: {message(finding)}" if finding.package else message(finding)]
    lines += filter(None, (finding.detail, on_machines(finding)))
    if finding.chain:
        lines.append(f"required by {' → '.join(finding.chain)}")
    lines += [f"fix: {fix}" for fix in fixes(finding)]
    return [*lines, f"target: {target_name(report)}"] if report else lines


def place(finding: Finding, report: TargetReport | None) -> Source | None:
    """The line that brought it in, else the line that chose the image."""
    if finding.source or report is None or report.build is None:
        return finding.source
    dockerfile = report.build.dockerfile
    return report.build.image_source or (Source(dockerfile.as_posix()) if dockerfile else None)


def repository_path(source: Source, folder: str) -> str:
    """`folder` is the working folder, as seen from the root of the repository."""
    return normpath(join(folder, redact(source.path)))


def unread_reasons(report: TargetReport) -> dict[str, list[str]]:
    """The packages that were not checked, under each reason that can be said in a few words."""
    said = {f.package: f.summary for f in report.findings if f.kind is Kind.NOT_CHECKED}
    reasons: dict[str, list[str]] = {}
    for package in report.packages:
        reason = said.get(package.name) or package.reason
        if package.verdict is Verdict.UNCHECKED and reason and len(reason) <= LONGEST_REASON:
            reasons.setdefault(reason, []).append(package.name)
    return {reason: list(dict.fromkeys(names)) for reason, names in reasons.items()}


def counts(verdicts: Iterable[Verdict]) -> str:
    tally = Counter(verdicts)
    return ", ".join(f"{tally[v]} {word}" for v, word in _COUNTED_AS.items() if tally[v])


def tally(report: TargetReport) -> str:
    """`40 ok, 1 failed, 1 not checked (built from source: transformer-engine-torch).`"""
    names = {package.name for package in report.packages}
    others = [finding for finding in report.findings if finding.package not in names]
    # A package that could not be looked up has no release, and so no row.
    unresolved = {finding.package: finding.severity for finding in others if finding.package}
    text = counts([*(p.verdict for p in report.packages), *unresolved.values()]) or "No packages"
    if reasons := unread_reasons(report):
        text += f" ({'; '.join(f'{why}: {listed(names)}' for why, names in reasons.items())})"
    if rest := counts(finding.severity for finding in others if finding.package is None):
        text += f"; of the image and its build, {rest}"
    return f"{text}."


def partial(report: TargetReport) -> str | None:
    """`Partial result: torch was not judged: its index does not answer.`"""
    if report.complete:
        return None
    # What the user asked for comes before what it brings along.
    findings = sorted(report.unjudged, key=lambda finding: len(finding.chain))
    names = list(dict.fromkeys(f.package or subject(f) for f in findings))
    explained = {name for names in unread_reasons(report).values() for name in names}
    if explained.issuperset(names) and report.verdict is Verdict.FAIL:
        return None
    said = f"Partial result: {listed(names)} {'was' if len(names) == 1 else 'were'} not judged"
    reason, *others = {(f.summary or f.message).rstrip(".") for f in findings}
    return f"{said}." if others or explained.issuperset(names) else f"{said}: {reason}."


def _next_step(report: TargetReport, written: bool) -> str | None:
    if any(fix.replacements for finding in report.findings for fix in finding.fixes):
        return "Run `pinguard fix` to make the changes."
    if report.file is None and report.constraints and report.verdict is Verdict.FAIL:
        if report.unwired:
            return "The pins do not reach the installer: run `pinguard init`."
        return "Run `pinguard pin` to write the fix."
    by_hand = not (report.build and report.build.dockerfile)
    if report.file and report.constraints and written and by_hand:
        return f"Install with `-c {quote(report.file.path.as_posix())}`."
    return None


def closing(report: TargetReport, *, written: bool = True) -> str:
    return " ".join(filter(None, (tally(report), partial(report), _next_step(report, written))))


def partial_targets(report: Report) -> str | None:
    """For the end of a report, so that a complete last target does not speak for the others."""
    incomplete = (each for each in report.targets if not each.complete)
    names = list(dict.fromkeys(each.label or each.target.name for each in incomplete))
    return f"Partial results: {listed(names)}." if names and len(report.targets) > 1 else None


def skipped_builds(report: Report) -> str:
    return f"{counted(len(report.skipped), 'build')} not checked at all."


def file_state(report: TargetReport, *, written: bool) -> str | None:
    """What `pin` did to its file, or would do."""
    if report.file is None:
        return None
    path = report.file.path.as_posix()
    if not report.file.changed:
        return f"{path} is up to date"
    if written:
        return f"{'Wrote' if report.file.before is None else 'Updated'} {path}"
    return f"{path} would {'be created' if report.file.before is None else 'change'}"


def by_cause(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Grouped across packages: failures first, then warnings, then what was not checked."""
    order = (Verdict.FAIL, Verdict.WARN, Verdict.UNCHECKED, Verdict.OK)
    groups: dict[Hashable, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: order.index(finding.severity)):
        what = frozenset(finding.missing) or finding.message
        key = (finding.severity, finding.kind, what, finding.detail, finding.machines)
        groups.setdefault(key, []).append(finding)
    return list(groups.values())


def gpu_libraries(target: Target) -> dict[str, str]:
    """Soname to path, for the CUDA and ROCm libraries in the loader's cache."""
    return {name: path for name, path in sorted(target.ld_cache.items()) if gpu_vendor(name)}


def loader_variables(target: Target) -> dict[str, str]:
    return {name: target.env[name] for name in _LOADER_VARIABLES if name in target.env}

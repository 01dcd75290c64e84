"""Workflow commands, which GitHub Actions shows as annotations on a file and line."""

from collections.abc import Iterable, Iterator

from pinguard.model.finding import Finding, Verdict
from pinguard.model.report import Report, TargetReport
from pinguard.model.source import Source
from pinguard.report import wording
from pinguard.report.page import inert

_LEVELS = {Verdict.FAIL: "error", Verdict.WARN: "warning"}


def annotations(report: Report, *, written: bool = True, folder: str = ".") -> str:
    """`folder` is the working folder, as seen from the root of the repository."""
    lines = [line for each in report.targets for line in _lines(each, written, folder)]
    if report.skipped:
        lines += [_annotation(finding, None, folder) for finding in report.skipped]
        lines.append(wording.skipped_builds(report))
    return "".join(f"{line}\n" for line in lines)


def _annotation(finding: Finding, report: TargetReport | None, folder: str) -> str:
    level = _LEVELS.get(finding.severity, "notice")
    title = f"{wording.KIND_TITLES[finding.kind]}: {wording.subject(finding)}"
    lines = wording.explanation(finding, report)
    return _command(level, title, lines, wording.place(finding, report), folder)


def _lines(report: TargetReport, written: bool, folder: str) -> Iterator[str]:
    for finding in report.findings:
        yield _annotation(finding, report, folder)
    for warning in report.warnings:
        yield _command("warning", "pinguard", [warning], None, folder)
    if partial := wording.partial(report):
        lines = [partial, f"target: {wording.target_name(report)}"]
        yield _command("warning", "pinguard", lines, None, folder)
    if report.file and report.file.changed:
        lines = [str(wording.file_state(report, written=written))]
        lines += [f"+ {pin}: {pin.reason}" for pin in report.file.added]
        lines += [f"- {pin}: {pin.reason}" for pin in report.file.lifted]
        source = Source(report.file.path.as_posix())
        yield _command("notice" if written else "error", "pinguard pin", lines, source, folder)
    yield inert(f"{wording.target_name(report)}: {wording.closing(report, written=written)}")


def _command(
    level: str, title: str, lines: Iterable[str], source: Source | None, folder: str
) -> str:
    properties = {
        "file": source and wording.repository_path(source, folder),
        "line": source and source.line,
        "title": title,
    }
    given = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items() if value)
    return f"::{level} {given}::{'%0A'.join(map(_data, lines))}"


def _data(text: str) -> str:
    """As in packages/core/src/command.ts of actions/toolkit."""
    return inert(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")

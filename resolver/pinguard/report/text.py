"""What `check`, `pin` and `releases` show a person."""

from collections.abc import Hashable, Iterable, Sequence

from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.report import Move, Report, TargetReport
from pinguard.model.text import LONGEST_MESSAGE_LIST, listed
from pinguard.report import wording
from pinguard.report.page import VERDICT_STYLES, Page, Span, Style, verdict_span

INDENT = 6
LONGEST_GROUP = 10
"""Of the packages that are shown under one cause, unless they fail."""

_SHORTENED = (Kind.MISSING_SYMBOL, Kind.MISSING_VERSION)
"""Their messages give demangled names, or only the newest version."""
_LABELS = {
    Verdict.OK: "OK  ",
    Verdict.WARN: "WARN",
    Verdict.UNCHECKED: "NOT CHECKED",
    Verdict.FAIL: "FAIL",
}


def verdicts(report: Report, *, verbose: bool = False, written: bool = True) -> Page:
    """The result of `check` or `pin`. `written` is false for a `pin` that left its files alone."""
    page = Page()
    shown: set[Hashable] = set()
    for target in report.targets:
        heading(page, target)
        if verbose:
            packages(page, target)
        for group in wording.by_cause(target.avoided):
            _group(page, Span("AVOIDED", Style.GREEN), group, [], verbose)
        if verbose:
            findings(page, target, verbose=True)
        else:
            _new_findings(page, target, shown)
        _pins(page, target, written)
        _warnings(page, target)
        if verbose:
            _downloaded(page, report, target)
        page.line(wording.closing(target, written=written))
    if partial := wording.partial_targets(report):
        page.gap()
        page.line(partial)
    skipped(page, report)
    return page


def releases(report: Report, *, verbose: bool = False) -> Page:
    page = Page()
    for target in report.targets:
        heading(page, target)
        page.table(
            (
                f"{package.name} {package.version}",
                verdict_span(package.verdict),
                " ".join(package.architectures),
                package.reason or "",
            )
            for package in target.packages
        )
        page.gap()
        if verbose:
            findings(page, target, verbose=True)
            _downloaded(page, report, target)
        _warnings(page, target)
        total = wording.counted(len(target.packages), "release")
        page.line(f"{total}: {wording.counts(row.verdict for row in target.packages)}.")
    skipped(page, report)
    return page


def heading(page: Page, report: TargetReport) -> None:
    target = report.target
    page.gap()
    page.line(Span(wording.target_name(report), Style.BOLD), "  ", wording.traits(target))
    if interpreter := wording.interpreter(target):
        page.line(Span(f"interpreter: {interpreter}", Style.DIM))
    for note in wording.notes(report):
        page.line(Span(f"note: {note}", Style.DIM))
    page.gap()


def findings(page: Page, report: TargetReport, *, verbose: bool) -> None:
    causes(page, report.findings if verbose else _not_in_closing_line(report), verbose=verbose)
    if verbose:
        for finding in report.optional:
            said = f"optional: {wording.subject(finding)}: {wording.message(finding)}"
            page.line(Span(said, Style.DIM))
        page.gap()


def _new_findings(page: Page, report: TargetReport, shown: set[Hashable]) -> None:
    """What an earlier target has shown is only named, unless it fails."""
    found = _not_in_closing_line(report)
    again = [each for each in found if each.severity is not Verdict.FAIL and _gist(each) in shown]
    causes(page, (each for each in found if each not in again), verbose=False)
    for verdict in Verdict.WARN, Verdict.UNCHECKED:
        names = (f.package or wording.subject(f) for f in again if f.severity is verdict)
        if subjects := list(dict.fromkeys(names)):
            page.line(_label(verdict), f"  as above: {listed(subjects)}")
            page.gap()
    shown.update(map(_gist, found))


def _gist(finding: Finding) -> Hashable:
    return finding.severity, wording.subject(finding), finding.message, finding.detail


def causes(page: Page, found: Iterable[Finding], *, verbose: bool) -> None:
    for group in wording.by_cause(found):
        fixes = (fix for finding in group for fix in wording.fixes(finding))
        _group(page, _label(group[0].severity), group, fixes, verbose)


def warning(page: Page, message: str, *, indent: int = 0) -> None:
    page.line(Span("warning:", Style.YELLOW), " ", message, indent=indent)


def _label(verdict: Verdict) -> Span:
    return Span(_LABELS[verdict], VERDICT_STYLES[verdict])


def _not_in_closing_line(report: TargetReport) -> list[Finding]:
    """An unread package with no further detail is named only in the closing line."""
    reasons = wording.unread_reasons(report).values()
    named = {name for names in reasons if len(names) <= wording.LONGEST_LIST for name in names}

    def is_named(finding: Finding) -> bool:
        # An image that was not seen is the one cause of all the libraries that are in doubt.
        if report.target.unseen and finding.incidental and finding.missing:
            return finding.package in named
        has_more = finding.hint or finding.file or finding.detail
        return finding.kind is Kind.NOT_CHECKED and finding.package in named and not has_more

    return [finding for finding in report.findings if not is_named(finding)]


def _group(
    page: Page, label: Span, group: Sequence[Finding], fixes: Iterable[str], verbose: bool
) -> None:
    first = group[0]
    one_message = all(finding.message == first.message for finding in group)
    whole = verbose or first.severity is Verdict.FAIL or len(group) <= LONGEST_GROUP
    shown = group if whole else group[: LONGEST_GROUP - 1]
    for finding in shown:
        trail = wording.trail(finding)
        where = Span(f"   ({trail})" if trail else "", Style.DIM)
        page.line(label, "  ", Span(wording.subject(finding), Style.BOLD), where)
        if not one_message:
            page.line(wording.message(finding), indent=INDENT)
    if not whole:
        page.line(label, f"  {len(group) - len(shown)} more, which --verbose lists")
    if one_message:
        page.line(wording.message(first), indent=INDENT)
    if verbose and (first.kind in _SHORTENED or len(first.missing) > LONGEST_MESSAGE_LIST):
        for name in first.missing:
            page.line(Span(f"- {name}", Style.DIM), indent=INDENT)
    for line in filter(None, (first.detail, wording.on_machines(first))):
        page.line(line, indent=INDENT)
    for fix in dict.fromkeys(fixes):
        page.line(Span("fix:", Style.GREEN), " ", fix, indent=INDENT)
    page.gap()


def packages(page: Page, report: TargetReport) -> None:
    page.table(
        (
            verdict_span(package.verdict),
            f"{package.name} {package.version}" if report.target.arch else str(package.wheel),
            Span(" ".join(package.architectures), Style.DIM),
        )
        for package in report.packages
    )
    page.gap()


def _warnings(page: Page, report: TargetReport) -> None:
    for message in report.warnings:
        warning(page, message)
    page.gap()


def _pins(page: Page, report: TargetReport, written: bool) -> None:
    if report.file is None:
        return
    state = wording.file_state(report, written=written)
    if not report.constraints:
        state = f"{state} (no pin {'helps' if report.verdict is Verdict.FAIL else 'is needed'})"
    page.line(Span(str(state), Style.BOLD))
    added = {str(pin) for pin in report.file.added}
    rows = [
        (Span(f"+ {pin}", Style.GREEN) if str(pin) in added else f"  {pin}", pin.reason)
        for pin in report.constraints
    ]
    rows += [(Span(f"- {pin}", Style.RED), f"lifted: {pin.reason}") for pin in report.file.lifted]
    page.table(rows, indent=2)
    page.gap()
    moves(page, report.moves)


def moves(page: Page, moved: Sequence[Move]) -> None:
    if not moved:
        return
    page.line(Span("What moves", Style.BOLD))
    changed = (move for move in moved if move.before and move.after)
    page.table(((move.name, f"{move.before} → {move.after}") for move in changed), indent=4)
    added = [f"{move.name} {move.after}" for move in moved if not move.before]
    removed = [f"{move.name} {move.before}" for move in moved if not move.after]
    for label, names in (("added", added), ("removed", removed)):
        if names:
            page.line(Span(f"{label}: {', '.join(names)}", Style.DIM), indent=4)
    page.gap()


def skipped(page: Page, report: Report) -> None:
    page.gap()
    for finding in report.skipped:
        where = Span(f"   ({finding.source})" if finding.source else "", Style.DIM)
        page.line(_label(finding.severity), "  ", finding.message, where)
        if finding.hint:
            page.line(Span("fix:", Style.GREEN), " ", finding.hint, indent=INDENT)
        page.gap()
    if report.skipped:
        page.line(wording.skipped_builds(report))


def _downloaded(page: Page, report: Report, target: TargetReport) -> None:
    if target is report.targets[-1]:
        page.line(Span(f"Downloaded {wording.size(report.bytes_downloaded)}.", Style.DIM))

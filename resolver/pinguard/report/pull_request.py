"""The title and body of the pull request that proposes the result of `pin` or `fix`."""

import re
from collections.abc import Sequence

from pinguard.model.finding import Finding, FixKind, Verdict
from pinguard.model.remedy import Fix
from pinguard.model.report import Pin, Report, TargetReport
from pinguard.model.text import one_line
from pinguard.report import markdown, wording
from pinguard.report.markdown import Section, code, joined, prose, section
from pinguard.report.page import inert

LONGEST_TITLE = 200
"""GitHub takes 256 characters, GitLab and Gitea 255."""
LONGEST_BODY = 65_536
"""GitHub's limit, which is the lowest."""

# A title has no code spans, and it becomes a commit's subject: `@name`, `#1`, `[skip ci]`.
_ACTIVE_IN_A_TITLE = re.compile(r"[@#`*~$%&\[\]]|!(?=[0-9])|<(?=[A-Za-z/!])|:(?=[:/])")
_CUT = "Some lines were left out to fit. The command below prints them all."


def title(report: TargetReport) -> str:
    """`Skip transformer-engine-cu12 2.6.0: needs CUDA 13, the image has 12.9`."""
    return _as_title(_headline(report))


def title_for_fixes(fixes: Sequence[tuple[Finding, Fix]]) -> str:
    """`Fix onnxruntime-gpu 1.27.0: needs CUDA 13, the image has 12.9`."""
    return _as_title(f"Fix {_causes([finding for finding, _ in fixes])}")


def _as_title(headline: str) -> str:
    text = _ACTIVE_IN_A_TITLE.sub(lambda hit: f"\\x{ord(hit[0]):x}", one_line(headline))
    return text if len(text) <= LONGEST_TITLE else f"{text[: LONGEST_TITLE - 3]}..."


def body(
    report: TargetReport, *, command: str, notes: Sequence[str] = (), limit: int = LONGEST_BODY
) -> str:
    """At most `limit` bytes of UTF-8, so no more characters either.

    `command` reproduces the change. `notes` are plain text, with commands between backticks.
    No line starts with a slash, which GitLab would run as a quick action.
    """
    sections = [
        _opening(report),
        section("Why", markdown.entries(report.avoided)),
        *(markdown.pins(report.file) if report.file else ()),
        markdown.moves(report.moves),
        section("What was checked", _checked(report)),
        *markdown.problems(report),
        markdown.notes(report, notes),
    ]
    return _fitted(sections, command, limit)


def body_for_fixes(
    fixes: Sequence[tuple[Finding, Fix]],
    after: Report,
    *,
    command: str,
    notes: Sequence[str],
    limit: int,
) -> str:
    """As `body`. `after` is the report under the edits."""
    lines = [
        f"- {code(str(fix.source or 'the lock'))}: {code(fix.description)}, because "
        f"{code(wording.subject(finding))} {prose(finding.summary or wording.message(finding))}."
        for finding, fix in fixes
    ]
    checked = [
        f"- {code(wording.target_name(t))}: {prose(wording.tally(t))}" for t in after.targets
    ]
    sections = [
        section("What changes, and why", list(dict.fromkeys(lines))),
        section("Checked again with these edits", checked),
        *(each for target in after.targets for each in markdown.problems(target)),
        markdown.notes(after.targets[0], notes),
    ]
    return _fitted(sections, command, limit)


def _fitted(sections: list[Section], command: str, limit: int) -> str:
    ending = section("To reproduce", [f"    {inert(command)}"])
    whole = joined([*sections, ending])
    if _size(whole) <= limit:
        return whole
    ending = [_CUT, "", *ending] if _size(joined([ending])) < limit // 2 else [_CUT]
    return joined([*_shortened(sections, limit - _size(joined([ending]))), ending])[:limit]


def _headline(report: TargetReport) -> str:
    added, lifted = (report.file.added, report.file.lifted) if report.file else ((), ())
    if added:
        pinned = {pin.name for pin in added}
        # Where only its partner moves, the package of the finding is not skipped.
        skipped = (each for each in report.avoided if each.mend is not FixKind.PARTNER)
        reasons = [each for each in skipped if pinned & {each.package, each.partner}]
        if not reasons:
            return f"Pin {added[0]}{_others(added)}: {added[0].reason}"
        return f"Skip {_causes(reasons)}"
    if lifted:
        return f"Lift {lifted[0]}{_others(lifted)}: {lifted[0].reason}"
    return f"Update the constraints for {wording.target_name(report)}"


def _causes(findings: Sequence[Finding]) -> str:
    first, more = findings[0], len({finding.package for finding in findings}) - 1
    others = f" and {wording.counted(more, 'other package')}" if more else ""
    return f"{wording.subject(first)}{others}: {first.summary or wording.message(first)}"


def _others(pins: Sequence[Pin]) -> str:
    return f" and {wording.counted(len(pins) - 1, 'other pin')}" if len(pins) > 1 else ""


def _opening(report: TargetReport) -> Section:
    file = code(report.file.path.as_posix()) if report.file else "the constraints"
    image = f"{code(report.target.name)} ({prose(wording.traits(report.target))})"
    source = report.build and report.build.image_source
    chosen = f", which {code(str(source))} chooses" if source else ""
    return [f"This changes {file} for {image}{chosen}."]


def _checked(report: TargetReport) -> list[str]:
    moved = {move.name for move in report.moves if move.after}
    lines = []
    for verdict, outcome in (
        (Verdict.OK, "Read and checked, with nothing missing"),
        (Verdict.WARN, "Read and checked, with the warnings below"),
        (Verdict.UNCHECKED, "Moved without being fully checked"),
        (Verdict.FAIL, "Moved, and failing all the same"),
    ):
        group = [p for p in report.packages if p.name in moved and p.verdict is verdict]
        if group:
            releases = ", ".join(code(f"{package.name} {package.version}") for package in group)
            lines.append(f"- {outcome}: {releases}.")
    return [*lines, f"- All packages under the new constraints: {prose(wording.tally(report))}"]


def _shortened(sections: list[Section], room: int) -> list[Section]:
    """Each section keeps its first lines. What a short one leaves goes to the longer ones."""
    present = [lines for lines in sections if lines]
    kept: dict[int, Section] = {}
    by_size = sorted(enumerate(present), key=lambda entry: _size(joined([entry[1]])))
    for number, lines in by_size:
        share = room // (len(present) - len(kept))
        kept[number], used = [], 1
        for line in lines:
            if used + _size(line) + 1 > share:
                break
            kept[number].append(line)
            used += _size(line) + 1
        room -= used
    return [kept[number] for number in sorted(kept)]


def _size(text: str) -> int:
    return len(text.encode())

"""The result of `check` or `pin` for a job summary or a comment, and a pull request's parts."""

import re
from collections.abc import Iterable, Sequence

from pinguard.model.finding import Finding, Verdict
from pinguard.model.report import ConstraintFile, Move, Report, TargetReport
from pinguard.report import wording
from pinguard.report.page import inert

Section = list[str]
"""A heading and its lines. It stays well-formed when lines are cut from its end."""

_TITLES = {Verdict.FAIL: "Fails", Verdict.WARN: "Warnings", Verdict.UNCHECKED: "Not checked"}
_COMMAND = r"(?:apt-get install|dnf install|apk add)(?: [\w+-]+(?:\.[\w+-]+)*)+"
_TOKEN = re.compile(
    rf"(?<!\S)(?:`(?P<quoted>[^`]+)`|(?P<command>{_COMMAND}))(?P<stop>[.,:;]?)(?!\S)|\S+"
)
# An underscore between two letters or digits is no emphasis.
_PLAIN_WORD = re.compile(r"[A-Za-z0-9]+(?:[-'_][A-Za-z0-9]+|\.(?:post|dev)?[0-9]+)*|[→·]")
_OPENERS = "("
_CLOSERS = ".,:;)"


def markdown(report: Report, *, verbose: bool = False, written: bool = True) -> str:
    sections: list[Section] = []
    for target in report.targets:
        name = f"## pinguard: {code(wording.target_name(target))}"
        traits = prose(wording.traits(target.target))
        sections.append([name, "", traits] if traits else [name])
        sections += [[prose(wording.closing(target, written=written))], *problems(target)]
        sections.append(section("Avoided", entries(target.avoided)))
        if target.file:
            sections.append([prose(f"{wording.file_state(target, written=written)}.")])
            sections += [*pins(target.file), moves(target.moves)]
        if verbose:
            sections.append(section("Optional parts that cannot load", entries(target.optional)))
        sections.append(notes(target))
    if report.skipped:
        sections += [[f"## pinguard: {wording.skipped_builds(report)}"], entries(report.skipped)]
    return joined(sections)


def joined(sections: Iterable[Section]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def section(title: str, lines: Sequence[str]) -> Section:
    return [f"### {title}", "", *lines] if lines else []


def problems(report: TargetReport) -> list[Section]:
    return [
        section(title, entries([f for f in report.findings if f.severity is severity]))
        for severity, title in _TITLES.items()
    ]


def entries(findings: Iterable[Finding]) -> list[str]:
    lines = []
    for group in wording.by_cause(findings):
        for finding in group:
            sentence = "; ".join(filter(None, (wording.message(finding), finding.detail)))
            lines.append(f"- **{code(wording.subject(finding))}**: {prose(sentence)}")
            trail = wording.trail(finding)
            is_audited = finding.wheel and trail.endswith(finding.wheel)
            about = {
                "on": ", ".join(map(code, finding.machines)),
                "required by": None if is_audited else prose(trail),
                "wheel": finding.wheel and code(finding.wheel),
                "file": finding.file and code(finding.file),
            }
            lines += [f"  - {name}: {value}" for name, value in about.items() if value]
            lines += [f"  - fix: {prose(fix)}" for fix in wording.fixes(finding)]
    return lines


def pins(file: ConstraintFile) -> list[Section]:
    return [
        section(title, [f"- {code(str(pin))}: {prose(pin.reason)}" for pin in changed])
        for title, changed in (("Pins added", file.added), ("Pins lifted", file.lifted))
    ]


def moves(moved: Sequence[Move]) -> Section:
    rows = [
        f"| {_cell(move.name)} | {move.before or 'not installed'} | {move.after or 'removed'} |"
        for move in sorted(moved, key=lambda move: not (move.before and move.after))
    ]
    head = ["| Package | Before | After |", "|---|---|---|"]
    return section("What moves", [*head, *rows] if rows else [])


def notes(report: TargetReport, more: Sequence[str] = ()) -> Section:
    said = dict.fromkeys((*more, *report.warnings, *wording.notes(report)))
    return section("Notes", [f"- {prose(note)}" for note in said])


def code(text: str) -> str:
    text = inert(text).strip() or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def prose(text: str) -> str:
    """Put every word that is not plainly a word or a number into a code span.

    A backslash does not stop a forge from turning `@name`, `#1` or a URL into a mention or a link.
    """
    return _TOKEN.sub(_word, inert(text).strip())


def _cell(text: str) -> str:
    """In a table a bar ends the cell, even inside a code span."""
    return prose(text.replace("|", "\\x7c"))


def _word(token: re.Match[str]) -> str:
    if whole := token["quoted"] or token["command"]:
        return code(whole) + token["stop"]
    word = token[0]
    start = len(word) - len(word.lstrip(_OPENERS))
    core = word[start:].rstrip(_CLOSERS)
    if not core:
        return code(word)
    starts_a_list = token.start() == 0 and core.isdigit() and word != core
    if _PLAIN_WORD.fullmatch(core) and not starts_a_list:
        return word
    return word[:start] + code(core) + word[start + len(core) :]

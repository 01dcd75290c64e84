"""The result of `plan`, as text and as Markdown."""

import re
from dataclasses import replace

from pinguard.model.finding import Finding
from pinguard.model.plan import FleetPlan, ImagePlan, Migration, Refusal
from pinguard.model.report import TargetReport
from pinguard.model.text import listed
from pinguard.report import markdown, text, wording
from pinguard.report.markdown import code, prose, section
from pinguard.report.page import Page, Span, Style, inert


def plan_page(result: FleetPlan, *, verbose: bool = False) -> Page:
    page = Page()
    for number, plan in enumerate(result.plans, 1):
        text.heading(page, _titled(plan, number, result))
        if verbose:
            text.packages(page, plan.report)
        if result.migration:
            _findings(page, "What breaks on the new image", result.migration.breaks)
            text.moves(page, result.migration.moves)
        elif plan.split:
            _findings(page, _split(plan.split), plan.split.findings)
        for title, rows in _choices(plan).items():
            page.line(Span(title, Style.BOLD))
            page.table(rows, indent=4)
            page.gap()
        if result.migration:
            page.diff(result.migration.diff.splitlines())
        else:
            for line in plan.dockerfile.splitlines():
                page.line(line)
        page.gap()
        for command in result.migration.commands if result.migration else ():
            page.line(Span("then:", Style.GREEN), " ", command)
        text.findings(page, plan.report, verbose=verbose)
        page.line(wording.closing(plan.report))
    for refusal in () if result.migration else result.unserved:
        _findings(page, _no_plan(refusal), refusal.findings)
    if closing := _closing(result):
        page.gap()
        page.line(closing)
    return page


def plan_markdown(result: FleetPlan) -> str:
    sections = []
    for number, plan in enumerate(result.plans, 1):
        report = _titled(plan, number, result)
        heading = f"## pinguard: {code(wording.target_name(report))}"
        sections += [[heading, "", prose(wording.traits(report.target))]]
        sections += [[prose(wording.closing(report))]]
        if plan.split:
            sections.append(
                section(prose(_split(plan.split)), markdown.entries(plan.split.findings))
            )
        for title, rows in _choices(plan).items():
            sections.append(section(title, [f"- {code(a)}: {prose(b)}" for a, b in rows]))
        if result.migration:
            sections += _migration(result.migration)
        else:
            sections.append(section("Dockerfile", _fenced("dockerfile", plan.dockerfile)))
        sections += [*markdown.problems(report), markdown.notes(report)]
    for refusal in () if result.migration else result.unserved:
        sections.append([f"## {prose(_no_plan(refusal))}", "", *markdown.entries(refusal.findings)])
    return markdown.joined([*sections, [prose(each) for each in [_closing(result)] if each]])


def _migration(migration: Migration) -> list[markdown.Section]:
    return [
        section("What breaks on the new image", markdown.entries(migration.breaks)),
        markdown.moves(migration.moves),
        section("Diff", _fenced("diff", migration.diff) if migration.diff else []),
        section("Then run", [f"- {code(command)}" for command in migration.commands]),
    ]


def _fenced(language: str, content: str) -> list[str]:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", content)))
    return [fence + language, *(inert(line.expandtabs()) for line in content.splitlines()), fence]


def _titled(plan: ImagePlan, number: int, result: FleetPlan) -> TargetReport:
    return replace(plan.report, label=f"Plan {number}") if result.plans[1:] else plan.report


def _findings(page: Page, title: str, findings: tuple[Finding, ...]) -> None:
    page.gap()
    if findings:
        page.line(Span(f"{title}:", Style.BOLD))
        text.causes(page, findings, verbose=False)


def _choices(plan: ImagePlan) -> dict[str, list[tuple[str, str]]]:
    tables = {
        "Renamed": [(each.before, f"→ {each.after}") for each in plan.renames],
        "Not the newest": [(f"{each.name} {each.version}", each.reason) for each in plan.held_back],
    }
    return {title: rows for title, rows in tables.items() if rows}


def _split(refusal: Refusal) -> str:
    return f"{refusal.machine} cannot join plan 1, which forces the split"


def _no_plan(refusal: Refusal) -> str:
    return f"No plan for {refusal.machine}" if refusal.machine else "No plan"


def _closing(result: FleetPlan) -> str | None:
    if result.migration or not (result.unserved or result.plans[1:]):
        return None
    served = wording.counted(sum(len(plan.machines) for plan in result.plans), "machine")
    said = f"{wording.counted(len(result.plans), 'plan')} for {served}" if result.plans else ""
    names = listed([each.machine for each in result.unserved if each.machine])
    if said:
        return f"{said}; none for {names}." if names else f"{said}."
    return f"No plan for {names}." if names else "No plan."

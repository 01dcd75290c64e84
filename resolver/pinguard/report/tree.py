"""What `inspect` shows: each library of a wheel over the tree of what it needs."""

from collections.abc import Sequence

from pinguard.model.elf import Elf, Unread
from pinguard.model.finding import Verdict
from pinguard.model.inspection import InspectedLibrary, Inspection, Link
from pinguard.model.report import TargetReport
from pinguard.report import text
from pinguard.report.page import VERDICT_STYLES, Page, Span, Style, verdict_span


def tree(inspection: Inspection) -> Page:
    page = Page()
    package = inspection.package
    text.heading(page, TargetReport(inspection.target))
    for library in inspection.libraries:
        _library(page, library)
        page.gap()
    if not inspection.libraries and package.verdict is Verdict.OK:
        page.line("It holds no shared library.")
    page.line(
        Span(package.wheel or f"{package.name} {package.version}", Style.BOLD),
        ": ",
        verdict_span(package.verdict),
        f" ({package.reason})" if package.reason else "",
    )
    return page


def _library(page: Page, library: InspectedLibrary) -> None:
    page.line(Span(library.path, Style.BOLD), Span(f"  ({library.role})", Style.DIM))
    if isinstance(library.facts, Unread):
        page.line(Span("not read:", Style.CYAN), " ", library.facts.reason, indent=2)
        return
    facts = _facts(library.facts) | {"GPU code": " ".join(library.architectures)}
    page.table(((Span(name, Style.DIM), value) for name, value in facts.items() if value), indent=2)
    _branches(page, library.links, "  ")


def _facts(elf: Elf) -> dict[str, str]:
    return {
        "machine": elf.machine,
        "soname": elf.soname or "",
        "modules": " ".join(elf.modules),
        "rpath": ":".join(elf.rpath),
        "runpath": ":".join(elf.runpath),
        "defines": " ".join(elf.version_defs),
        "stack": "executable" if elf.executable_stack else "",
        "needs": "inferred from its string table" if elf.inferred else "",
    }


def _branches(page: Page, links: Sequence[Link], stem: str) -> None:
    for number, link in enumerate(links, 1):
        last = number == len(links)
        style = Style.DIM if link.verdict is Verdict.OK else VERDICT_STYLES[link.verdict]
        page.line(
            Span(stem + ("└── " if last else "├── "), Style.DIM),
            link.name,
            Span(f" [{', '.join(link.versions)}]" if link.versions else "", Style.DIM),
            Span(f" → {link.where}", style),
            Span("" if link.verdict is Verdict.OK else f"  ({link.verdict.value})", style),
        )
        _branches(page, link.links, stem + ("    " if last else "│   "))

"""What `info` shows: all that is known of a target, in a form fit for a bug report."""

from collections.abc import Sequence
from posixpath import dirname
from textwrap import wrap

from pinguard import __version__
from pinguard.model.report import Report
from pinguard.model.sonames import stem
from pinguard.model.target import Target
from pinguard.report import text, wording
from pinguard.report.page import Page, Span, Style

_WIDTH = 92


def facts(report: Report) -> Page:
    page = Page()
    for result in report.targets:
        target = result.target
        text.heading(page, result)
        _section(page, "Facts", target.provenance)
        _section(page, "GPU libraries in the loader's cache", _gpu_libraries(target))
        _section(page, "Search paths", _search_paths(target))
        unknown = [(each.reason, str(each.source or "")) for each in target.doubts]
        _section(page, "Why other libraries may be there too", unknown)
        text.findings(page, result, verbose=False)
        how = "read from its files" if target.exact else "described, not read from its files"
        page.line(Span(f"The target is {how}. pinguard {__version__}", Style.DIM))
    text.skipped(page, report)
    return page


def _gpu_libraries(target: Target) -> list[tuple[str]]:
    libraries = wording.gpu_libraries(target)
    numbered = {stem(name) for name in libraries if not name.endswith(".so")}
    folders: dict[str, list[str]] = {}
    for name, path in libraries.items():
        # A bare name beside a numbered one is only the linker's link to it.
        if not (name.endswith(".so") and stem(name) in numbered):
            folders.setdefault(dirname(path), []).append(name)
    lines = []
    for folder, names in sorted(folders.items()):
        rows = wrap(" ".join(names), _WIDTH, break_on_hyphens=False, break_long_words=False)
        lines += [folder, *(f"  {row}" for row in rows)]
    return [(line,) for line in lines or ["none"]]


def _search_paths(target: Target) -> list[tuple[str, ...]]:
    return [
        *wording.loader_variables(target).items(),
        ("default folders", ":".join(target.default_folders)),
        ("site-packages", ":".join(target.python.site_packages)),
    ]


def _section(page: Page, title: str, rows: Sequence[Sequence[str]]) -> None:
    if rows:
        page.line(Span(title, Style.BOLD))
        page.table(rows, indent=2)
        page.gap()

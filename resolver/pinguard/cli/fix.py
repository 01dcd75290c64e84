"""`pinguard fix`."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pinguard.api.options import Options
from pinguard.cli.console import (
    Format,
    PlainFormat,
    agreed,
    can_ask,
    exit_code,
    render,
    say,
    show,
    show_on_stderr,
)
from pinguard.cli.options import Inputs, TextOrJson, option, takes
from pinguard.cli.progress import progress_bar
from pinguard.model.finding import Verdict
from pinguard.model.flags import INDEX, PROJECT, TARGET
from pinguard.model.report import Report
from pinguard.model.text import listed
from pinguard.report import wording
from pinguard.report.page import Page, Span, Style

if TYPE_CHECKING:
    from pinguard.api.fix.run import FixResult

EXAMPLES = """
pinguard fix .
pinguard fix . --yes --refresh-locks
pinguard fix -r requirements.txt --image python:3.12-slim --dry-run
pinguard fix --python .venv/bin/python
"""
LONGEST_DIFF = 200
"""Lines shown of one file. A lock has many more."""

DryRun = Annotated[bool, option("--dry-run", "Show the changes and make none.")]
Yes = Annotated[bool, option("--yes -y", "Make the changes without asking.")]
RefreshLocks = Annotated[
    bool,
    option(
        "--refresh-locks", "Run uv, Poetry or pip-compile, which may run a package's build code."
    ),
]
FailOnChange = Annotated[bool, option("--fail-on-change", "Exit 1 if a file was written.")]


@takes(*PROJECT, *TARGET, *INDEX)
def fix(
    options: Options,
    inputs: Inputs = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    refresh_locks: RefreshLocks = False,
    fail_on_change: FailOnChange = False,
    form: TextOrJson = PlainFormat.TEXT,
) -> int:
    """Make the smallest edits to your own files under which `check` passes.

    It shows a diff, asks on a terminal, and checks again. With no input it edits nothing, and
    names the command that repairs the installed packages. Exit 1 means that work remains.
    """
    from pinguard.api.fix.run import fix  # Here, so that --help is quick.

    with progress_bar() as progress:
        watched = replace(options, progress=progress)
        result = fix(inputs or (), watched, write=False, refresh_locks=refresh_locks)
    asks = bool(result.edits) and not (dry_run or yes) and can_ask()
    if form is PlainFormat.TEXT or asks:
        (show if form is PlainFormat.TEXT else show_on_stderr)(_proposal(result))
    if (yes and not dry_run) or (asks and agreed()):
        result = replace(result, options=options).apply()
    if form is PlainFormat.JSON:
        show(_json(result))
    else:
        _outcome(result)
    if result.edits and not (dry_run or yes or asks):
        show_on_stderr("There is no terminal to ask on: pass --yes to make the changes.\n")
    unfinished = not result.is_done or (fail_on_change and result.written)
    return exit_code(result.report, unfinished=unfinished)


def _proposal(result: "FixResult") -> Page | str:
    page = Page()
    findings = [each for target in result.report.targets for each in target.findings]
    for finding, made in result.fixes:
        page.line(Span(wording.subject(finding), Style.BOLD), f": {wording.message(finding)}")
        page.line(Span("fix:", Style.GREEN), f" {replace(made, command=None)}", indent=2)
        named = next((each.fixes for each in findings if made in each.fixes), ())
        for other in (each for each in named if each not in dict(result.fixes).values()):
            page.line(Span(f" or: {replace(other, command=None)}", Style.DIM), indent=2)
    for edit in result.edits:
        page.gap()
        page.diff(edit.diff(), limit=LONGEST_DIFF)
    return page if result.edits else ""


def _outcome(result: "FixResult") -> None:
    if result.written:
        say("", f"Wrote {listed([edit.path.as_posix() for edit in result.edits])}.")
    if result.edits and not result.written:
        if failing := tuple(t for t in result.expected.targets if t.verdict is Verdict.FAIL):
            say("", "This would still fail:")
            show(render(Report(failing), Format.TEXT, verbose=False, written=False))
        say("", "Nothing was changed.")
    else:
        show(render(result.report, Format.TEXT, verbose=False))
    for lock in result.stale_locks:
        say("", str(lock))


def _json(result: "FixResult") -> str:
    from pinguard.report.json import dumps, verdicts

    edits = [{"path": e.path.as_posix(), "diff": e.patch()} for e in result.edits]
    locks = [{"path": each.path.as_posix(), "command": each.command} for each in result.stale_locks]
    more = {"edits": edits, "written": result.written, "stale_locks": locks}
    return dumps(json.loads(verdicts(result.report)) | more)

"""`pinguard init`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pinguard.api.options import Options
from pinguard.cli.console import agreed, can_ask, say, show
from pinguard.cli.options import Inputs, option, takes
from pinguard.cli.progress import progress_bar
from pinguard.model.flags import PROJECT, TARGET
from pinguard.report.page import Page, Span, Style
from pinguard.report.wording import counted

if TYPE_CHECKING:
    from pinguard.api.init import Setup

EXAMPLES = """
pinguard init
pinguard init --dry-run
pinguard init docker/Dockerfile.gpu --context . --gpu H100
pinguard init -r requirements.txt --image nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04
"""

DryRun = Annotated[bool, option("--dry-run", "Show the changes and make none.")]
Yes = Annotated[bool, option("--yes -y", "Do not ask, even on a terminal.")]


@takes(*(field for field in PROJECT if field != "constraint_files"), *TARGET, "offline")
def init(
    options: Options, inputs: Inputs = None, dry_run: DryRun = False, yes: Yes = False
) -> None:
    """Write the configuration, and wire the constraint file into the build.

    The changes are shown first. On a terminal it asks before it makes them.
    """
    from pinguard.api.init import init  # Here, so that --help is quick.

    with progress_bar() as progress:
        setup = init(inputs or (), replace(options, progress=progress), write=False)
    show(_page(setup))
    if not setup.edits:
        return
    if dry_run or (can_ask() and not (yes or agreed())):
        say("", "Nothing was changed.")
        return
    setup.apply()
    say("", f"Wrote {counted(len(setup.edits), 'file')}. Run `{setup.next_command}` next.")


def _page(setup: "Setup") -> Page:
    page = Page()
    for edit in setup.edits:
        page.diff(edit.diff())
        page.gap()
    for reason in setup.unwired:
        page.line(Span("not wired:", Style.YELLOW), " ", reason)
    for note in setup.notes:
        page.line(Span("note:", Style.DIM), " ", note)
    if not setup.edits:
        page.line("Nothing to change." if setup.unwired else "Already set up.")
    return page

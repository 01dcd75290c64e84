"""`pinguard pr`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import unified_diff
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pinguard.api.options import Options
from pinguard.cli.console import FAILURE, exit_code, show
from pinguard.cli.flags import FLAGS, INDEX, PROJECT, TARGET
from pinguard.cli.options import Inputs, takes
from pinguard.cli.progress import progress_bar
from pinguard.forge.proposal import Change
from pinguard.forge.site import Destination, Kind
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Verdict
from pinguard.model.report import Report
from pinguard.report import wording
from pinguard.report.page import Page, Span, Style

if TYPE_CHECKING:
    from pinguard.api.pr.run import Outcome

EXAMPLES = """
pinguard pr --dry-run
pinguard pr .
pinguard pr . --refresh-locks
pinguard pr . --forge gitea --base develop
"""

LONGEST_DIFF = 1000
"""Lines shown of one file. A snapshot has many more."""

_SENTENCES = {
    "none": "no installed version would change, so no pull request is needed",
    "proposed": "would propose this",
    "opened": "opened {url}",
    "updated": "updated {url}",
    "unchanged": "{url} is up to date",
    "closed": "closed {url}, which is no longer needed",
    "declined": "the same change was closed in {url}; reopen that to have it back",
    "held": "{branch} has someone's commits, so it is not updated; merge or delete it",
    "undecided": "{url} stays open, since its packages fail or could not be checked",
}
_STYLES = {"+": Style.GREEN, "-": Style.RED, "@": Style.CYAN}
_NOT_REPRODUCED = ("targets", "offline", "offline_ok", "max_age")


def _option(spelling: str, meaning: str) -> Any:
    names = [word for word in spelling.split() if word.startswith("-")]
    metavar = spelling.split()[-1] if names != spelling.split() else None
    return typer.Option(*names, metavar=metavar, help=meaning, show_default=False)


Output = Annotated[str | None, _option("-o --output FILE", "The constraint file, as for `pin`.")]
DryRun = Annotated[bool, _option("--dry-run", "Print the diff and the text. Needs no token.")]
RefreshLocks = Annotated[
    bool, _option("--refresh-locks", "Run pip-compile or uv, which may run a package's build code.")
]
KeepSnapshots = Annotated[bool, _option("--keep-snapshots", "Do not ask whether a tag has moved.")]
RemoteName = Annotated[str, _option("--remote NAME", "The git remote. Default: origin.")]
Base = Annotated[
    str | None, _option("--base BRANCH", "Default: the CI job's, else the default one.")
]
ForgeKind = Annotated[Kind | None, _option("--forge KIND", "github, gitlab, gitea or forgejo.")]
ApiUrl = Annotated[str | None, _option("--api-url URL", "The root of the forge's API.")]
Repo = Annotated[str | None, _option("--repo OWNER/NAME", "Default: that of the remote.")]


@takes(*PROJECT, *TARGET, *(field for field in INDEX if field != "offline_ok"))
def pr(
    options: Options,
    inputs: Inputs = None,
    output: Output = None,
    dry_run: DryRun = False,
    refresh_locks: RefreshLocks = False,
    keep_snapshots: KeepSnapshots = False,
    remote: RemoteName = "origin",
    base: Base = None,
    forge: ForgeKind = None,
    api_url: ApiUrl = None,
    repo: Repo = None,
) -> int:
    """Run `pin`, and open, update or close one pull request for each target.

    The work tree stays as it is. The token comes from PINGUARD_TOKEN, or from GITHUB_TOKEN,
    GITLAB_TOKEN, GITEA_TOKEN or FORGEJO_TOKEN.
    """
    from pinguard.api.pr.run import Choices, pr
    from pinguard.forge.publisher import Action
    from pinguard.report import text

    given = {"output": output, "remote": remote, "base": base, "api-url": api_url, "repo": repo}
    if empty := next((name for name, value in given.items() if value == ""), None):
        raise PinguardError(f"--{empty} was given an empty value")
    choices = Choices(
        output=Path(output) if output else None,
        dry_run=dry_run,
        refresh_locks=refresh_locks,
        keep_snapshots=keep_snapshots,
        arguments=list(_arguments(inputs or (), options, output)),
    )
    destination = Destination(remote=remote, base=base, forge=forge, api_url=api_url, repo=repo)
    outcomes: list[Outcome] = []
    try:
        with progress_bar() as progress:
            options = replace(options, progress=progress)
            report, _ = pr(inputs or (), options, choices, destination, announce=outcomes.append)
    finally:
        for outcome in outcomes:
            show(_page(outcome, dry_run=dry_run))
    failing = tuple(target for target in report.targets if target.verdict is Verdict.FAIL)
    if failing:
        show("\n")
        show(text.verdicts(Report(failing), verbose=False, written=False))
    for finding in report.skipped:
        show(_warning(finding.message))
    held = any(each.result.action is Action.HELD or each.proposal.by_hand for each in outcomes)
    return FAILURE if held else exit_code(report, strict=False)


def _arguments(inputs: Sequence[str], options: Options, output: str | None) -> Iterator[str]:
    from pinguard.project.config_text import is_secret

    yield from inputs
    for field, flag in FLAGS.items():
        value = getattr(options, field)
        if not value or field in _NOT_REPRODUCED:
            continue
        if field == "build_args":
            value = [name if is_secret(name, v) else f"{name}={v}" for name, v in value.items()]
        for each in value if flag.kind is list else [value]:
            yield from (flag.names[-1],) if flag.kind is bool else (flag.names[-1], str(each))
    yield from ("--output", output) if output else ()


def _page(outcome: "Outcome", *, dry_run: bool) -> Page:
    page, result, change = Page(), outcome.result, outcome.proposal.change
    sentence = _SENTENCES[result.action.value].format(url=result.url, branch=result.branch)
    sentence = "; ".join(outcome.proposal.by_hand) or sentence
    page.line(f"{outcome.report.label or outcome.report.target.name}: {sentence}")
    if change and dry_run:
        page.gap()
        for line in _diff(change):
            page.line(Span(line.expandtabs(), _STYLES.get(line[:1], Style.PLAIN)))
        for line in ("", change.title, "", *change.body.splitlines()):
            page.line(line)
        return page
    page.line(change.title if change else wording.tally(outcome.report), indent=2)
    for warning in outcome.report.warnings:
        page.line(Span("warning:", Style.YELLOW), " ", warning, indent=2)
    return page


def _warning(message: str) -> Page:
    page = Page()
    page.line(Span("warning:", Style.YELLOW), " ", message)
    return page


def _diff(change: Change) -> Iterator[str]:
    for path, edit in sorted(change.edits.items()):
        old, new = (
            (content or b"").decode(errors="replace").splitlines()
            for content in (edit.before, edit.after)
        )
        origin = "/dev/null" if edit.before is None else f"a/{path}"
        lines = list(unified_diff(old, new, origin, f"b/{path}", lineterm=""))
        yield from lines[:LONGEST_DIFF]
        if len(lines) > LONGEST_DIFF:
            yield f"... and {wording.counted(len(lines) - LONGEST_DIFF, 'more line')}"

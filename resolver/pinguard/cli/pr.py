"""`pinguard pr`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pinguard.api.options import Options
from pinguard.cli.console import FAILURE, exit_code, show
from pinguard.cli.flags import FLAGS, INDEX, PROJECT, TARGET, Flag
from pinguard.cli.options import Inputs, option, takes
from pinguard.cli.progress import progress_bar
from pinguard.forge.server import Kind
from pinguard.forge.site import Destination
from pinguard.model.errors import PinguardError

EXAMPLES = """
pinguard pr --dry-run
pinguard pr .
pinguard pr . --refresh-locks
pinguard pr . --forge gitea --base develop
"""

_NOT_REPRODUCED = ("targets", "offline", "offline_ok", "max_age")


def _option(spelling: str, meaning: str) -> Any:
    return option(Flag(spelling, meaning, str if " " in spelling else bool), show_default=False)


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
    from pinguard.api.pr.run import Choices, Outcome, pr
    from pinguard.cli.pr_pages import closing_pages, outcome_page
    from pinguard.forge.publisher import Action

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
            show(outcome_page(outcome, dry_run=dry_run))
    for page in closing_pages(report):
        show(page)
    held = any(each.result.action is Action.HELD or each.proposal.by_hand for each in outcomes)
    return FAILURE if held else exit_code(report, strict=False)


def _arguments(inputs: Sequence[str], options: Options, output: str | None) -> Iterator[str]:
    from pinguard.project.config.writing import is_secret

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

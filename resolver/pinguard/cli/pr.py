"""`pinguard pr`."""

from dataclasses import replace
from typing import Annotated

from pinguard.api.options import Options
from pinguard.cli.console import exit_code, show
from pinguard.cli.flags import refuse_empty
from pinguard.cli.options import Inputs, option, takes
from pinguard.cli.progress import progress_bar
from pinguard.forge.server import ForgeKind
from pinguard.forge.site import Destination
from pinguard.model.flags import INDEX, PROJECT, TARGET

EXAMPLES = """
pinguard pr --dry-run
pinguard pr .
pinguard pr . --fix --refresh-locks
pinguard pr . --forge gitea --base develop
"""

Output = Annotated[str | None, option("-o --output FILE", "The constraint file, as for `pin`.")]
DryRun = Annotated[bool, option("--dry-run", "Print the diff and the text. Needs no token.")]
RefreshLocks = Annotated[
    bool, option("--refresh-locks", "Run a lock's own tool, which may run a package's build code.")
]
Fixing = Annotated[bool, option("--fix", "Propose the edits of `fix`, in one pull request.")]
KeepSnapshots = Annotated[bool, option("--keep-snapshots", "Do not ask whether a tag has moved.")]
RemoteName = Annotated[
    str, option("--remote NAME", "The git remote. Default: origin.", show_default=False)
]
Base = Annotated[
    str | None, option("--base BRANCH", "Default: the CI job's, else the default one.")
]
Forge = Annotated[ForgeKind | None, option("--forge KIND", "github, gitlab, gitea or forgejo.")]
ApiUrl = Annotated[str | None, option("--api-url URL", "The root of the forge's API.")]
Repo = Annotated[str | None, option("--repo OWNER/NAME", "Default: that of the remote.")]


@takes(*PROJECT, *TARGET, *(field for field in INDEX if field != "offline_ok"))
def pr(
    options: Options,
    inputs: Inputs = None,
    output: Output = None,
    dry_run: DryRun = False,
    fix: Fixing = False,
    refresh_locks: RefreshLocks = False,
    keep_snapshots: KeepSnapshots = False,
    remote: RemoteName = "origin",
    base: Base = None,
    forge: Forge = None,
    api_url: ApiUrl = None,
    repo: Repo = None,
) -> int:
    """Run `pin`, and open, update or close one pull request for each target.

    The work tree stays as it is. The token comes from PINGUARD_TOKEN, or from GITHUB_TOKEN,
    GITLAB_TOKEN, GITEA_TOKEN or FORGEJO_TOKEN.
    """
    from pinguard.api.pr.run import PrOptions, PrOutcome, pr  # Here, so that --help is quick.
    from pinguard.cli.pr_pages import closing_pages, outcome_page
    from pinguard.forge.publisher import PublishAction

    given = {"output": output, "remote": remote, "base": base, "api-url": api_url, "repo": repo}
    for name, value in given.items():
        refuse_empty(f"--{name}", value)
    choices = PrOptions(output, dry_run, refresh_locks, keep_snapshots, fix)
    destination = Destination(remote=remote, base=base, forge=forge, api_url=api_url, repo=repo)
    outcomes: list[PrOutcome] = []
    try:
        with progress_bar() as progress:
            options = replace(options, progress=progress)
            report = pr(inputs or (), options, choices, destination, outcomes.append)
    finally:
        for outcome in outcomes:
            show(outcome_page(outcome, dry_run=dry_run))
    for page in closing_pages(report):
        show(page)
    blocked = any(each.result.action is PublishAction.BLOCKED for each in outcomes)
    return exit_code(report, unfinished=blocked or any(each.proposal.by_hand for each in outcomes))

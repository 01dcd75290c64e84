"""Propose what `pin` would write as one pull request for each target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pinguard.api.jobs import Plan, plan
from pinguard.api.options import Options
from pinguard.api.pin import pin_plan
from pinguard.api.pr.branches import branches
from pinguard.api.pr.changes import Proposer, Subject
from pinguard.api.pr.locks import loosen
from pinguard.api.pr.snapshots import Refresher, snapshot_of
from pinguard.api.run import open_repository
from pinguard.forge import tokens
from pinguard.forge.git import Checkout
from pinguard.forge.proposal import Proposal
from pinguard.forge.publisher import Action, Publisher, Result
from pinguard.forge.scratch import Scratch
from pinguard.forge.site import Destination, find_site
from pinguard.model.errors import PinguardError
from pinguard.model.report import Report, TargetReport
from pinguard.net.client import Client


@dataclass(frozen=True, kw_only=True)
class Choices:
    """Each field but the last is the option of `pinguard pr` with the same name."""

    output: Path | None = None
    dry_run: bool = False
    refresh_locks: bool = False
    keep_snapshots: bool = False
    arguments: Sequence[str] | None = None
    """Those of `pinguard pin` that reproduce the change, for the body. Default: the inputs."""


@dataclass(frozen=True)
class Outcome:
    report: TargetReport
    proposal: Proposal
    result: Result


def pr(
    inputs: Sequence[str] | str = (),
    options: Options | None = None,
    choices: Choices | None = None,
    destination: Destination | None = None,
    *,
    announce: Callable[[Outcome], None] = lambda outcome: None,
) -> tuple[Report, list[Outcome]]:
    """`announce` hears of each target at once, so a later error hides nothing that was done."""
    options, choices = options or Options(), choices or Choices()
    inputs = [inputs] if isinstance(inputs, str) else inputs
    if (options.offline or options.offline_ok) and not choices.dry_run:
        raise PinguardError("a pull request cannot rest on the cache alone", hint="add --dry-run")
    outcomes = []
    with tokens.withheld() as env:
        checkout = Checkout(Path())
        where = destination or Destination()
        remote = None if choices.dry_run else checkout.remote(where.remote)
        site = remote and find_site(remote, where, env)
        report, proposals = _proposals(inputs, options, choices, checkout)
        with Client() as client, TemporaryDirectory(prefix="pinguard-") as folder:
            publish = _pretend
            if remote and site:
                publisher = Publisher(client, Scratch(checkout, Path(folder)), remote, site)
                publisher.require_as_on_base({path for each in proposals for path in each.inputs})
                publish = publisher.publish
            for target, proposal in zip(report.targets, proposals, strict=True):
                outcomes.append(Outcome(target, proposal, publish(proposal)))
                announce(outcomes[-1])
    return report, outcomes


def _pretend(proposal: Proposal) -> Result:
    return Result(Action.PROPOSED if proposal.change else Action.NONE)


def _proposals(
    inputs: Sequence[str], options: Options, choices: Choices, checkout: Checkout
) -> tuple[Report, list[Proposal]]:
    """Every target has its answer before anything is published."""
    with open_repository(options) as repository:
        planned = plan(inputs, options, repository.client)
        jobs = (replace(job, output=choices.output or job.output) for job in planned.jobs)
        planned = replace(planned, jobs=tuple(jobs))
        subjects = list(_subjects(planned, options, choices, checkout, repository.client))
        planned = replace(planned, jobs=tuple(subject.job for subject in subjects))
        report = pin_plan(planned, options, repository)
    arguments = inputs if choices.arguments is None else choices.arguments
    proposer = Proposer(checkout, planned.config, arguments, choices.refresh_locks)
    by_file = {subject.job.output: subject for subject in subjects}
    pairs = [(by_file[target.file.path], target) for target in report.targets if target.file]
    pairs = [(s, replace(target, warnings=(*target.warnings, *s.notes))) for s, target in pairs]
    report = replace(report, targets=tuple(target for _, target in pairs))
    return report, [proposer.propose(subject, target) for subject, target in pairs]


def _subjects(
    planned: Plan, options: Options, choices: Choices, checkout: Checkout, client: Client
) -> Iterator[Subject]:
    refresher = Refresher(planned.config, client)
    refreshing = not (choices.keep_snapshots or options.offline)
    names = branches(planned, options, checkout, by_file=choices.output is not None)
    for job, branch in zip(planned.jobs, names, strict=True):
        snapshot, moved = snapshot_of(job, planned.config), None
        if snapshot and refreshing and checkout.place(snapshot):
            job, moved = refresher.refreshed(job, snapshot)
        loosened = loosen(job, checkout.root)
        yield Subject(loosened.job, branch, loosened.locks, snapshot, moved, loosened.notes)

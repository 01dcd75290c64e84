"""Propose what `pin` would write as one pull request for each target."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from pinguard.api.check import with_fixes_of_check
from pinguard.api.fix.run import fix
from pinguard.api.jobs import Job, JobList
from pinguard.api.options import Options
from pinguard.api.pin import jobs_to_pin, pinner
from pinguard.api.pr.changes import PrJob, Proposer
from pinguard.api.pr.fixes import propose_fixes
from pinguard.api.pr.locks import unlock_compiled
from pinguard.api.run import open_repository, run_jobs
from pinguard.api.snapshot import MovedTag, refresh
from pinguard.api.target import find_target
from pinguard.forge import tokens
from pinguard.forge.git import Checkout
from pinguard.forge.proposal import Proposal, digest
from pinguard.forge.publisher import PublishAction, Publisher, PublishResult
from pinguard.forge.scratch import Scratch
from pinguard.forge.site import Destination, find_site
from pinguard.model.errors import PinguardError
from pinguard.model.flags import FLAGS
from pinguard.model.progress import Progress
from pinguard.model.report import Report, TargetReport
from pinguard.net.client import Client
from pinguard.project.config.writing import is_secret
from pinguard.project.text import shown
from pinguard.targets.catalogue import facts_for

_NOT_REPRODUCED = ("targets", "offline", "offline_ok", "max_age")
_BRANCH_PREFIX = "pinguard/"
_LONGEST_BRANCH = 120


@dataclass(frozen=True)
class PrOptions:
    """Each field is the option of `pinguard pr` with the same name."""

    output: str | None
    dry_run: bool
    refresh_locks: bool
    keep_snapshots: bool
    fix: bool = False


@dataclass(frozen=True)
class PrOutcome:
    report: TargetReport
    proposal: Proposal
    result: PublishResult


def pr(
    inputs: Sequence[str],
    options: Options,
    choices: PrOptions,
    destination: Destination,
    announce: Callable[[PrOutcome], None],
) -> Report:
    """`announce` is called after each target, so a later error hides nothing that was done.

    A target that could not be run gets no proposal, so its pull request stays as it is.
    """
    if (options.offline or options.offline_ok) and not choices.dry_run:
        raise PinguardError("a pull request cannot rest on the cache alone", hint="add --dry-run")
    with tokens.withheld() as env:
        checkout = Checkout(Path())
        remote = None if choices.dry_run else checkout.remote(destination.remote)
        site = remote and find_site(remote, destination, env)
        work_out = _fix_proposal if choices.fix else _proposals
        report, proposals = work_out(inputs, options, choices, checkout)
        with Client() as client, TemporaryDirectory(prefix="pinguard-") as folder:
            publish = _dry_run
            if remote and site:
                publisher = Publisher(client, Scratch(checkout, Path(folder)), remote, site)
                publisher.require_as_on_base({path for each in proposals for path in each.inputs})
                publish = publisher.publish
            for target, proposal in zip(report.targets, proposals, strict=not choices.fix):
                announce(PrOutcome(target, proposal, publish(proposal)))
    return report


def _dry_run(proposal: Proposal) -> PublishResult:
    return PublishResult(PublishAction.PROPOSED if proposal.change else PublishAction.NONE)


def _proposals(
    inputs: Sequence[str], options: Options, choices: PrOptions, checkout: Checkout
) -> tuple[Report, list[Proposal]]:
    """Work out every target's change before anything is published."""
    with open_repository(options, go_on=False) as repository:
        job_list = jobs_to_pin(inputs, options, repository.client, choices.output)
        prepared = list(_prepared(job_list, options, choices, checkout, repository.client))
        job_list = replace(job_list, jobs=tuple(each.job for each in prepared))
        report = run_jobs(job_list, options, repository, pinner(job_list.jobs))
        report = with_fixes_of_check(report, inputs, options, repository)
    arguments = [*inputs, *_flags(options, choices.output)]
    proposer = Proposer(checkout, arguments, choices.refresh_locks)
    by_build = {id(each.job.build): each for each in prepared}
    targets, proposals, proposed = [], [], set()
    for target in report.targets:
        job = by_build[id(target.build)]
        targets.append(replace(target, warnings=(*target.warnings, *job.notes)))
        proposals.append(proposer.propose(job, targets[-1]))
        # Of the targets that share a file, the first proposes it.
        if job.job.output.resolve() in proposed:
            proposals[-1] = replace(proposals[-1], change=None)
        elif proposals[-1].change:
            proposed.add(job.job.output.resolve())
    return replace(report, targets=tuple(targets)), proposals


def _fix_proposal(
    inputs: Sequence[str], options: Options, choices: PrOptions, checkout: Checkout
) -> tuple[Report, list[Proposal]]:
    if choices.output:
        raise PinguardError("--fix takes no --output", hint="set `output` in the configuration")
    inputs = inputs or ([] if options.requirement_files or options.targets else ["."])
    result = fix(inputs, options, write=False, refresh_locks=choices.refresh_locks)
    for error in result.report.errors:  # An edit must not rest on what could not be looked up.
        raise PinguardError(error.message, hint=error.hint, source=error.source)
    targets = (word for name in options.targets for word in ("--target", name))
    arguments = [*inputs, *_flags(options, None), *targets]
    # Runs with other arguments, as in a matrix, must not share a branch.
    run = [each for each in (checkout.place(Path()), *arguments) if each and each != "."]
    branch = f"{_BRANCH_PREFIX}fix-{digest(*run)[:8]}" if run else f"{_BRANCH_PREFIX}fix"
    command = ["pinguard", "fix", *arguments, *["--refresh-locks"] * choices.refresh_locks]
    return result.expected, [propose_fixes(result, checkout, branch, command)]


def _prepared(
    job_list: JobList, options: Options, choices: PrOptions, checkout: Checkout, client: Client
) -> Iterator[PrJob]:
    look_up = cache(partial(_moved_tag, progress=options.progress))  # Targets can share a snapshot.
    refreshing = not (choices.keep_snapshots or options.offline)
    names = _branches(job_list, options, checkout, by_file=choices.output is not None)
    for job, branch in zip(job_list.jobs, names, strict=True):
        snapshot, moved = _snapshot_of(job), None
        if snapshot and refreshing and checkout.place(snapshot):
            moved = look_up(snapshot)
            job = _on_new_image(job, snapshot, moved, client) if moved else job
        build, locks, notes = unlock_compiled(job.build, checkout.root)
        yield PrJob(replace(job, build=build), branch, locks, snapshot, moved, notes)


def _branches(
    job_list: JobList, options: Options, checkout: Checkout, *, by_file: bool
) -> list[str]:
    """Names that outlast a change of the image's tag. `by_file`: the user has given --output."""
    seen: Counter[str] = Counter()
    names = []
    for job in job_list.jobs:
        parts: list[str | None]
        if by_file or _image_is_an_argument(job, options):
            parts = [str(PurePosixPath(checkout.place(job.output) or "pins").with_suffix(""))]
        else:
            parts = _identity(job, checkout)
        name = re.sub(r"[^a-z0-9_]+", "-", "-".join(filter(None, parts)).lower()).strip("-")
        if not 0 < len(name) <= _LONGEST_BRANCH:
            name = f"{name[:_LONGEST_BRANCH]}-{digest(*parts)}".lstrip("-")
        seen[name] += 1
        names.append(_BRANCH_PREFIX + (name if seen[name] == 1 else f"{name}.{seen[name]}"))
    return names


def _image_is_an_argument(job: Job, options: Options) -> bool:
    """Runs that differ only in such an argument, as in a matrix, must not share a branch."""
    in_image = (value in (job.build.image or "") for value in options.build_args.values() if value)
    return bool(options.image or options.root or options.snapshot or any(in_image))


def _identity(job: Job, checkout: Checkout) -> list[str | None]:
    sources = (Path(step.source.path) for step in job.build.steps if step.source)
    file = checkout.place(job.build.dockerfile or next(sources, job.config.path or Path()))
    if job.config.path and (name := job.target_name):
        return [checkout.place(job.config.path.parent), name, None if name == job.label else file]
    arch = None if job.target.arch == "x86_64" else job.target.arch
    return [file, job.options.stage, arch]


def _snapshot_of(job: Job) -> Path | None:
    if job.options.snapshot is not None:
        return Path(job.options.snapshot)
    image = None if job.options.root else job.options.image or job.build.image
    facts = facts_for(image, job.config.images) if image else None
    return facts.snapshot if facts else None


def _moved_tag(path: Path, progress: Progress) -> MovedTag | None:
    try:
        return refresh(path, progress=progress)
    except PinguardError as error:
        hints = (error.hint, "--keep-snapshots takes the file as it is")
        problem = f"cannot tell whether {shown(path)} is current: {error.message}"
        raise PinguardError(problem, hint="; ".join(filter(None, hints))) from error


def _on_new_image(job: Job, path: Path, moved: MovedTag, client: Client) -> Job:
    """The job on the image to which its snapshot's tag points today."""
    with TemporaryDirectory(prefix="pinguard-") as folder:
        fresh = Path(folder, path.name)
        fresh.write_bytes(moved.content)
        options = replace(job.options, snapshot=fresh, image=None)
        return replace(job, target=find_target(options, job.config, job.build, client))


def _flags(options: Options, output: str | None) -> Iterator[str]:
    """The flags with which `pinguard pin` reproduces the change, for the pull request's body."""
    for field, flag in FLAGS.items():
        value = getattr(options, field)
        if not value or field in _NOT_REPRODUCED:
            continue
        if flag.kind is dict:
            value = [name if is_secret(name, v) else f"{name}={v}" for name, v in value.items()]
        for each in value if flag.repeatable else [value]:
            yield from (flag.names[-1],) if flag.kind is bool else (flag.names[-1], str(each))
    yield from ("--output", output) if output else ()

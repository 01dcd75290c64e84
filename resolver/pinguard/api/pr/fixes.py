"""Propose what `fix` would write. Its edits can serve several targets, so they are one proposal."""

from collections.abc import Sequence
from pathlib import Path

from pinguard.api.fix.run import FixResult
from pinguard.api.locks.lock import command_in
from pinguard.api.pr.changes import as_file_edits, files_of, proposal_for
from pinguard.forge.git import Checkout
from pinguard.forge.proposal import Change, Mark, Proposal, digest, digest_of_edits
from pinguard.report import pull_request


def propose_fixes(
    result: FixResult, checkout: Checkout, branch: str, command: Sequence[str]
) -> Proposal:
    """`command` reproduces the change."""
    edits = as_file_edits({edit.path: edit.content for edit in result.edits}, checkout)
    by_hand = [str(lock) for lock in result.stale_locks]
    change = None
    if edits:
        packages = sorted({finding.package for finding, _ in result.fixes if finding.package})
        what = digest(*sorted(fix.description for _, fix in result.fixes))
        mark = Mark(what, digest_of_edits(edits), tuple(packages))
        ending = f"\n{mark}\n"
        body = pull_request.body_for_fixes(
            result.fixes,
            result.expected,
            command=command_in(checkout.place(Path()), command),
            notes=by_hand,
            limit=pull_request.LONGEST_BODY - len(ending),
        )
        change = Change(pull_request.title_for_fixes(result.fixes), body + ending, mark, edits)
    builds = filter(None, (target.build for target in result.report.targets))
    inputs = [*(edit.path for edit in result.edits), *(p for b in builds for p in files_of(b))]
    return proposal_for(branch, change, result.expected.targets, inputs, by_hand, checkout)

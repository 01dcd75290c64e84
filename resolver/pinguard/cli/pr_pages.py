"""What `pinguard pr` says of each target, and the diff of a dry run."""

from collections.abc import Iterator
from difflib import unified_diff

from pinguard.api.pr.run import PrOutcome
from pinguard.forge.proposal import Change
from pinguard.forge.publisher import PublishAction
from pinguard.model.finding import Verdict
from pinguard.model.report import Report
from pinguard.report import text, wording
from pinguard.report.page import Page

LONGEST_DIFF = 1000
"""Lines shown of one file. A snapshot has many more."""

_SENTENCES = {
    PublishAction.NONE: "no installed version would change, so no pull request is needed",
    PublishAction.PROPOSED: "would propose this",
    PublishAction.OPENED: "opened {url}",
    PublishAction.UPDATED: "updated {url}",
    PublishAction.UNCHANGED: "{url} is up to date",
    PublishAction.CLOSED: "closed {url}, which is no longer needed",
    PublishAction.DECLINED: "the same change was closed in {url}; reopen that to have it back",
    PublishAction.BLOCKED: "{branch} has someone's commits, so it is not updated; "
    "merge or delete it",
    PublishAction.UNDECIDED: "{url} stays open, since its packages fail or could not be checked",
}


def outcome_page(outcome: PrOutcome, *, dry_run: bool) -> Page:
    page, result, change = Page(), outcome.result, outcome.proposal.change
    sentence = _SENTENCES[result.action].format(url=result.url, branch=result.branch)
    by_hand = outcome.proposal.by_hand
    sentence = "; ".join((sentence, *by_hand) if change else by_hand) or sentence
    page.line(f"{outcome.report.label or outcome.report.target.name}: {sentence}")
    if change and dry_run:
        page.gap()
        _diff(page, change)
        for line in ("", change.title, "", *change.body.splitlines()):
            page.line(line)
        return page
    page.line(change.title if change else wording.tally(outcome.report), indent=2)
    for warning in outcome.report.warnings:
        text.warning(page, warning, indent=2)
    return page


def closing_pages(report: Report) -> Iterator[Page | str]:
    """What no pull request can fix."""
    if failing := tuple(target for target in report.targets if target.verdict is Verdict.FAIL):
        yield "\n"
        yield text.verdicts(Report(failing), verbose=False, written=False)
    for finding in report.skipped:
        page = Page()
        text.warning(page, finding.message)
        yield page


def _diff(page: Page, change: Change) -> None:
    for path, edit in sorted(change.edits.items()):
        old, new = (
            (content or b"").decode(errors="replace").splitlines()
            for content in (edit.before, edit.after)
        )
        origin = "/dev/null" if edit.before is None else f"a/{path}"
        lines = list(unified_diff(old, new, origin, f"b/{path}", lineterm=""))
        page.diff(lines, limit=LONGEST_DIFF)

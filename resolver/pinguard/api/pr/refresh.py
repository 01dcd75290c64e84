"""Refresh a lock with its own tool, in a copy of the tracked files."""

from collections.abc import Sequence
from pathlib import Path

from pinguard.api.jobs import Job
from pinguard.api.locks import tools
from pinguard.api.locks.lock import LockChange, locked_versions
from pinguard.api.pr.locks import LockedReleases
from pinguard.forge.git import Checkout
from pinguard.model.report import TargetReport
from pinguard.model.text import listed
from pinguard.project.text import TextFile, reading_from


def refresh(
    locks: Sequence[LockedReleases],
    files: dict[Path, bytes],
    job: Job,
    report: TargetReport,
    checkout: Checkout,
    *,
    allowed: bool,
) -> tuple[list[str], list[str]]:
    """Add the new locks to `files`. Give a note on each of them, and on each that stays behind."""
    done, left = [], []
    for each in locks:
        lock, root, name = each.lock, checkout.root, checkout.place(each.lock.path)
        upgrades = {move.name: move.after for move in each.moves(report) if move.after}
        change = LockChange(lock, upgrades, upgrades)
        if reason := tools.obstacle(lock, allowed=allowed):
            advice = f"It holds a release that the pins bar, so run `{change.command(root)}`"
            left.append(f"{name} is not refreshed, as {reason}. {advice}")
            continue
        tracked = (root / name for name in checkout.git.names("ls-files", "--recurse-submodules"))
        files[lock.path] = new = tools.refreshed(change, job, root, tracked, files)
        done.append(f"{name} was refreshed by {lock.tool}{_unchecked_releases(each, new, report)}")
    return done, left


def _unchecked_releases(old: LockedReleases, content: bytes, report: TargetReport) -> str:
    with reading_from({}, {old.lock.path: TextFile(content.decode("utf-8-sig", "replace"))}):
        after = locked_versions(LockedReleases.of(old.lock).lines)
    before = locked_versions(old.lines)
    checked = {(package.name, package.version) for package in report.packages}
    unchecked = [
        f"{name} {version}"
        for name, versions in sorted(after.items())
        for version in sorted(versions - before.get(name, set()))
        if (name, version) not in checked
    ]
    return f", which also chose {listed(unchecked)}; that was not checked" if unchecked else ""

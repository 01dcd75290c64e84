"""A progress bar on stderr, when that is a terminal and the work is slow.

Failures stand above it while their fix is searched for. Both go when the report is printed.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pinguard.cli.console import is_terminal
from pinguard.model.finding import Verdict
from pinguard.model.progress import Progress, silent
from pinguard.model.report import TargetReport
from pinguard.report.page import inert
from pinguard.report.wording import subject

DELAY = 0.5
"""Seconds before the bar appears. A quicker run neither flickers nor pays for importing rich."""
REFRESH = 0.1
SHOWN_FAILURES = 8
"""What scrolls off the screen cannot be taken back."""


@contextmanager
def progress_bar() -> Iterator[Progress]:
    # pre-commit gives a hook a terminal, but replays what was written to it only afterwards.
    if not is_terminal(sys.stderr) or os.environ.get("PRE_COMMIT"):
        yield silent
        return
    bar = _ProgressBar()
    painter = threading.Thread(target=bar.paint, daemon=True)
    painter.start()
    try:
        yield bar
    finally:
        bar.finished.set()
        painter.join()


class _ProgressBar:
    """Workers only note the latest state, so that they never wait for the terminal."""

    def __init__(self) -> None:
        self.finished = threading.Event()
        self._state: tuple[str, int, int | None] = ("Starting", 0, None)
        self._failures: list[str] = []

    def __call__(self, activity: str, done: int, total: int | None) -> None:
        self._state = (activity, done, total)

    def failed(self, report: TargetReport) -> None:
        where = f"{report.label}: " if report.label else ""
        failures = (each for each in report.findings if each.severity is Verdict.FAIL)
        lines = (f"{where}{subject(each)} {each.summary or each.message}" for each in failures)
        self._failures = [*self._failures, *map(inert, lines)]
        self._state = ("searching for a fix", 0, None)

    def paint(self) -> None:
        if self.finished.wait(DELAY):
            return
        from rich import progress
        from rich.console import Console, Group
        from rich.live import Live
        from rich.text import Text

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
        )
        bar.add_task("", total=None)
        (task,) = bar.tasks
        with Live(
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as display:
            while not self.finished.wait(REFRESH):
                activity, task.completed, task.total = self._state
                task.description = inert(activity)
                failures = self._failures[-SHOWN_FAILURES:]
                lines = (Text.assemble(("FAIL  ", "red"), each) for each in failures)
                display.update(Group(*lines, bar), refresh=True)

"""A progress bar on stderr, when that is a terminal and the work is slow."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pinguard.cli.console import is_terminal
from pinguard.model.progress import Progress, silent
from pinguard.report.page import inert

DELAY = 0.5
"""Seconds before the bar appears. A quicker run neither flickers nor pays for importing rich."""
REFRESH = 0.1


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
        yield bar.update
    finally:
        bar.finished.set()
        painter.join()


class _ProgressBar:
    """Workers only note the latest state, so that they never wait for the terminal."""

    def __init__(self) -> None:
        self.finished = threading.Event()
        self._state: tuple[str, int, int | None] = ("Starting", 0, None)

    def update(self, activity: str, done: int, total: int | None) -> None:
        self._state = (activity, done, total)

    def paint(self) -> None:
        if self.finished.wait(DELAY):
            return
        from rich import progress
        from rich.console import Console

        display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        display.add_task("", total=None)
        (task,) = display.tasks
        with display:
            while not self.finished.wait(REFRESH):
                activity, task.completed, task.total = self._state
                task.description = inert(activity)
                display.refresh()

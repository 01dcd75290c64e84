"""Results go to stdout and all else to stderr, whatever the terminal, pipe or locale.

The bundle uses this too, so it needs only the standard library.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import TextIO

from pinguard import __version__
from pinguard.model.errors import PinguardError
from pinguard.model.report import Report
from pinguard.report.page import Page, Span, Style

SUCCESS = 0
FAILURE = 1
COULD_NOT_RUN = 2
INTERRUPTED = 130

_ASCII = str.maketrans({"·": "-", "→": "->", "├": "+", "└": "+", "│": "|", "─": "-", "…": "..."})


class Format(str, Enum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    GITHUB = "github"
    SARIF = "sarif"


class PlainFormat(str, Enum):
    """For results that have no findings to place on a line."""

    TEXT = "text"
    JSON = "json"


def render(report: Report, form: Format, *, verbose: bool, written: bool = True) -> Page | str:
    """The result of `check` or `pin`."""
    # A run imports only the format that it prints.
    match form:
        case Format.TEXT:
            from pinguard.report import text

            return text.verdicts(report, verbose=verbose, written=written)
        case Format.JSON:
            from pinguard.report import json

            return json.verdicts(report, written=written)
        case Format.MARKDOWN:
            from pinguard.report import markdown

            return markdown.markdown(report, verbose=verbose, written=written)
        case Format.GITHUB:
            from pinguard.report import github

            return github.annotations(report, written=written, folder=_folder_in_workspace())
        case Format.SARIF:
            from pinguard.report import sarif

            return sarif.sarif(report, folder=_folder_in_workspace())


def _folder_in_workspace() -> str:
    """GitHub wants paths from the root of the repository, wherever a step runs."""
    here = Path.cwd().resolve()
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or here).resolve()
    return here.relative_to(workspace).as_posix() if here.is_relative_to(workspace) else "."


def exit_code(report: Report, *, strict: bool = False, unfinished: bool = False) -> int:
    """`unfinished`: the command has a reason of its own to exit 1, such as a stale file."""
    if report.errors and not report.failed:
        for error in (each for each in report.errors if each not in report.skipped):
            _show_error(error.message, error.hint)
        return COULD_NOT_RUN
    return FAILURE if report.failed or unfinished or (strict and not report.clean) else SUCCESS


def show(result: Page | str) -> None:
    """A string is written as it is, so its control characters must be escaped already."""
    try:
        _write(sys.stdout, result)
    except BrokenPipeError:
        pass  # The reader has seen enough. The exit code still tells the verdict.
    except OSError as error:
        raise PinguardError(f"cannot write the result: {error.strerror or error}") from error


def say(*lines: str) -> None:
    """Lines of plain text as the result."""
    page = Page()
    for line in lines:
        page.line(line)
    show(page)


def show_on_stderr(text: Page | str) -> None:
    with suppress(OSError):
        _write(sys.stderr, text)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def can_ask() -> bool:
    return is_terminal(sys.stdin) and is_terminal(sys.stderr)


def agreed() -> bool:
    show_on_stderr("\nMake these changes? [Y/n] ")
    answer = sys.stdin.readline()
    return bool(answer) and answer.strip().lower() in ("", "y", "yes")


def guarded(run: Callable[[], int]) -> int:
    """The one place where an exception becomes a message and an exit code."""
    try:
        return run()
    except KeyboardInterrupt:
        show_on_stderr("interrupted\n")
        return INTERRUPTED
    except PinguardError as error:
        _show_error(str(error), error.hint)
    except OSError as error:
        named = isinstance(error.filename, str | bytes)
        where = f"{os.fsdecode(error.filename)}: " if named else ""
        _show_error(f"{where}{error.strerror or error}", None)
    except MemoryError:
        _show_error("out of memory", None)
    except Exception as error:
        _report_bug(error)
    return COULD_NOT_RUN


def _show_error(message: str, hint: str | None) -> None:
    page = Page()
    _labelled(page, Span("error:", Style.RED), message)
    if hint:
        _labelled(page, Span(" hint:", Style.CYAN), hint)
    show_on_stderr(page)


def _labelled(page: Page, label: Span, text: str) -> None:
    first, *rest = text.split("\n")
    page.line(label, " ", first)
    for line in rest:
        page.line(line, indent=len(label.text) + 1)


def _report_bug(error: Exception) -> None:
    import traceback  # Here, since a run without a bug does not need it.

    page = Page()
    for line in "".join(traceback.format_exception(error)).rstrip().split("\n"):
        page.line(line)
    show_on_stderr(page)
    _show_error(
        f"pinguard {__version__} met a fault of its own, so it gives no verdict",
        "please report this with the lines above and the output of `pinguard info`",
    )


def _write(stream: TextIO | None, result: Page | str) -> None:
    if stream is None:
        return
    text = result if isinstance(result, str) else result.render(colour=_takes_colour(stream))
    encoding = stream.encoding or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        text = text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    sys.audit("pinguard.output", "stderr" if stream is sys.stderr else "stdout", text)
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python flushes again as it exits, and would then fail with a code of its own.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


def _takes_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR", "") not in ("", "0"):
        return True
    # Of the Windows consoles, only Windows Terminal reads escape codes without being asked.
    return is_terminal(stream) and (os.name != "nt" or "WT_SESSION" in os.environ)

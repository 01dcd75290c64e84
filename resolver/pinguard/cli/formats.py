"""Render a result in the format that was asked for."""

import os
from enum import Enum
from pathlib import Path

from pinguard.model.report import Report
from pinguard.report.page import Page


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

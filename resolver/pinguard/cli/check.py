"""`pinguard check`."""

import os
from dataclasses import replace

from pinguard.api.options import Options
from pinguard.cli.console import Format, exit_code, render, show
from pinguard.cli.options import AnyFormat, Inputs, Strict, Verbose, takes
from pinguard.cli.progress import progress_bar
from pinguard.model.flags import INDEX, PROJECT, TARGET
from pinguard.model.report import Report

EXAMPLES = """
pinguard check .
pinguard check -r requirements.txt --image nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04
pinguard check torch --image python:3.12-slim --driver 570.133.20 --gpu H100
pinguard check --python /opt/venv/bin/python
"""


@takes(*PROJECT, *TARGET, *INDEX)
def check(
    options: Options,
    inputs: Inputs = None,
    form: AnyFormat = Format.TEXT,
    strict: Strict = False,
    verbose: Verbose = False,
) -> int:
    """Judge what the installer would install.

    With no input, judge what is installed on this system, or under --root, offline.
    """
    from pinguard.api.check import check  # Here, so that --help is quick.
    from pinguard.api.run import NothingReachedError

    try:
        with progress_bar() as progress:
            report = check(inputs or (), replace(options, progress=progress))
    except NothingReachedError as error:
        show(render(error.report, form, verbose=verbose))
        raise
    show(render(report, form, verbose=verbose))
    write_action_outputs(report, form)
    return exit_code(report, strict=strict)


def write_action_outputs(report: Report, form: Format) -> None:
    if form is Format.GITHUB and (outputs := os.environ.get("GITHUB_OUTPUT")):
        with open(outputs, "a", encoding="utf-8") as stream:
            stream.write(f"complete={str(report.complete).lower()}\n")

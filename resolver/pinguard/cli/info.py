"""`pinguard info`."""

from dataclasses import replace
from typing import Annotated

import typer

from pinguard.api.options import Options
from pinguard.cli.console import exit_code, show
from pinguard.cli.flags import TARGET
from pinguard.cli.formats import PlainFormat
from pinguard.cli.options import TextOrJson, takes
from pinguard.cli.progress import progress_bar

EXAMPLES = """
pinguard info
pinguard info Dockerfile
pinguard info --image nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04 --gpu H100 --require fp8
"""

Dockerfile = Annotated[
    str | None,
    typer.Argument(
        metavar="[DOCKERFILE]", help="Show the image that this builds.", show_default=False
    ),
]


@takes("build_args", "stage", "context", "config", "targets", *TARGET, "offline")
def info(
    options: Options, dockerfile: Dockerfile = None, form: TextOrJson = PlainFormat.TEXT
) -> int:
    """Show what the target offers, and where each fact came from."""
    from pinguard.api.info import info
    from pinguard.report import facts, json

    with progress_bar() as progress:
        report = info(dockerfile, replace(options, progress=progress))
    show(json.facts(report) if form is PlainFormat.JSON else facts.facts(report))
    return exit_code(report, strict=False)

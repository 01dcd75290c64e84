"""`pinguard info`."""

from dataclasses import replace
from typing import Annotated

from pinguard.api.options import Options
from pinguard.cli.console import PlainFormat, exit_code, show
from pinguard.cli.options import TextOrJson, argument, takes
from pinguard.cli.progress import progress_bar
from pinguard.model.flags import TARGET

EXAMPLES = """
pinguard info
pinguard info Dockerfile
pinguard info --image nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04 --gpu H100 --require fp8
"""

Dockerfile = Annotated[str | None, argument("[DOCKERFILE]", "Show the image that this builds.")]


@takes("build_args", "stage", "context", "config", "targets", *TARGET, "offline")
def info(
    options: Options, dockerfile: Dockerfile = None, form: TextOrJson = PlainFormat.TEXT
) -> int:
    """Show what the target offers, and where each fact came from."""
    from pinguard.api.info import info  # Here, so that --help is quick.
    from pinguard.report import facts, json

    with progress_bar() as progress:
        report = info(dockerfile, replace(options, progress=progress))
    show(json.facts(report) if form is PlainFormat.JSON else facts.facts(report))
    return exit_code(report)

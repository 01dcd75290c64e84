"""`pinguard releases`."""

from dataclasses import replace
from typing import Annotated

from pinguard.api.options import Options
from pinguard.cli.console import PlainFormat, exit_code, show
from pinguard.cli.options import Strict, TextOrJson, Verbose, argument, option, takes
from pinguard.cli.progress import progress_bar
from pinguard.model.flags import INDEX, TARGET

EXAMPLES = """
pinguard releases onnxruntime-gpu --limit 5 --image nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04
pinguard releases "torch>=2.6" --image python:3.12-slim --gpu H100 --no-deps
"""

Requirement = Annotated[str, argument("REQUIREMENT", "A name, with specifiers if you like.")]
Limit = Annotated[int | None, option("--limit N", "Only the newest N. Default: 30.", min=1)]


@takes("constraint_files", "config", "targets", *TARGET, *INDEX)
def releases(
    options: Options,
    requirement: Requirement,
    limit: Limit = None,
    form: TextOrJson = PlainFormat.TEXT,
    strict: Strict = False,
    verbose: Verbose = False,
) -> int:
    """List the releases of a package, each with its verdict.

    With --no-deps it reads far less, and a library that a dependency might bring is not checked.
    """
    from pinguard.api.releases import releases  # Here, so that --help is quick.
    from pinguard.report import json, text

    with progress_bar() as progress:
        report = releases(requirement, replace(options, progress=progress), limit=limit)
    as_json = form is PlainFormat.JSON
    show(json.verdicts(report) if as_json else text.releases(report, verbose=verbose))
    return exit_code(report, strict=strict)

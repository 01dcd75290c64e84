"""`pinguard inspect`."""

from dataclasses import replace
from typing import Annotated

from pinguard.api.options import Options
from pinguard.cli.console import PlainFormat, exit_code, show
from pinguard.cli.options import Strict, TextOrJson, argument, takes
from pinguard.cli.progress import progress_bar
from pinguard.model.flags import INDEX, TARGET
from pinguard.model.report import Report, TargetReport

EXAMPLES = """
pinguard inspect transformer-engine-cu12==2.6.0 --image nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04
pinguard inspect dist/mine-1.0-cp312-cp312-linux_x86_64.whl --no-deps
"""

What = Annotated[str, argument("WHEEL|URL|REQUIREMENT", "The wheel, or what selects it.")]


@takes("constraint_files", "config", "targets", *TARGET, *INDEX)
def inspect(
    options: Options, what: What, form: TextOrJson = PlainFormat.TEXT, strict: Strict = False
) -> int:
    """Show what each library of a wheel needs, and where it is found."""
    from pinguard.api.inspect import inspect  # Here, so that --help is quick.
    from pinguard.report import json, tree

    with progress_bar() as progress:
        inspection = inspect(what, replace(options, progress=progress))
    show(json.tree(inspection) if form is PlainFormat.JSON else tree.tree(inspection))
    report = Report((TargetReport(inspection.target, (inspection.package,)),))
    return exit_code(report, strict=strict)

"""`pinguard plan`."""

from dataclasses import replace
from enum import Enum
from typing import Annotated

from pinguard.api.options import Options
from pinguard.cli.console import FAILURE, SUCCESS, show, show_on_stderr
from pinguard.cli.options import Inputs, Strict, Verbose, option, takes
from pinguard.cli.progress import progress_bar
from pinguard.model.errors import PinguardError
from pinguard.model.flags import INDEX, PROJECT, TARGET

EXAMPLES = """
pinguard plan torch torchvision --machine V100@535.104.05 --machine H100@570.133.20
pinguard plan -r requirements.txt --machines fleet.csv
pinguard plan torch --machine MI300X --format dockerfile > Dockerfile
pinguard plan Dockerfile --image nvidia/cuda:13.0.2-cudnn-runtime-ubuntu24.04
"""


class PlanFormat(str, Enum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    DOCKERFILE = "dockerfile"


_FORMAT = option("--format FORMAT", "text, json, markdown, or the dockerfile alone.")


@takes(*PROJECT, *(name for name in TARGET if name not in ("root", "snapshot")), *INDEX)
def plan(
    options: Options,
    inputs: Inputs = None,
    form: Annotated[PlanFormat, _FORMAT] = PlanFormat.TEXT,
    strict: Strict = False,
    verbose: Verbose = False,
) -> int:
    """Find the image and releases that run on all your machines.

    With a Dockerfile and --image, show what it takes to move to that image. It writes nothing.
    Exit 1 means that a machine has no plan.
    """
    from pinguard.api.plan.run import plan  # Here, so that --help is quick.
    from pinguard.report.json import plans
    from pinguard.report.plan import plan_markdown, plan_page

    with progress_bar() as progress:
        result = plan(inputs or (), replace(options, progress=progress))
    if form is PlanFormat.TEXT:
        show(plan_page(result, verbose=verbose))
    elif form is PlanFormat.DOCKERFILE:
        show_on_stderr(plan_page(result, verbose=verbose))
        if result.plans[1:] or result.migration:
            problem = "--format dockerfile prints one file, and this answer has several"
            raise PinguardError(problem, hint="--format json has them all")
        show("" if result.failed else result.plans[0].dockerfile)
    else:
        show(plans(result) if form is PlanFormat.JSON else plan_markdown(result))
    if result.errors and not result.failed:
        raise PinguardError(result.errors[0].message, hint=result.errors[0].hint)
    return FAILURE if result.failed or (strict and not result.clean) else SUCCESS

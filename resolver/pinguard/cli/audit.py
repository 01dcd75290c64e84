"""`pinguard audit`."""

from dataclasses import replace
from typing import Annotated

from pinguard.api.options import Options
from pinguard.cli.check import write_action_outputs
from pinguard.cli.console import Format, exit_code, render, show
from pinguard.cli.options import AnyFormat, Strict, Verbose, argument, takes
from pinguard.cli.progress import progress_bar
from pinguard.model.flags import INDEX

EXAMPLES = """
pinguard audit wheelhouse
pinguard audit dist/*.whl --offline
"""

Wheels = Annotated[list[str], argument("WHEEL...", "A wheel's path or URL, or a folder of wheels.")]


@takes("config", *(name for name in INDEX if name not in ("no_deps", "allow_major")))
def audit(
    options: Options,
    wheels: Wheels,
    form: AnyFormat = Format.TEXT,
    strict: Strict = False,
    verbose: Verbose = False,
) -> int:
    """Hold wheels against their own claims, before you upload them.

    It also compares each with the release before it on the index, unless --offline is given.
    """
    from pinguard.api.audit import audit  # Here, so that --help is quick.

    with progress_bar() as progress:
        report = audit(wheels, replace(options, progress=progress))
    show(render(report, form, verbose=verbose))
    write_action_outputs(report, form)
    return exit_code(report, strict=strict)

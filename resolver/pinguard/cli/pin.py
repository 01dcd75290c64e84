"""`pinguard pin`."""

import sys
from dataclasses import replace
from typing import Annotated

from pinguard.api.options import Options
from pinguard.cli.console import Format, exit_code, render, show, show_on_stderr
from pinguard.cli.flags import refuse_empty
from pinguard.cli.options import AnyFormat, Inputs, Strict, Verbose, option, takes
from pinguard.cli.progress import progress_bar
from pinguard.model.errors import PinguardError
from pinguard.model.flags import INDEX, PROJECT, TARGET

EXAMPLES = """
pinguard pin .
pinguard pin . --check
pinguard pin "transformer-engine[pytorch]" --image nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04
pinguard pin -r requirements.txt --image python:3.12-slim -o constraints.txt
"""

_OUTPUT = "Default: constraints/<target>.txt. With -, print the file and write nothing."
Output = Annotated[str | None, option("--output -o FILE", _OUTPUT)]
Check = Annotated[bool, option("--check", "Write nothing, and exit 1 if the file would change.")]
FailOnChange = Annotated[
    bool, option("--fail-on-change", "Write, and exit 1 if a pin was added or lifted.")
]


@takes(*PROJECT, *TARGET, *INDEX)
def pin(
    options: Options,
    inputs: Inputs = None,
    output: Output = None,
    check: Check = False,
    fail_on_change: FailOnChange = False,
    form: AnyFormat = Format.TEXT,
    strict: Strict = False,
    verbose: Verbose = False,
) -> int:
    """Write the constraints under which everything loads.

    Lines that pinguard did not write stay as they are. Exit 1 means that something fails which
    no constraint mends.
    """
    from pinguard.api.pin import pin  # Here, so that --help is quick.

    refuse_empty("--output", output)
    printing = output == "-"
    write = not (check or printing)
    path = None if printing else output
    with progress_bar() as progress:
        report = pin(inputs or (), replace(options, progress=progress), output=path, write=write)
    files = [target.file for target in report.targets if target.file]
    if printing and len(files) != 1:
        problem = f"-o - prints one file, and {len(files)} targets were judged"
        hint = "name one Dockerfile, or choose a target with --target NAME"
        raise PinguardError(problem, hint=hint)
    result = render(report, form, verbose=verbose, written=write)
    if printing:
        sys.audit("pinguard.expires", 0)  # The user's own lines may hold a login.
        show("".join(file.after for file in files))
        show_on_stderr(result)
    else:
        show(result)
    stale = check and any(file.changed for file in files)
    repinned = fail_on_change and any(file.added or file.lifted for file in files)
    return exit_code(report, strict=strict, unfinished=stale or repinned)

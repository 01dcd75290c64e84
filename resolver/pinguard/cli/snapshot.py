"""`pinguard snapshot`."""

from pathlib import Path
from typing import Annotated

import typer

from pinguard.cli.console import say
from pinguard.cli.progress import progress_bar
from pinguard.model.errors import PinguardError
from pinguard.report.wording import size

EXAMPLES = """
pinguard snapshot registry.example.org/ml/base:2.4 -o base.json
docker save my-base -o base.tar && pinguard snapshot base.tar -o base.json
pinguard check Dockerfile --snapshot base.json
"""

Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="An image reference, a `docker save` or OCI archive, or a root folder.",
        show_default=False,
    ),
]
Output = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="FILE", help="The file to write.", show_default=False),
]
Arch = Annotated[
    str | None,
    typer.Option("--arch", metavar="ARCH", help="x86_64 or aarch64, of an image that has both."),
]

_NAMES = {"arch": "", "cuda": "CUDA", "cudnn": "cuDNN", "rocm": "ROCm"}


def snapshot(source: Source, output: Output, arch: Arch = None) -> None:
    """Record what any image offers, in a file to commit and use with --snapshot.

    It needs no Docker engine, and takes its logins from Docker's or Podman's files.
    """
    from pinguard.api.snapshot import snapshot

    if str(output) == "-":
        raise PinguardError("a snapshot cannot be printed", hint="name a file: -o image.json")
    with progress_bar() as progress:
        taken = snapshot(source, output, arch=arch, progress=progress)
    facts = [f"{_NAMES.get(name, name)} {value}".strip() for name, value in taken.facts.items()]
    say(
        f"{taken.image}  {' · '.join(facts)}",
        *([f"  {taken.digest}"] if taken.digest else []),
        *(f"  Python {version} at {path}" for path, version in taken.pythons.items()),
        f"Wrote {output} ({size(len(taken.content))}; installed packages: {taken.packages})",
    )

"""`pinguard snapshot`."""

from pathlib import Path
from typing import Annotated

from pinguard.cli.console import say
from pinguard.cli.options import argument, option
from pinguard.cli.progress import progress_bar
from pinguard.model.errors import PinguardError
from pinguard.report.wording import size

EXAMPLES = """
pinguard snapshot registry.example.org/ml/base:2.4 -o base.json
docker save my-base -o base.tar && pinguard snapshot base.tar -o base.json
pinguard check Dockerfile --snapshot base.json
"""

Source = Annotated[
    str, argument("SOURCE", "An image reference, a `docker save` or OCI archive, or a root folder.")
]
Output = Annotated[Path, option("--output -o FILE", "The file to write.")]
Arch = Annotated[str | None, option("--arch ARCH", "x86_64 or aarch64, of an image that has both.")]

_NAMES = {"arch": "", "cuda": "CUDA", "cudnn": "cuDNN", "rocm": "ROCm"}


def snapshot(source: Source, output: Output, arch: Arch = None) -> None:
    """Record what any image offers, in a file to commit and use with --snapshot.

    It needs no Docker engine, and takes its logins from Docker's or Podman's files.
    """
    from pinguard.api.snapshot import snapshot  # Here, so that --help is quick.

    if str(output) == "-":
        raise PinguardError("a snapshot cannot be printed", hint="name a file: -o image.json")
    with progress_bar() as progress:
        made = snapshot(source, output, arch=arch, progress=progress)
    facts = [f"{_NAMES.get(name, name)} {value}".strip() for name, value in made.facts.items()]
    say(
        f"{made.image}  {' · '.join(facts)}",
        *([f"  {made.digest}"] if made.digest else []),
        *(f"  Python {version} at {path}" for path, version in made.pythons.items()),
        f"Wrote {output} ({size(len(made.content))}; installed packages: {made.packages})",
    )

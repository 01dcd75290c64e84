"""`pinguard bundle`."""

from pathlib import Path
from typing import Annotated

from pinguard.cli.console import say
from pinguard.cli.options import option
from pinguard.report.wording import size

EXAMPLES = """
pinguard bundle -o pinguard.pyz
python3 pinguard.pyz check
"""

Output = Annotated[Path, option("--output -o FILE", "The file to write.")]


def bundle(output: Output = Path("pinguard.pyz")) -> None:
    """Write one file that runs `check` and `info` inside an image.

    It runs on any Python 3.10 or newer, needs nothing installed and leaves nothing behind.
    """
    from pinguard.api.bundle import bundle  # Here, so that --help is quick.

    say(f"Wrote {output} ({size(bundle(output))})")

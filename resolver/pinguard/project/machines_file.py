"""What `nvidia-smi --query-gpu=name,driver_version --format=csv` printed across a fleet."""

import re
from collections.abc import Iterator
from pathlib import Path

from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.model.text import physical_lines
from pinguard.project.text import read_text, source_of

_HINT = "join the output of `nvidia-smi --query-gpu=name,driver_version --format=csv` of each host"
_HOST = re.compile(r"[\w.-]+:\s+")
"""pdsh and clush put it before each line."""
_SEPARATOR = re.compile(r"[,;\t@]")
_DRIVER = re.compile(r"[0-9]{3}(\.[0-9]+)*")
_COLUMNS = {"name": "name", "gpu_name": "name", "gpu": "name", "driver": "driver_version"}


def read_machines(path: Path) -> dict[str, Source]:
    """Each distinct `GPU@DRIVER`, with the first line that has it."""
    found: dict[str, Source] = {}
    header: list[str] = []
    for number, cells in _rows(read_text(path)):
        words = [re.sub(r"\W+", "_", cell.lower()) for cell in cells]
        columns = [_COLUMNS.get(word, word) for word in words]
        if "name" in columns:
            header = columns
            continue
        if len(cells) == len(header):
            row = dict(zip(header, cells, strict=True))
            cells = [row["name"], row.get("driver_version", "")]
        given = sorted(filter(None, cells), key=lambda cell: bool(_DRIVER.fullmatch(cell)))
        if len(given) > 2:
            problem = f"has {len(given)} columns, and no header says which are the GPU and driver"
            raise PinguardError(problem, hint=_HINT, source=source_of(path, number))
        if (machine := "@".join(given)) not in found:
            found[machine] = source_of(path, number)
    if not found:
        raise PinguardError("names no machine", hint=_HINT, source=source_of(path))
    return found


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(physical_lines(text), 1):
        # Each of the files that were joined may have had a byte order mark.
        line = line.partition("#")[0].lstrip("\ufeff ")
        host = _HOST.match(line)
        cells = [
            c.strip().strip('"').strip() for c in _SEPARATOR.split(line[host and host.end() :])
        ]
        if any(cells):
            yield number, cells

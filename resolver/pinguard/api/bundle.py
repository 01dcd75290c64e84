"""Pack pinguard into one pure-Python file, for images into which it must not be installed."""

import io
import re
import zipfile
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from pinguard.atomic import write_atomically
from pinguard.model.errors import PinguardError

CARRIED = {
    "pinguard": "pinguard",
    "packaging": "packaging",
    "pyelftools": "elftools",
    "tomli": "tomli",
}
"""Each distribution with its import name."""

_SHEBANG = b"#!/usr/bin/env python3\n"
_LICENCE = re.compile(r"(LICEN[CS]E|COPYING|NOTICE)")
_REINSTALL = "install pinguard with pip or uv, into an environment of its own"


def bundle(output: Path | str = "pinguard.pyz") -> int:
    """Write the bundle and return its size. The same installed versions give the same bytes."""
    members: dict[str, bytes] = {}
    for distribution, package in CARRIED.items():
        members.update(_sources(package))
        members.update(_licences(distribution))
    members["__main__.py"] = members["pinguard/cli/bootstrap.py"]
    content = _archive(members)
    write_atomically(Path(output), content, mode=0o777)
    return len(content)


def _sources(package: str) -> Iterator[tuple[str, bytes]]:
    spec = find_spec(package)
    folder = Path(spec.origin).parent if spec and spec.origin else None
    if folder is None or not (folder / "__init__.py").is_file():
        raise PinguardError(f"cannot bundle {package}: its sources are missing", hint=_REINSTALL)
    for path in folder.rglob("*"):
        name = path.relative_to(folder.parent).as_posix()
        # Compiled speed-ups stay out: the same code lies beside them as Python.
        needed = path.suffix == ".py" or _LICENCE.match(path.name) or path.parent.name == "data"
        if needed and path.is_file() and not path.name.startswith("."):
            yield name, path.read_bytes()


def _licences(name: str) -> dict[str, bytes]:
    try:
        distribution = metadata.distribution(name)
        licences = {
            f"licenses/{name}-{distribution.version}/{file.name}": file.read_binary()
            for file in distribution.files or ()
            if file.parts[0].endswith(".dist-info") and _LICENCE.match(file.name)
        }
    except metadata.PackageNotFoundError:
        licences = {}
    if not licences:
        raise PinguardError(f"cannot bundle {name}: its licence is missing", hint=_REINSTALL)
    return licences


def _archive(members: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    buffer.write(_SHEBANG)
    # Stored, not deflated: builds of zlib differ in their output, and git compresses it anyway.
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(members.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, on whatever system it is built.
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content)
    return buffer.getvalue()

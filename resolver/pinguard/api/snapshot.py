"""Make any image an exact target, and keep that up to date."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pinguard.atomic import write_atomically
from pinguard.model.errors import PinguardError
from pinguard.model.progress import Progress, silent
from pinguard.net.client import Client
from pinguard.targets.linux import parse_arch
from pinguard.targets.oci.archive import is_layout, open_archive
from pinguard.targets.oci.registry import current_digest, open_image
from pinguard.targets.snapshot.file import read_snapshot
from pinguard.targets.snapshot.making import SnapshotResult, snapshot_of_folder, snapshot_of_image
from pinguard.wheels.cache.store import Cache

_LOOKS_LIKE_A_PATH = re.compile(r"^([./~\\]|[A-Za-z]:\\)|^[^:]*\.(tar|tgz|tar\.\w+|oci)$")


@dataclass(frozen=True)
class MovedTag:
    """A snapshot whose tag points to another image now."""

    image: str
    old_digest: str
    new_digest: str
    content: bytes
    """The snapshot of the new one. Nothing has been written."""


def snapshot(
    source: str | Path,
    output: Path | str | None = None,
    *,
    arch: str | None = None,
    progress: Progress = silent,
) -> SnapshotResult:
    """`source` is an image reference, an image archive or a root folder.

    `output`, if given, is replaced only once the whole image has been read and verified.
    """
    arch = parse_arch(arch)
    if output is not None:
        _check_output(source, Path(output))
    made = _read(source, arch, progress)
    if output is not None:
        write_atomically(Path(output), made.content)
    return made


def refresh(path: Path | str, *, progress: Progress = silent) -> MovedTag | None:
    """None if the tag has not moved, or the snapshot is not of a tag in a registry."""
    old = read_snapshot(Path(path))
    if old.source != "registry" or old.digest is None:
        return None
    with Client() as client:
        if current_digest(client, old.image) == old.digest:
            return None
    new = _from_registry(old.image, old.arch, progress)
    if new.digest is None or new.digest == old.digest:
        return None
    return MovedTag(old.image, old.digest, new.digest, new.content)


def _check_output(source: str | Path, output: Path) -> None:
    """Fail before gigabytes are read."""
    if os.path.isdir(output):
        hint = f"name a file: -o {output / 'image.json'}"
        raise PinguardError(f"{output} is a folder", hint=hint)
    if os.path.exists(output) and os.path.exists(source) and os.path.samefile(source, output):
        raise PinguardError(f"{output} is the image itself", hint="name another: -o image.json")


def _read(source: str | Path, arch: str | None, progress: Progress) -> SnapshotResult:
    path = Path(source)
    if not os.path.exists(source):
        if isinstance(source, Path) or _LOOKS_LIKE_A_PATH.search(source):
            raise PinguardError(f"{source} does not exist")
        return _from_registry(source, arch, progress)
    if path.is_dir() and not is_layout(path):
        return snapshot_of_folder(path, arch, progress)
    with Cache() as cache, open_archive(path, arch) as image:
        return snapshot_of_image(image, "archive", cache, progress)


def _from_registry(image: str, arch: str | None, progress: Progress) -> SnapshotResult:
    with Client() as client, Cache() as cache:
        return snapshot_of_image(open_image(client, image, arch), "registry", cache, progress)

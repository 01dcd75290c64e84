"""The snapshot file: JSON with one line for each file of the image, in sorted order."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pinguard.facts.table import ELF
from pinguard.model.elf import NOT_ELF, Elf, Unread
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.target import Provenance, Target
from pinguard.targets.exact.assembly import read_tree
from pinguard.targets.snapshot.stored import StoredFile, change_from_data, change_to_data
from pinguard.targets.tree.base import Directory, Entry
from pinguard.targets.tree.memory import Change, HardLink, MemoryTree

FORMAT = 1
MAX_SNAPSHOT = 512 << 20

_MARK = "pinguard-snapshot"
_RENEW = "make it anew: pinguard snapshot IMAGE -o {}"


@dataclass(frozen=True)
class Snapshot:
    image: str
    source: str
    """`registry`, `archive` or `folder`."""
    digest: str | None
    arch: str
    env: Mapping[str, str] = field(repr=False)
    files: Mapping[str, Change] = field(repr=False)

    def tree(self) -> MemoryTree:
        tree = MemoryTree()
        tree.add(self.files.items())
        return tree

    def target(self, *, python: str | None = None, arch: str | None = None) -> Target:
        target = read_tree(self.tree(), self.image, self.env, python=python, arch=arch or self.arch)
        origin = Provenance("image", self.digest or self.image, f"snapshot of the {self.source}")
        return replace(target, provenance=(origin, *target.provenance))


def load_snapshot(
    path: Path | str, *, python: str | None = None, arch: str | None = None
) -> Target:
    return read_snapshot(Path(path)).target(python=python, arch=arch)


def read_snapshot(path: Path) -> Snapshot:
    try:
        with path.open("rb") as file:
            if path.stat().st_size > MAX_SNAPSHOT:
                raise LimitError(
                    f"{path} is over {MAX_SNAPSHOT >> 20} MB, so it is no snapshot",
                    hint=f"for an image archive: pinguard snapshot {path} -o image.json",
                )
            return parse_snapshot(file.read(), str(path))
    except OSError as error:
        raise PinguardError(
            f"cannot read the snapshot {path}: {error.strerror}",
            hint=f"make one with: pinguard snapshot IMAGE -o {path}",
        ) from error


def parse_snapshot(content: bytes, name: str) -> Snapshot:
    if _MARK.encode() not in content[:200]:
        raise PinguardError(
            f"{name} is not a pinguard snapshot",
            hint="make one with: pinguard snapshot IMAGE -o FILE",
        )
    try:
        return _from_data(json.loads(content), name)
    except (ValueError, RecursionError) as error:
        raise PinguardError(
            f"the snapshot {name} is damaged: {error}", hint=_RENEW.format(name)
        ) from error


def _from_data(data: Any, name: str) -> Snapshot:
    match data:
        case {"pinguard-snapshot": int(version)} if version > FORMAT:
            raise PinguardError(
                f"the snapshot {name} has format {version}, and this pinguard reads up to {FORMAT}",
                hint=f"upgrade pinguard, or {_RENEW.format(name)}",
            )
        case {
            "pinguard-snapshot": 1,
            "image": str(image),
            "source": str(source),
            "digest": str() | None as digest,
            "arch": str(arch),
            "env": dict(env),
            "files": dict(files),
        } if all(isinstance(value, str) for value in env.values()):
            changes = {path: change_from_data(entry) for path, entry in files.items()}
            return Snapshot(image, source, digest, arch, env, changes)
    raise ValueError("a field is missing or of the wrong kind")


def compact(files: Mapping[str, Entry]) -> dict[str, Change]:
    """Leave out the folders that their content implies, and state a library's facts once."""
    parents = {path.rpartition("/")[0] for path in files}
    libraries: dict[Elf | Unread, dict[str, StoredFile]] = {}
    changes: dict[str, Change] = {}
    for path, entry in sorted(files.items()):
        if isinstance(entry, StoredFile) and (elf := entry.fact(ELF)) != NOT_ELF:
            alike = libraries.setdefault(elf, {})
            alike[path] = entry
            first = next(other for other, file in alike.items() if file == entry)
            changes[path] = entry if first == path else HardLink(first)
        elif not (isinstance(entry, Directory) and path in parents):
            changes[path] = entry
    return changes


def dump_snapshot(snapshot: Snapshot, summary: Mapping[str, Any]) -> bytes:
    """`summary` is for those who review a change to the file, and is not read back."""
    head = {
        _MARK: FORMAT,
        "image": snapshot.image,
        "source": snapshot.source,
        "digest": snapshot.digest,
        "arch": snapshot.arch,
        "env": dict(sorted(snapshot.env.items())),
        "summary": summary,
    }
    lines = (
        f"  {json.dumps(path)}: {json.dumps(change_to_data(change), separators=(',', ':'))}"
        for path, change in snapshot.files.items()
    )
    opening = json.dumps(head, indent=1).removesuffix("\n}")
    return "".join((opening, ',\n "files": {\n', ",\n".join(lines), "\n }\n}\n")).encode()

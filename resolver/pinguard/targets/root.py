"""A root folder, as an exact target."""

import os
from pathlib import Path

from pinguard.model.errors import PinguardError
from pinguard.model.target import Target
from pinguard.targets.exact.assembly import read_tree
from pinguard.targets.tree.disk import DiskTree


def read_root(path: Path | str, *, python: str | None = None, arch: str | None = None) -> Target:
    """A folder carries no ENV, and this machine's does not apply to it."""
    root = Path(path)
    if not os.path.isdir(root):
        problem = "is not a folder" if os.path.lexists(root) else "does not exist"
        hint = f"for an image archive: pinguard snapshot {path} -o image.json"
        raise PinguardError(f"the root {path} {problem}", hint=hint if root.is_file() else None)
    inside = python and _inside(root, python)
    return read_tree(DiskTree(root.resolve()), str(path), {}, python=inside, arch=arch)


def _inside(root: Path, python: str) -> str:
    """Turn a path of this machine that lies in the root into the root's own name for it."""
    path = Path(os.path.abspath(python))
    if os.sep in python and os.path.lexists(path.parent):
        for base in (Path(os.path.abspath(root)), root.resolve()):
            if path.is_relative_to(base):
                return f"/{path.relative_to(base).as_posix()}"
    return python

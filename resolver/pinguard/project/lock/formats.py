"""Lock files, which are checked as they are, without resolving."""

from collections.abc import Sequence
from pathlib import Path

from pinguard.model.build import Installer, Step
from pinguard.model.errors import PinguardError
from pinguard.project.document import read_toml
from pinguard.project.lock.entries import LockFile
from pinguard.project.lock.poetry import read_poetry_lock
from pinguard.project.lock.pylock import read_pylock
from pinguard.project.lock.uv import read_uv_lock
from pinguard.project.names import LOCK_NAMES
from pinguard.project.reading import USUAL, Reading, Selection, merge
from pinguard.project.text import source_of
from pinguard.project.view import Locate, View, folder_of, seen_path


def read_lock(
    path: Path,
    *,
    extras: Sequence[str] = (),
    groups: Sequence[str] = (),
    selection: Selection = USUAL,
    locate: Locate | None = None,
    seen_as: str | None = None,
) -> Reading:
    root, folder = read_toml(path), folder_of(seen_path(path, seen_as))
    lock = LockFile(root, folder, View(locate), extras, groups, selection)
    if root["lock-version"]:
        installer, parts = Installer.PIP, read_pylock(lock)
    elif root["metadata"]["content-hash"]:
        installer, parts = Installer.POETRY, read_poetry_lock(lock)
    elif root["version"] and (root["package"] or root["requires-python"]):
        installer, parts = Installer.UV_SYNC, read_uv_lock(lock)
    else:
        problem = f"is not in the format of {', '.join(LOCK_NAMES[:-1])} or {LOCK_NAMES[-1]}"
        hint = "export it as a requirements file or a pylock.toml, and name that"
        raise PinguardError(problem, hint=hint, source=source_of(path))
    return merge(Reading(Step(installer=installer, source=source_of(path), no_deps=True)), *parts)

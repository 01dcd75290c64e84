"""Replace files so that a reader, or a crash, sees the old content or the new."""

import os
import secrets
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pinguard.model.errors import PinguardError


class FileChange(NamedTuple):
    path: Path
    before: bytes | None
    """What was read. None for a new file."""
    after: bytes
    public: bool = False
    """If it is new, anyone may read it whatever the umask, as an image's USER must."""


def write_atomically(path: Path, content: bytes, *, mode: int = 0o666) -> None:
    with _writing(path) as real:
        real.parent.mkdir(parents=True, exist_ok=True)
        with _draft(real, content, mode=mode) as replace:
            replace()


def write_together(changes: Sequence[FileChange]) -> None:
    """Make all the changes, in order, or none. None is made if a file changed since it was read."""
    with ExitStack() as undo, ExitStack() as drafts:
        ready = []
        for change in changes:
            with _writing(change.path) as real:
                for folder in reversed([each for each in real.parents if not each.exists()]):
                    folder.mkdir()
                    undo.enter_context(suppress(OSError))
                    undo.callback(folder.rmdir)
                    _settle_new(folder, 0o055 if change.public else 0)
                ready.append(drafts.enter_context(_draft(real, change.after, change.public)))
        for change in changes:
            # A second run may have just written the same.
            if content_of(change.path) not in (change.before, change.after):
                problem = f"{change.path} has changed since it was read"
                raise PinguardError(problem, hint="nothing was written; run the command again")
        for change, replace in zip(changes, ready, strict=True):
            undo.callback(_restore, change)
            with _writing(change.path):
                replace()
        undo.pop_all()


def content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _restore(change: FileChange) -> None:
    if content_of(change.path) != change.after:
        return
    if change.before is None:
        change.path.resolve().unlink()
    else:
        write_atomically(change.path, change.before)


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    """Gives the real path, so as to write through a link as an editor would."""
    try:
        yield Path(os.path.realpath(path))
    except OSError as error:
        raise PinguardError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _draft(
    real: Path, content: bytes, public: bool = False, mode: int = 0o666
) -> Iterator[Callable[[], object]]:
    """Writes `content` beside the file, and gives the call that puts it in the file's place."""
    if real.exists() and not real.is_file():
        yield lambda: real.write_bytes(content)  # A device or a pipe must not be replaced.
        return
    old = real.stat() if real.exists() else None
    # A rename needs no right to the file, and root has every right.
    if old and not (old.st_mode & 0o222 and os.access(real, os.W_OK)):
        raise PermissionError("it is read-only")
    draft = real.with_name(f".{real.name}.{secrets.token_hex(4)}.tmp")
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        with open(os.open(draft, flags, 0o600 if old else mode), "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if old:
            _take_owner(draft, old)
            draft.chmod(stat.S_IMODE(old.st_mode))
        else:
            _settle_new(draft, 0o044 if public else 0)
        yield lambda: draft.replace(real)
    finally:
        with suppress(OSError):
            draft.unlink()


def _settle_new(path: Path, rights: int) -> None:
    """What root makes in a user's folder, as under `docker run -v`, is that user's."""
    status = path.stat()
    if status.st_uid == 0:
        _take_owner(path, path.parent.stat())
    if rights & ~status.st_mode:
        path.chmod(stat.S_IMODE(status.st_mode) | rights)


def _take_owner(path: Path, other: os.stat_result) -> None:
    """As far as this user may: only root gives a file away, and Windows has no owners."""
    with suppress(OSError, AttributeError):
        os.chown(path, -1, other.st_gid, follow_symlinks=False)
        os.chown(path, other.st_uid, -1, follow_symlinks=False)

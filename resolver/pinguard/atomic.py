"""Replace a file so that a reader, or a crash, sees the old content or the new."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from pinguard.model.errors import PinguardError


def write_atomically(path: Path, content: bytes, *, mode: int = 0o666) -> None:
    # Write through a link, as an editor would, and keep the old file's permissions.
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".{real.name}.{secrets.token_hex(4)}.tmp")
    try:
        if real.exists() and not real.is_file() and not real.is_dir():
            real.write_bytes(content)  # A device or a pipe must not be replaced.
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        with open(os.open(draft, flags, mode), "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            draft.chmod(stat.S_IMODE(real.stat().st_mode))
        draft.replace(real)
    except OSError as error:
        raise PinguardError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()

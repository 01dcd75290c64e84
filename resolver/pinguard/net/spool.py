"""A download in an unnamed temporary file, which a crash cannot leave behind."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line

MAX_DOWNLOAD = 16 << 30
"""The largest real wheels, with ROCm inside, have under 5 GB."""

_CHUNK = 256 * 1024


def check_size(size: int, url: str) -> None:
    if size > MAX_DOWNLOAD:
        raise LimitError(f"{one_line(url)} is over {MAX_DOWNLOAD >> 30} GB")


class Spool:
    def __init__(self, chunks: Iterable[bytes], url: str, *, in_memory: int) -> None:
        self._file = tempfile.SpooledTemporaryFile(in_memory)  # noqa: SIM115 (see finalize)
        weakref.finalize(self, _discard, self._file)
        self._lock = threading.Lock()
        self.size = 0
        try:
            for chunk in chunks:
                self.size += self._file.write(chunk)
                check_size(self.size, url)
            self._file.flush()
        except OSError as error:
            raise PinguardError(
                f"cannot keep {one_line(url)} in a temporary file: {error.strerror}",
                hint="its server serves no ranges, so set TMPDIR to a folder with room for it",
            ) from error

    def stream(self, offset: int, end: int) -> Iterator[bytes]:
        for start in range(offset, end, _CHUNK):
            with self._lock:
                self._file.seek(start)
                chunk = self._file.read(min(_CHUNK, end - start))
            yield chunk


def _discard(file: "tempfile.SpooledTemporaryFile[bytes]") -> None:
    with suppress(OSError):  # Closing flushes, which fails again on a full disk.
        file.close()

"""`tarfile`, which believes any size in a header, with a limit on what it holds in memory."""

import tarfile
from typing import Any

from pinguard.model.errors import LimitError

MAX_HEADER_BYTES = 1 << 20
"""Of one member. Extended headers form a chain, which is held until its end."""


class BoundedTar(tarfile.TarFile):
    """It gives each member once, by `next`, and remembers none."""

    header_bytes = 0
    """Of all members so far."""

    def next(self) -> tarfile.TarInfo | None:
        state = vars(self)
        stream = state["fileobj"]
        state["fileobj"] = headers = _Headers(stream)
        try:
            member = super().next()
        except (ValueError, IndexError, RecursionError) as error:
            raise tarfile.ReadError(f"a header is damaged: {error}") from error
        finally:
            state["fileobj"] = stream
        if member and member.size < 0:
            raise tarfile.ReadError("a header gives a negative size")
        self.header_bytes += headers.count
        state["members"].clear()
        state["pax_headers"].clear()  # Docker ignores the global ones too.
        return member


class _Headers:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.tell, self.seek = stream.tell, stream.seek
        self.count = 0

    def read(self, size: int) -> Any:
        self.count += size
        if size < 0 or self.count > MAX_HEADER_BYTES:
            raise LimitError(
                f"a file in the image has tar headers of over {MAX_HEADER_BYTES >> 20} MB"
            )
        return self._stream.read(size)

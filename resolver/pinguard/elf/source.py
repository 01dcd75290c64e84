"""Where the bytes of a file come from."""

import os
from typing import Protocol


class Bytes(Protocol):
    @property
    def size(self) -> int: ...

    def read(self, offset: int, length: int) -> bytes:
        """Short only where the file ends."""


class MemoryBytes:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.size = len(data)

    def read(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]


class FileBytes:
    """Holds no descriptor between reads, so it needs no closing. Raises `OSError`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self.size = os.path.getsize(path)

    def read(self, offset: int, length: int) -> bytes:
        length = min(length, self.size - offset)
        if length <= 0:
            return b""
        with open(self._path, "rb") as file:
            file.seek(offset)
            return file.read(length)

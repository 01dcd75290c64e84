"""The parts of a large ELF file that its facts are read from, kept as the file streams past.

Linkers put the tables at the start, patchelf moves them to the end, and the program headers
say where the dynamic segment lies. Where GPU code lies is told only at the end, so its headers
are recognised by their first bytes.
"""

import struct
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress

from pinguard.elf.dynamic import dynamic_span
from pinguard.elf.layout import InvalidElfError, read_layout
from pinguard.elf.source import Bytes, MemoryBytes

CHUNK = 1 << 20
HEAD = 48 << 20
TAIL = 32 << 20
MAX_GPU_HEADERS = 24 << 20

_CUDA = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_CUDA_CONTAINER = struct.Struct("<8xQ")
_CUDA_ENTRY = struct.Struct("<4xIQ48x")
_HIP = {b"__CLANG_OFFLOAD_BUNDLE__": 4 << 10, b"CCOB": 136 << 10}
"""How much of a bundle names its targets. A compressed one needs zstd's first block."""
_HIP_ALIGNMENT = 4096


class Excerpt:
    """A `Bytes` that refuses to read what was not kept, or gives zeros for it."""

    def __init__(
        self,
        size: int,
        pieces: dict[int, bytes],
        gpu_headers: dict[int, bytes] | None = None,
        *,
        zeros: bool = False,
    ) -> None:
        self.size = size
        self._gpu_headers = gpu_headers
        self._zeros = zeros
        self._pieces: list[tuple[int, bytes]] = []
        end = 0
        for start, piece in sorted(pieces.items()):
            if start + len(piece) > end:
                self._pieces.append((start, piece))
                end = start + len(piece)
        self._starts = [start for start, _ in self._pieces] + [size]

    def for_gpu_code(self) -> "Excerpt":
        """Between the GPU headers lie only kernels and padding, so zeros do for those."""
        if self._gpu_headers is None:
            return self
        return Excerpt(self.size, self._gpu_headers | dict(self._pieces), zeros=True)

    def read(self, offset: int, length: int) -> bytes:
        end, parts = min(offset + length, self.size), []
        while offset < end:
            following = bisect_right(self._starts, offset)
            start, piece = self._pieces[following - 1]
            if offset < start + len(piece):
                parts.append(piece[offset - start : end - start])
            elif self._zeros:
                parts.append(bytes(min(end, self._starts[following]) - offset))
            else:
                raise InvalidElfError(
                    f"it is read as a stream, and has tables further than {HEAD >> 20} MB from"
                    f" its start and {TAIL >> 20} MB from its end"
                )
            offset += len(parts[-1])
        return b"".join(parts)


def read_excerpt(read: Callable[[int], bytes], size: int, start: bytes) -> Bytes:
    """`read` gives what follows `start`."""
    chunk = start + read(min(CHUNK, size) - len(start))
    if size <= CHUNK:
        return MemoryBytes(chunk)
    first, length = _dynamic_span(chunk)
    pieces: dict[int, bytes] = {}
    gpu = _GpuHeaders() if size > HEAD + TAIL else None
    offset = 0
    while chunk:
        end = offset + len(chunk)
        if offset < HEAD or end > size - TAIL or (offset < first + length and first < end):
            pieces[offset] = chunk
        if gpu:
            gpu.feed(offset, chunk)
        offset, chunk = end, read(min(CHUNK, size - end))
    return Excerpt(size, pieces, gpu.pieces if gpu and gpu.room > 0 else None)


def _dynamic_span(head: bytes) -> tuple[int, int]:
    with suppress(InvalidElfError):
        layout = read_layout(MemoryBytes(head))
        if span := layout and dynamic_span(layout):
            return span[0], min(span[1], CHUNK)
    return 0, 0


class _GpuHeaders:
    def __init__(self) -> None:
        self.pieces: dict[int, bytes] = {}
        self.room = MAX_GPU_HEADERS
        self._carried = b""
        self._position = 0
        self._container_end = 0
        self._remaining = 0

    def feed(self, offset: int, chunk: bytes) -> None:
        self._keep(offset, chunk, offset, self._remaining)
        self._walk_cuda(offset - len(self._carried), self._carried + chunk)
        self._carried = chunk[-_CUDA_ENTRY.size :]
        # Chunks start on a page boundary, and so do bundles.
        for inside in range(0, len(chunk), _HIP_ALIGNMENT):
            for magic, length in _HIP.items():
                if chunk.startswith(magic, inside):
                    self._keep(offset, chunk, offset + inside, length)

    def _walk_cuda(self, base: int, data: bytes) -> None:
        while self._position + _CUDA_ENTRY.size <= base + len(data):
            inside = max(self._position - base, 0)
            if self._position < self._container_end:
                header, payload = _CUDA_ENTRY.unpack_from(data, inside)
                self._keep(base, data, self._position, _CUDA_ENTRY.size)
                self._position += header + payload
                if header < _CUDA_ENTRY.size or self._position > self._container_end:
                    self._position, self._container_end = base + inside + len(_CUDA), 0
            elif 0 <= (found := data.find(_CUDA, inside)) <= len(data) - _CUDA_ENTRY.size:
                self._keep(base, data, base + found, _CUDA_ENTRY.size)
                self._position = base + found + _CUDA_CONTAINER.size
                self._container_end = self._position + _CUDA_CONTAINER.unpack_from(data, found)[0]
            else:
                self._position = base + len(data) - _CUDA_ENTRY.size + 1

    def _keep(self, base: int, data: bytes, start: int, length: int) -> None:
        if length and self.room > 0:
            piece = self.pieces[start] = data[start - base : start - base + length]
            self.room -= len(piece)
            self._remaining = length - len(piece)

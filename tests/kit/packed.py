"""Zip files in memory that count what is fetched from them, and libraries too big to fetch."""

import io
import random
import struct
import subprocess
import tempfile
import zipfile
import zlib
from functools import cache
from pathlib import Path

from tests.kit.native import shared_object


class CountedFile:
    def __init__(self, data):
        self.data = data
        self.size = len(data)
        self.requests = 0
        self.fetched = 0

    def read(self, offset, length):
        return b"".join(self.stream(offset, length))

    def stream(self, offset, length):
        self.requests += 1
        end = min(offset + length, self.size)
        for start in range(offset, end, 1 << 16):
            chunk = self.data[start : min(start + (1 << 16), end)]
            self.fetched += len(chunk)
            yield chunk


def deflate(data, level=1, strategy=zlib.Z_DEFAULT_STRATEGY):
    state = zlib.compressobj(level, zlib.DEFLATED, -15, 8, strategy)
    return state.compress(data) + state.flush()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            archive.writestr(zipfile.ZipInfo(name), content, method, 1)
    return buffer.getvalue()


def with_field(data, offset, form, value):
    """A copy in which one number is changed."""
    changed = bytearray(data)
    struct.pack_into(form, changed, offset, value)
    return bytes(changed)


def noise(size, seed=0):
    """Compresses to about three quarters, in dynamic blocks."""
    return random.Random(seed).randbytes(size).translate(bytes(48 + n % 64 for n in range(256)))


@cache
def big_library(soname="libbig.so.1", *, before=6 << 20, after=0, flags=(), **options):
    """A `shared_object` with so many bytes of noise before and after its dynamic segment."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        lines = ['.section .note.GNU-stack,"",@progbits']
        for section, size in ((".rodata", before), (".data", after)):
            (folder / f"noise{section}").write_bytes(noise(size, section))
            lines += [f".section {section}", f'.incbin "noise{section}"']
        (folder / "noise.s").write_text("\n".join(lines) + "\n")
        subprocess.run(["gcc", "-c", "noise.s"], cwd=folder, check=True)
        return shared_object(soname, flags=(str(folder / "noise.o"), *flags), **options)


def without_sections(data):
    """As `sstrip` leaves a 64-bit file."""
    return with_field(with_field(data, 0x28, "<Q", 0), 0x3C, "<I", 0)


def program_header(data, kind):
    """The offset of the first of that p_type in a 64-bit file."""
    (start,), (count,) = struct.unpack_from("<Q", data, 0x20), struct.unpack_from("<H", data, 0x38)
    offsets = range(start, start + 56 * count, 56)
    return next(at for at in offsets if struct.unpack_from("<I", data, at) == (kind,))


def dynamic_entry(data, tag):
    """The offset of the first entry with that d_tag in a 64-bit file."""
    (start,) = struct.unpack_from("<Q", data, program_header(data, 2) + 8)
    offsets = range(start, len(data), 16)
    return next(at for at in offsets if struct.unpack_from("<Q", data, at) == (tag,))

"""Zip files, deflate streams, ELF tables and GPU code."""

import io
import zipfile
import zlib
from concurrent.futures import Executor, Future
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from unittest import mock

from pinguard.elf import fatbin_cuda, fatbin_hip
from pinguard.elf.facts import read_elf
from pinguard.elf.fatbin import read_gpu_code
from pinguard.elf.fatbin_reader import SectionReader
from pinguard.elf.inference import infer_dynamic, tables_from_sections
from pinguard.elf.layout import InvalidElfError, read_layout
from pinguard.elf.sections import section_headers
from pinguard.elf.source import MemoryBytes
from pinguard.elf.symbols import read_symbols
from pinguard.facts import libraries
from pinguard.facts.python.reader import parse_code
from pinguard.facts.table import ELF, SYMBOLS
from pinguard.model import codec
from pinguard.model.elf import Elf
from pinguard.model.errors import LimitError
from pinguard.model.module import ModuleCode
from pinguard.wheels import contents
from pinguard.wheels.deflate import sparse
from pinguard.wheels.deflate.inflate import BrokenMemberError, Compressed
from pinguard.wheels.ranges import Ranges
from pinguard.wheels.zip import archive
from pinguard.wheels.zip.archive import Archive
from pinguard.wheels.zip.directory import InvalidArchiveError
from tests.kit import fatbins
from tests.kit.harnesses.harness import Harness
from tests.kit.native import shared_object
from tests.kit.packed import CountedFile, big_library, noise, zipped

_COMPACT = ("-s", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16")


def library(*flags):
    return shared_object(
        "liba.so.1",
        needs=("libb.so", "libb-0123abcd.so.2"),
        defines=("f@A_1",),
        uses=("g@B_1@libb.so", "h"),
        rpath="$ORIGIN",
        module="a",
        flags=(*_COMPACT, *flags),
    )


class _AtOnce(Executor):
    def submit(self, function, /, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


@contextmanager
def _scaled_down():
    """Inputs of a few kilobytes then take the paths that are meant for gigabytes."""
    with (
        mock.patch.multiple(archive, _SMALL=512, FIRST_HEAD=64),
        mock.patch.object(sparse, "FIRST_TAIL", 512),
        mock.patch.object(libraries, "_WORTH_FETCHING", 0),
    ):
        yield


def _in_small_blocks(data, level):
    """Like a real tail, one of 512 bytes then holds several."""
    state = zlib.compressobj(level, zlib.DEFLATED, -9, 1)
    return state.compress(data) + state.flush()


def _zip(data):
    """Whatever is read must be what `zipfile`, and so pip, unpacks."""
    try:
        wheel = Archive(CountedFile(data))
    except (InvalidArchiveError, LimitError):
        return
    with _scaled_down():
        contents.read_libraries(wheel, _AtOnce())
    for name in wheel.names:
        assert not name.startswith("/")
        assert ".." not in name.split("/")
        with suppress(BrokenMemberError):
            content = wheel.read(name, 1 << 20)
            assert _unpacked(data, name) in (content, None)


def _unpacked(data, name):
    """None for a file that `zipfile` refuses, or knows by another spelling."""
    with zipfile.ZipFile(io.BytesIO(data)) as oracle, suppress(Exception):
        return oracle.read(name)


def _zip_seeds():
    files = {"a/b.so": library(), "a/é.py": b"import b", "a/": b""}
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 1):
        zip64 = zipped({"a.so": b"text"})
    return [zip64, *(zipped(files, method) for method in methods)]


def _sparse(data):
    """The input is tried as a stream, and as the content of one. zlib is the oracle."""
    for stream in (data, _in_small_blocks(data, len(data) % 10)):
        whole, expected = zlib.decompressobj(-15), b""
        with suppress(zlib.error):
            expected = whole.decompress(stream, 1 << 20)
        if whole.unused_data:
            continue  # Its tail is another stream's. Only the CRC of all of it could show that.
        size = len(expected) if whole.eof else 4 * len(stream)
        member = sparse.SparseMember(Compressed(Ranges(CountedFile(stream)), 0, len(stream)), size)
        with _scaled_down(), closing(member):
            for offset in (size - size // 50, size - size // 5, size // 2, 0, size // 9):
                try:
                    found = member.read(offset, 24)
                except BrokenMemberError:
                    assert not whole.eof
                else:
                    assert not whole.eof or found == expected[offset : offset + 24]


def _sparse_seeds():
    return [noise(3000), *(_in_small_blocks(library(), level) for level in (0, 1, 9))]


def _library(data):
    """Read from both ends in a wheel, a library must give the facts that it gives whole."""
    with mock.patch("zlib.compressobj", return_value=zlib.compressobj(6, zlib.DEFLATED, -9, 1)):
        packed = zipped({"liba.so.1": data})
    for fact in (ELF, SYMBOLS):
        whole = fact.read(contents.WheelFiles(Archive(CountedFile(packed))), "liba.so.1")
        with _scaled_down():
            wheel = Archive(CountedFile(packed))
            contents.read_libraries(wheel, _AtOnce())
            in_part = fact.read(contents.WheelFiles(wheel), "liba.so.1")
        if isinstance(whole, Elf) and isinstance(in_part, Elf):
            assert replace(in_part, gpu_bytes=None) == replace(whole, gpu_bytes=None)
        elif fact is ELF:
            assert type(in_part) is type(whole)


def _library_seeds():
    options = {"needs": ("libb.so",), "uses": ("g@B_1@libb.so",), "runpath": "$ORIGIN"}
    return [
        big_library("liba.so.1", before=9000, after=after, flags=_COMPACT, **options)
        for after in (0, 4000)
    ]


def _elf(data):
    file = MemoryBytes(data)
    with suppress(InvalidElfError):
        facts = read_elf(file)
        assert codec.elf_from_data(codec.elf_to_data(facts)) == facts
    with suppress(InvalidElfError):
        symbols = read_symbols(file)
        assert codec.symbols_from_bytes(codec.symbols_to_bytes(symbols)) == symbols
    with suppress(InvalidElfError):
        layout = read_layout(file)
        if layout and (tables := tables_from_sections(layout, section_headers(layout))):
            infer_dynamic(tables, "liba.so.1")
    with suppress(InvalidElfError, LimitError):
        read_gpu_code(file, complete=True)


def _elf_seeds():
    gpu_code = fatbins.library(fatbins.container("sm_90"), fatbins.bundle("gfx942"), flags=_COMPACT)
    return [
        library("-Wl,--hash-style=gnu"),
        library("-Wl,--hash-style=sysv"),
        shared_object(uses=("f",), flags=("-m32", *_COMPACT)),
        gpu_code,
    ]


def _fatbin(data):
    """Read by offset and as a stream of small pieces, a section must hold the same code."""
    for read_unit in (fatbin_cuda.read_container, fatbin_hip.read_bundle):
        pieces = (data[start : start + 97] for start in range(0, len(data), 97))
        by_offset = _units(SectionReader.of_range(MemoryBytes(data), 0, len(data)), read_unit)
        assert _units(SectionReader.of_stream(pieces, len(data)), read_unit) == by_offset


def _units(reader, read_unit):
    units = []
    with suppress(InvalidElfError, LimitError):
        while reader.skip_padding():
            units.append(read_unit(reader))
    return units


def _fatbin_seeds():
    bundle = fatbins.bundle("gfx942", "gfx90a:xnack+")
    packed = [fatbins.compressed(bundle, v, m) for v in (1, 2, 3) for m in ("zlib", "zstd")]
    unsized = packed[0].ljust(8192, b"\0") + packed[1]
    return [fatbins.container("sm_90a", "compute_80@8.7") * 2, bundle, unsized, *packed]


_PYTHON_FILES = (
    b"""# coding: utf-8
import a.b as c, sys
from . import d
from ..e import *
__all__ = ["f"] + d.__all__
if sys.version_info[:2] >= (3, 9) and not sys.platform.startswith("win"):
    import g
try:
    import h
except (ImportError, c.Error) as error:
    raise OSError("no") from error
del c
""",
    b"""import ctypes, sys
TABLE = {"a": "b"}
@decorator(x=1)
class A(base.B, metaclass=M):
    x: t.T = ctypes.CDLL("liba.so.1")
    async def f(self, y=base.Y) -> None:
        return '\\n'
def __getattr__(name):
    if name in TABLE:
        return globals()[name]
    raise AttributeError(name)
setattr(sys.modules[__name__], "z", 1)
""",
)


def _python(data):
    code = parse_code(data)
    assert ModuleCode.from_bytes(code.to_bytes()) == code


HARNESSES = {
    "python": Harness(_python, lambda: list(_PYTHON_FILES), "facts/python/*.py"),
    "zip": Harness(_zip, _zip_seeds, "wheels/zip/*.py"),
    "sparse": Harness(
        _sparse,
        _sparse_seeds,
        "wheels/deflate/*.py",
    ),
    "library": Harness(_library, _library_seeds, "wheels/contents.py facts/libraries.py"),
    "elf": Harness(_elf, _elf_seeds, "elf/[dils]*.py elf/facts.py"),
    "fatbin": Harness(_fatbin, _fatbin_seeds, "elf/fatbin_*.py"),
}

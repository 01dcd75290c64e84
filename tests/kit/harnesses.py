"""One harness for each parser, for scripts/fuzz. Any exception that leaves one is a finding."""

import gzip
import io
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from pinguard.elf import fatbin_cuda, fatbin_hip
from pinguard.elf.facts import read_elf
from pinguard.elf.fatbin import read_gpu_code
from pinguard.elf.fatbin_reader import Reader
from pinguard.elf.inference import infer_dynamic, tables_from_sections
from pinguard.elf.layout import InvalidElfError, read_layout
from pinguard.elf.sections import section_headers
from pinguard.elf.source import MemoryBytes
from pinguard.elf.symbols import read_symbols
from pinguard.model import codec
from pinguard.model.distribution import Topic
from pinguard.model.errors import LimitError, PinguardError
from pinguard.project.dockerfile.builds import read_dockerfile
from pinguard.project.requirements import read_requirements
from pinguard.targets.layer_stream import inflated
from pinguard.targets.layers import read_changes
from pinguard.targets.ld_cache import InvalidCacheError, parse_ld_cache
from pinguard.wheels import sparse
from pinguard.wheels.archive import Archive, InvalidArchiveError
from pinguard.wheels.contents import answer, read_libraries
from pinguard.wheels.inflate import BrokenMemberError, Compressed
from pinguard.wheels.ranges import Ranges
from tests.kit import fatbins
from tests.kit.native import shared_object
from tests.kit.packed import CountedFile, noise, zipped


class Harness(NamedTuple):
    run: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]


class _AtOnce(Executor):
    def submit(self, function, /, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


def _library(*flags):
    return shared_object(
        "liba.so.1",
        needs=("libb.so",),
        defines=("f@A_1",),
        uses=("g@B_1@libb.so", "h"),
        rpath="$ORIGIN",
        module="a",
        flags=("-s", "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16", *flags),
    )


def _zip(data):
    try:
        archive = Archive(CountedFile(data))
    except (InvalidArchiveError, LimitError):
        return
    read_libraries(archive, _AtOnce())
    for name in archive.names:
        assert not name.startswith("/")
        assert ".." not in name.split("/")
        answer(archive, name, Topic.TEXT)


def _zip_seeds():
    files = {"a/b.so": _library(), "a/é.py": b"import b", "a/": b""}
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 1):
        zip64 = zipped({"a.so": b"text"})
    return [zip64, *(zipped(files, method) for method in methods)]


def _sparse(data):
    """The input is tried as a stream, and as the content of one."""
    state = zlib.compressobj(len(data) % 10, zlib.DEFLATED, -9, 1)
    for stream in (data, state.compress(data) + state.flush()):
        whole, expected = zlib.decompressobj(-15), b""
        with suppress(zlib.error):
            expected = whole.decompress(stream, 1 << 20)
        size = len(expected) if whole.eof else 4 * len(stream)
        member = sparse.SparseMember(Compressed(Ranges(CountedFile(stream)), 0, len(stream)), size)
        # Scaled down with the blocks: like a real tail, it holds several.
        with mock.patch.object(sparse, "FIRST_TAIL", 512), closing(member):
            for offset in (size - size // 50, size - size // 5, size // 2, 0):
                try:
                    found = member.read(offset, 24)
                except BrokenMemberError:
                    assert not whole.eof
                else:
                    assert not whole.eof or found == expected[offset : offset + 24]


def _sparse_seeds():
    states = [zlib.compressobj(level, zlib.DEFLATED, -9, 1) for level in (0, 1, 9)]
    return [noise(3000), *(state.compress(_library()) + state.flush() for state in states)]


def _elf(data):
    file = MemoryBytes(data)
    with suppress(InvalidElfError):
        facts = read_elf(file)
        assert codec.facts_from_data(codec.facts_to_data(facts)) == facts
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
    return [
        _library("-Wl,--hash-style=gnu"),
        _library("-Wl,--hash-style=sysv"),
        shared_object(uses=("f",), flags=("-m32", "-s", "-Wl,-z,noseparate-code,-z,norelro")),
    ]


def _fatbin(data):
    for read_unit in (fatbin_cuda.read_container, fatbin_hip.read_bundle):
        reader = Reader.of_range(MemoryBytes(data), 0, len(data))
        with suppress(InvalidElfError, LimitError):
            while reader.skip_padding():
                read_unit(reader)


def _fatbin_seeds():
    bundle = fatbins.bundle("gfx942", "gfx90a:xnack+")
    packed = [fatbins.compressed(bundle, v, m) for v in (1, 2, 3) for m in ("zlib", "zstd")]
    return [fatbins.container("sm_90a", "sm_80") * 2, bundle, *packed]


def _ld_cache(data):
    with suppress(InvalidCacheError):
        parse_ld_cache(data, "x86_64")


def _ld_cache_seeds():
    new = struct.pack("<20sI24xiII4xQ", b"glibc-ld.so.cache1.1", 1, 0x303, 77, 72, 0)
    new += b"/lib/libz.so.1\0"
    return [new, struct.pack("<12sI", b"ld.so-1.7.0", 0) + new]


def _layers(data):
    with suppress(PinguardError):
        for path, _ in read_changes(inflated([_with_tar_checksums(data)])):
            assert ".." not in path.split("/")


def _with_tar_checksums(data):
    """Otherwise no changed header would get past its checksum."""
    blocks = [data[start : start + 512] for start in range(0, len(data), 512)]
    return b"".join(
        b"%b%06o\0 %b" % (block[:148], sum(block[:148] + block[156:]) + 256, block[156:])
        if block[257:262] == b"ustar"
        else block
        for block in blocks
    )


def _layers_seeds():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, kind, content in (
            ("usr/lib/liba.so.1", tarfile.REGTYPE, _library()),
            ("usr/lib/liba.so", tarfile.LNKTYPE, b""),
            ("usr/é", tarfile.SYMTYPE, b""),
            ("etc/.wh..wh..opq", tarfile.REGTYPE, b""),
            ("etc/os-release", tarfile.REGTYPE, b"ID=debian"),
        ):
            member = tarfile.TarInfo(name)
            member.type, member.size, member.linkname = kind, len(content), "usr/lib/liba.so.1"
            tar.addfile(member, io.BytesIO(content))
    return [buffer.getvalue(), gzip.compress(buffer.getvalue())]


def _from_a_file(read):
    def run(data):
        with tempfile.TemporaryDirectory() as folder, suppress(PinguardError):
            path = Path(folder, "input")
            path.write_bytes(data)
            read(path)

    return run


_DOCKERFILE = rb"""# escape=\
ARG BASE=python:3.12-slim
FROM --platform=linux/amd64 ${BASE:-ubuntu} AS build
ENV A="b c" PATH=/venv/bin:$PATH LD_LIBRARY_PATH=${A#b}
WORKDIR /app
COPY <<EOF /app/r.txt
torch==2.8.0
EOF
RUN --mount=type=cache,target=/cache apt-get install -y libgl1 && python -m venv /venv \
 && . /venv/bin/activate; for p in a b; do pip install "$p>=1" -r r.txt || exit 1; done
RUN if [ "$A" = b ]; then uv pip install $(cat r.txt); fi; case $A in b*) cd /;; esac
RUN ["sh", "-c", "echo /opt/lib > /etc/ld.so.conf.d/a.conf && ldconfig"]
FROM nvidia/cuda:12.9.0-runtime-ubuntu24.04
COPY --from=build /venv /venv
"""
_REQUIREMENTS = rb"""--index-url https://${USER}@example.org/simple
-f ./wheels --no-binary :all: --pre
torch[opt]>=2.8,!=2.9 ; python_version < "3.13" \
    --hash=sha256:00ff  # a comment
name @ https://example.org/name-1.0-py3-none-any.whl#sha256=00
-e git+https://example.org/a.git@main#egg=a
https://example.org/other-1.0.tar.gz
"""

HARNESSES = {
    "zip": Harness(_zip, _zip_seeds),
    "sparse": Harness(_sparse, _sparse_seeds),
    "elf": Harness(_elf, _elf_seeds),
    "fatbin": Harness(_fatbin, _fatbin_seeds),
    "ld-cache": Harness(_ld_cache, _ld_cache_seeds),
    "layers": Harness(_layers, _layers_seeds),
    "dockerfile": Harness(_from_a_file(read_dockerfile), lambda: [_DOCKERFILE]),
    "requirements": Harness(
        _from_a_file(lambda path: read_requirements(path, env={"USER": "u"}, cwd=path.parent)),
        lambda: [_REQUIREMENTS, b"-r input\n-c other.txt\n"],
    ),
}

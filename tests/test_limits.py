"""Each limit of docs/trust.md, under a cap on memory and time."""

import gzip
import itertools
import os
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from pinguard.model.errors import LimitError
from tests.kit import fatbins
from tests.kit.capped import MEGABYTES, capped, pinguard
from tests.kit.faults import hurry
from tests.kit.files import write
from tests.kit.handmade import NEEDED, VERDEF, elf, exporting
from tests.kit.images import Image
from tests.kit.index import Index
from tests.kit.loopback import Said
from tests.kit.packed import with_field, zipped
from tests.kit.world import SLIM

MB = 1 << 20
WHEEL = "demo-1.0-py3-none-any.whl"
METADATA = {"demo-1.0.dist-info/METADATA": "Name: demo\nVersion: 1.0\n"}


@pytest.fixture(autouse=True)
def _in_a_folder(_isolated, monkeypatch, tmp_path):
    hurry(monkeypatch, timeout=60)
    monkeypatch.chdir(tmp_path)


def check(*arguments):
    return pinguard("check", "--image", SLIM, "--no-index", *arguments)


def assert_refused(result, cause):
    code, output = result
    assert (code, cause in output, "Traceback" in output) == (2, True, False), output


def test_the_cap_on_memory_holds():
    assert "MemoryError" in capped(sys.executable, "-c", f"bytearray({MEGABYTES * MB})")[1]


def libraries_past_a_limit():
    long_name = b"\0" + b"a" * 40_000 + b"\0"
    version = struct.pack("<HHHHIII", 1, 0, 2, 1, 0, 0, 20)
    return {
        "16,384 program headers": elf(more_program_headers=16_384),
        "16,384 dynamic entries": elf(b"\0a\0", [(NEEDED, 1)] * 16_385),
        "16,384 symbol versions": elf(b"\0\0", tables={VERDEF: version * 16_385}),
        "16,384 modules": elf(b"\0PyInit_a" * 16_385 + b"\0"),
        "2,000,000 symbols": exporting(b"\0PyInit_a\0", [1], claimed=2_000_001),
        "134,217,728 bytes in one table": elf(bytes(128 * MB + 1)),
        "4,194,304 bytes of needs": elf(long_name, [(NEEDED, 1 + n) for n in range(16_000)]),
    }


def test_a_library_past_a_limit_is_unchecked_and_says_which():
    libraries = libraries_past_a_limit()
    files = {f"demo/lib{n}.so": content for n, content in enumerate(libraries.values())}
    Path(WHEEL).write_bytes(zipped(METADATA | files))
    code, output = pinguard("inspect", WHEEL, "--image", SLIM, "--no-index")
    assert [limit for limit in libraries if f"past the limit of {limit}" not in output] == []
    code, output = check(WHEEL, "--strict")
    assert (code != 0, "1 ok" in output, "past the limit" in output) == (True, False, True)


ASK = """
import sys
from pinguard.elf.source import FileBytes
from pinguard.facts import table
from pinguard.wheels.zip.archive import Archive
from pinguard.wheels.contents import WheelFiles
print(getattr(table, sys.argv[1]).read(WheelFiles(Archive(FileBytes("a.zip"))), "a").reason)
"""


def nested_bundles():
    """Each is small, and holds a table of 2,000 entries."""
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", 2000) + bytes(24 * 2000)
    return fatbins.library(hip=fatbins.compressed(table, 2, "zlib") * 50_000)


def many_sections():
    content = fatbins.library(fatbins.container("sm_90"))
    (start,) = struct.unpack_from("<Q", content, 0x28)
    return with_field(with_field(content, 0x3C, "<H", 0), start + 32, "<Q", 100_001)


@pytest.mark.parametrize(
    ("fact", "content", "cause"),
    [
        ("SYMBOLS", lambda: exporting(b"a" * MB + b"\0", range(1, 2000)), "268,435,456 bytes"),
        ("GPU_CODE", nested_bundles, "1,000,000"),
        ("GPU_CODE", many_sections, "100,000 sections"),
        ("TEXT", lambda: bytes(4 * MB + 1), "4,194,304"),
    ],
    ids=["names", "gpu-headers", "sections", "text"],
)
def test_what_is_read_only_on_demand_is_unread_past_its_limit(fact, content, cause):
    Path("a.zip").write_bytes(zipped({"a": content()}))
    assert cause in capped(sys.executable, "-c", ASK, fact)[1]


def with_sizes(files, size, method=zipfile.ZIP_DEFLATED):
    """The directory says that each has `size` bytes."""
    with zipfile.ZipFile(WHEEL, "w", method) as archive:
        for name, content in METADATA.items():
            archive.writestr(name, content, zipfile.ZIP_STORED)
        for name in files:
            archive.writestr(name, elf())
            archive.getinfo(name).file_size = size


@pytest.mark.parametrize(
    ("count", "size", "method", "cause"),
    [
        (1, (8 << 30) + 1, zipfile.ZIP_DEFLATED, "limit of 8 GB"),
        (9, 8 << 30, zipfile.ZIP_DEFLATED, "limit of 64 GB"),
        (1, 32 * MB + 1, zipfile.ZIP_BZIP2, "limit of 33,554,432"),
        (5, 32 * MB, zipfile.ZIP_LZMA, "limit of 128 MB"),
    ],
)
def test_a_wheel_is_not_inflated_past_a_limit(count, size, method, cause):
    with_sizes([f"demo/lib{n}.so" for n in range(count)], size, method)
    code, output = check(WHEEL, "--strict")
    assert (code != 0, cause in output) == (True, True), output


@pytest.mark.parametrize(
    ("count", "name", "cause"), [(300_001, b"a", "300,000 files"), (800, b"a" * 65_000, "48 MB")]
)
def test_a_wheels_directory_past_a_limit_is_refused(count, name, cause):
    directory = (struct.pack("<4s24xH16x", b"PK\1\2", len(name)) + name) * count
    Path(WHEEL).write_bytes(directory + struct.pack("<4s8xI6x", b"PK\5\6", len(directory)))
    assert_refused(check(WHEEL), cause)


def test_metadata_past_its_limit_is_refused():
    Path(WHEEL).write_bytes(zipped(dict.fromkeys(METADATA, "a" * (16 * MB + 1))))
    assert_refused(check(WHEEL), "16,777,216")


def test_metadata_of_millions_of_lines_is_refused():
    Path(WHEEL).write_bytes(
        zipped({name: text + "a:\n" * 5 * MB for name, text in METADATA.items()})
    )
    assert_refused(check(WHEEL), "100,000 lines")


def header(size, kind=tarfile.REGTYPE, name="demo-1.0/a"):
    member = tarfile.TarInfo(name)
    member.type, member.size = kind, size
    return member.tobuf(tarfile.GNU_FORMAT)


def long_names(count, size):
    """Headers that each wait for the next, so that `tarfile` holds them all."""
    return gzip.compress(header(size, tarfile.GNUTYPE_LONGNAME) + b"a" * size, 1) * count


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: header((8 << 30) + 1) + bytes(1024), "8 GB"),
        (lambda: long_names(100, 8 * MB), "headers of over 1 MB"),
    ],
    ids=["size", "headers"],
)
def test_an_sdist_past_a_limit_is_refused(content, cause):
    Path("demo-1.0.tar.gz").write_bytes(content())
    assert_refused(check("./demo-1.0.tar.gz"), cause)


def test_a_layer_of_endless_headers_is_refused():
    Image(b"", compress=lambda _: long_names(100, 8 * MB)).save("image.tar")
    assert_refused(pinguard("snapshot", "image.tar", "-o", "image.json"), "header")


def test_an_index_page_that_inflates_past_its_limit_is_refused():
    bomb = Said(200, gzip.compress(bytes(MB)) * 2000, {"Content-Encoding": "gzip"})
    with Index(fault=lambda asked, said: bomb) as index:
        result = pinguard("check", "demo", "--image", SLIM, "--index-url", index.url)
    assert_refused(result, "134,217,728")


def test_a_download_past_its_limit_is_refused_before_it_fills_the_disk():
    endless = Said(200, bytes(MB), {"Content-Length": (16 << 30) + 1})
    with Index(fault=lambda asked, said: endless) as index:
        assert_refused(check(index.file_url(WHEEL)), "16 GB")


@pytest.mark.parametrize(
    ("arguments", "size"),
    [
        (("--snapshot", "image.json"), 512),
        (("-r", "requirements.txt"), 64),
        (("uv.lock",), 64),
        (("demo", "--config", "pinguard.toml"), 64),
    ],
)
def test_a_file_past_its_size_is_refused_unread(arguments, size):
    Path(arguments[-1]).touch()
    os.truncate(arguments[-1], 1 << 36)
    assert_refused(pinguard("check", "--offline", *arguments), f"{size} MB")


def dockerfile(text):
    return {"Dockerfile": f"FROM {SLIM} AS s0\n{text}\n"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({f"{n}.txt": f"-r {n + 1}.txt" for n in range(60)}, "50 deep"),
        ({f"{n}.txt": f"-r {n + 1}.txt\n" * 9 * (n < 9) for n in range(10)}, "2000 files"),
        (dockerfile("#" * MB), "1,048,576"),
        (dockerfile("RUN " + "for i in 1 2 3 4 5; do " * 20 + ":" + "; done" * 20), "20,000"),
        (dockerfile("ENV A=xx\n" + "ENV A=$A$A\n" * 60), "524,288"),
        (dockerfile("".join(f"FROM s{n} AS s{n + 1}\n" for n in range(70))), "64"),
    ],
    ids=["depth", "includes", "dockerfile", "commands", "variable", "stages"],
)
def test_a_project_past_a_limit_is_refused(files, cause):
    assert_refused(check(f"./{write(files)}"), cause)


def test_a_search_with_no_end_in_sight_is_given_up(world, monkeypatch):
    """Each of twelve pigeons needs a hole of its own, and there are eleven."""
    monkeypatch.setattr("pinguard.solve.install.MAX_BACKTRACKING_ROUNDS", 300)
    for pigeon, hole in itertools.product(range(12), range(11)):
        world.add(f"pigeon{pigeon}", f"{hole + 1}", requires=[f"hole{hole}=={pigeon + 1}"])
        world.add(f"hole{hole}", f"{pigeon + 1}")
    with pytest.raises(LimitError, match="312 rounds of the resolver"):
        world.check(*(f"pigeon{n}" for n in range(12)))

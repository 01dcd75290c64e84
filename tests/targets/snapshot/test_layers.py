import gzip
import random
import struct
import subprocess

import pytest
import zstandard

from pinguard.api.snapshot import snapshot
from pinguard.elf import excerpt
from pinguard.facts.table import ELF, GPU_CODE, SYMBOLS, TEXT
from pinguard.model.distribution import FactRequest
from pinguard.model.elf import Unread
from pinguard.model.errors import PinguardError
from pinguard.targets.root import read_root
from pinguard.targets.snapshot.file import parse_snapshot
from tests.kit.images import FOLDER, HardLink, Image, gzipped, tar_of
from tests.kit.native import shared_object
from tests.kit.needs import need_program
from tests.kit.registry import Buildah
from tests.kit.roots import SITE, Symlink, base, installed, write_root

A, B = shared_object("a"), shared_object("b")


def target_of(tmp_path, *layers, **options):
    archive = Image(base(), *layers, **options).save(tmp_path / "image.tar")
    return parse_snapshot(snapshot(archive).content, "it").target()


STACKS = {
    "a later file wins": ([{"/o/x.so": A}, {"/o/x.so": B}], {"/o/x.so": "b"}),
    "a whiteout": (
        [{"/o/x.so": A, "/o/y.so": A}, {"/o/.wh.x.so": ""}],
        {"/o/x.so": None, "/o/y.so": "a"},
    ),
    "a whiteout of a folder": ([{"/o/d/x.so": A}, {"/o/.wh.d": ""}], {"/o/d/x.so": None}),
    "a whiteout spares its own layer": (
        [{"/o/x.so": A}, {"/o/x.so": B, "/o/.wh.x.so": ""}],
        {"/o/x.so": "b"},
    ),
    "an opaque folder, marked last": (
        [{"/o/x.so": A, "/o/d/x.so": A}, {"/o/d/y.so": B, "/o/.wh..wh..opq": ""}],
        {"/o/x.so": None, "/o/d/x.so": None, "/o/d/y.so": "b"},
    ),
    "an opaque folder in place of a link": (
        [{"/o/x.so": A, "/l": Symlink("o")}, {"/l": FOLDER, "/l/.wh..wh..opq": ""}],
        {"/o/x.so": "a", "/l/x.so": None},
    ),
    "a whiteout of a link": (
        [{"/o/x.so": A, "/l": Symlink("o")}, {"/.wh.l": ""}],
        {"/o/x.so": "a", "/l/x.so": None},
    ),
    "a folder that is listed again": ([{"/o/x.so": A}, {"/o": FOLDER}], {"/o/x.so": "a"}),
    "a file in place of a folder": ([{"/o/x.so": A}, {"/o": ""}], {"/o/x.so": None}),
    "a file written through a link": ([{"/lib/x.so": A}], {"/usr/lib/x.so": "a"}),
    "a hard link outlives its first name": (
        [{"/cache/blob": A, "/o/x.so": HardLink("/cache/blob")}, {"/.wh.cache": ""}],
        {"/o/x.so": "a"},
    ),
    "a hard link keeps the old content": (
        [{"/o/x.so": A}, {"/o/y.so": HardLink("/o/x.so")}, {"/o/x.so": B}],
        {"/o/x.so": "b", "/o/y.so": "a"},
    ),
    "odd names stay inside": (
        [{"./o//x.so": A, "../../o/y.so": B}],
        {"/o/x.so": "a", "/o/y.so": "b"},
    ),
    "a long name": ([{f"/{'é' * 120}/x.so": A}], {f"/{'é' * 120}/x.so": "a"}),
    "an empty layer": ([{"/o/x.so": A}, {}, b""], {"/o/x.so": "a"}),
}


@pytest.mark.parametrize(("layers", "expected"), STACKS.values(), ids=STACKS)
def test_layers_stack_as_the_specification_says(tmp_path, layers, expected):
    files = target_of(tmp_path, *layers).files
    found = {path: (library := files.library(path)) and library.facts.soname for path in expected}
    assert found == expected


def in_two(compress):
    return lambda tar: compress(tar[:700]) + compress(tar[700:])


SKIPPABLE = struct.pack("<II", 0x184D2A50, 2) + b"hi"
COMPRESSIONS = {
    "none": bytes,
    "gzip in two members, padded": lambda tar: in_two(gzip.compress)(tar) + bytes(9),
    "zstd in two frames": in_two(zstandard.compress),
    "zstd with skippable frames": lambda tar: SKIPPABLE + zstandard.compress(tar) + SKIPPABLE,
}


@pytest.mark.parametrize("compress", COMPRESSIONS.values(), ids=COMPRESSIONS)
def test_every_compression_is_read(tmp_path, compress):
    target = target_of(tmp_path, {"/zeros": bytes(9 << 20), "/x.so": A}, compress=compress)
    assert target.files.library("/x.so").facts.soname == "a"


@pytest.mark.parametrize(
    ("layer", "compress", "cause"),
    [
        (tar_of({"/x.so": A})[:3000], gzipped, "not a whole tar archive"),
        (tar_of({"/a": "", "/b": ""})[:512] + b"junk" * 300, gzipped, "no valid header"),
        (b"junk" * 300, gzipped, "not a whole tar archive"),
        (tar_of({"/x.so": A}), lambda tar: gzipped(tar)[:-20], "gzip stream has no end"),
        (tar_of({"/x.so": A}), lambda tar: gzipped(tar)[:10] + b"\xff" * 99, "decompressed"),
    ],
    ids=range(5),
)
def test_a_layer_that_was_pushed_broken_is_refused(tmp_path, layer, compress, cause):
    with pytest.raises(PinguardError, match=f"layer sha256:.* {cause}"):
        snapshot(Image(layer, compress=compress).save(tmp_path / "image.tar"))


def cuda_container(architecture, payload):
    entry = struct.pack("<HHIQ12xI32x", 2, 0x101, 64, len(payload), architecture) + payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 2 * len(entry)) + 2 * entry


def hip_bundle(processor, payload):
    name = f"hipv4-amdgcn-amd-amdhsa--{processor}".encode()
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<QQQQ", 1, 4096, len(payload), len(name))
    return (table + name).ljust(4096, b"\0") + payload + bytes(-len(payload) % 4096)


@pytest.fixture
def large_library(tmp_path, monkeypatch):
    """With GPU code and then `.dynamic` in the middle, which an excerpt otherwise leaves out."""
    monkeypatch.setattr(excerpt, "HEAD", 16 << 10)
    monkeypatch.setattr(excerpt, "TAIL", 16 << 10)
    monkeypatch.setattr(excerpt, "CHUNK", 8 << 10)
    chance = random.Random(1)
    payloads = [chance.randbytes(8 * chance.randrange(1, 900)) for _ in range(300)]
    cuda = b"".join(cuda_container(chance.choice((80, 90, 100)), each) for each in payloads)
    hip = b"".join(hip_bundle(chance.choice(("gfx90a", "gfx942")), each) for each in payloads[:40])
    write_root(tmp_path, {"cuda": cuda, "hip": hip})
    (tmp_path / "code.s").write_text(
        '.section .nv_fatbin,"a"\n.balign 8\n.incbin "cuda"\n'
        '.section .hip_fatbin,"a"\n.balign 4096\n.incbin "hip"\n'
        ".data\n.globl kernel\nkernel: .fill 300000,1,1\n"
    )
    command = ["gcc", "-shared", "-Wl,-soname,libbig.so,-z,noexecstack", "-o", "big.so", "code.s"]
    subprocess.run(command, cwd=tmp_path, check=True)
    return tmp_path / "big.so"


def facts_of(target):
    (distribution,) = target.files.installed(target.python)
    facts = (ELF.name, SYMBOLS.name, GPU_CODE.name)
    return [target.files.answer(FactRequest(distribution, "p/big.so", fact)) for fact in facts]


@pytest.mark.parametrize("patched", [False, pytest.param(True, marks=pytest.mark.system)])
def test_a_large_library_gives_the_same_facts_from_a_stream(tmp_path, large_library, patched):
    if patched:
        edit = [need_program("patchelf"), "--set-rpath", "$ORIGIN/" + "x" * 300, large_library]
        subprocess.run(edit, check=True)
    files = installed("p", "1", {"p/big.so": large_library.read_bytes()})
    facts, symbols, code = facts_of(target_of(tmp_path, files))
    root = write_root(tmp_path / "root", base() | files)
    assert [facts, symbols, code] == facts_of(read_root(root))
    assert (facts.soname, code.total) == ("libbig.so", 340)
    assert "kernel" in symbols.exports


def test_gpu_headers_past_the_limit_are_unread(tmp_path, large_library, monkeypatch):
    monkeypatch.setattr(excerpt, "MAX_GPU_HEADERS", 1000)
    files = installed("p", "1", {"p/big.so": large_library.read_bytes()})
    assert isinstance(facts_of(target_of(tmp_path, files))[2], Unread)


def test_tables_beyond_the_excerpt_are_unread(tmp_path, large_library, monkeypatch):
    names = tuple(f"symbol_{number}_{'x' * 200}" for number in range(300))
    target = target_of(tmp_path, {"/many.so": shared_object("many", defines=names)})
    assert "as a stream" in target.files.library("/many.so").facts.reason


def test_metadata_that_is_linked_from_an_installers_cache_is_read(tmp_path):
    files = installed("p", "1", {"p/__init__.py": "import x", "p/x.so": A}, site="/root/.cache/uv")
    links = {path.replace("/root/.cache/uv", SITE): HardLink(path) for path in files}
    target = target_of(tmp_path, files | links)
    (found,) = target.files.installed(target.python)
    assert target.files.answer(FactRequest(found, "p/__init__.py", TEXT.name)) == "import x"
    assert found.libraries["p/x.so"].soname == "a"


FOLDERS = ["/o", "/o/a", "/o/b", "/o/a/a", "/o/a/b", "/o/b/a"]
PATHS = [f"{folder}/{name}" for folder in FOLDERS for name in ("x.so", "y.so", "z.so.1")]


def random_layer(chance):
    """As a builder writes them: each folder before its content, and nothing below a link."""
    layer, folders = {"/o": FOLDER}, {"/o"}
    for path in [*FOLDERS[1:], *PATHS]:
        parent, _, name = path.rpartition("/")
        files = [
            other for other, content in layer.items() if isinstance(content, bytes) and content
        ]
        roll = chance.random()
        if parent not in folders:
            continue
        if roll < 0.1:
            layer[f"{parent}/.wh.{name}"] = b""
        elif roll < 0.3:
            target = chance.choice(FOLDERS if path in FOLDERS else PATHS)
            layer[path] = Symlink(chance.choice((target, "../" * path.count("/") + target[1:])))
        elif path in FOLDERS:
            layer[path] = FOLDER
            folders.add(path)
            if roll < 0.45:
                layer[f"{path}/.wh..wh..opq"] = b""
        elif roll < 0.4 and files:
            layer[path] = HardLink(chance.choice(files))
        elif roll < 0.65:
            layer[path] = shared_object(f"lib{chance.randrange(8)}")
    return layer


@pytest.mark.system
@pytest.mark.parametrize("seed", range(10))
def test_generated_stacks_equal_what_buildah_unpacks(tmp_path, seed):
    chance = random.Random(seed)
    stacked = target_of(tmp_path, *(random_layer(chance) for _ in range(4)))
    unpacked = read_root(Buildah(tmp_path).unpack(tmp_path / "image.tar"))
    expected = {path: unpacked.files.library(path) for path in PATHS}
    assert {path: stacked.files.library(path) for path in PATHS} == expected

import random
import struct
import sys
from collections import Counter

import pytest

from pinguard.elf import fatbin, fatbin_reader
from pinguard.elf.fatbin import read_gpu_code
from pinguard.elf.layout import InvalidElfError
from pinguard.elf.source import FileBytes, MemoryBytes
from pinguard.facts.table import GPU_CODE, GPU_SAMPLE
from pinguard.model.errors import LimitError
from pinguard.model.gpu import Code, GpuCode
from pinguard.wheels.contents import WheelFiles
from pinguard.wheels.zip.archive import Archive
from tests.kit import fatbins
from tests.kit.fatbins import bundle, compressed, container, library
from tests.kit.native import wheel


def read(data):
    return read_gpu_code(MemoryBytes(data), complete=True)


class Counted(MemoryBytes):
    taken = 0

    def read(self, offset, length):
        data = super().read(offset, length)
        self.taken += len(data)
        return data

    def stream(self, offset, length):
        for start in range(offset, offset + length, 1 << 16):
            yield self.read(start, min(1 << 16, offset + length - start))


@pytest.mark.system
@pytest.mark.parametrize("compression", ["--no-compress", "--compress-mode=size"])
def test_what_nvcc_builds_reads_as_cuobjdump_lists_it(tmp_path, compression):
    path = fatbins.nvcc_library(
        tmp_path,
        compression,
        "-gencode=arch=compute_80,code=[sm_80,compute_80]",
        "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]",
        "-gencode=arch=compute_120,code=sm_120",
    )
    code = read_gpu_code(FileBytes(path), complete=True)
    assert code.architectures == ("sm_80", "sm_90a", "sm_120", "compute_80", "compute_90a")
    assert code.counts == Counter(fatbins.cuobjdump(path))


@pytest.mark.system
def test_a_family_build_keeps_its_variant_and_its_ptx_version(tmp_path):
    path = fatbins.nvcc_library(tmp_path, "-gencode=arch=compute_100f,code=[sm_100f,compute_100f]")
    ((codes, _),) = read_gpu_code(FileBytes(path), complete=True).units
    assert {(code.target, code.isa[:2]) for code in codes} == {
        ("sm_100f", ""),
        ("compute_100f", "9."),
    }


@pytest.mark.system
@pytest.mark.parametrize("compression", ["--no-offload-compress", "--offload-compress"])
def test_what_clang_builds_for_hip_reads_as_it_was_asked_for(tmp_path, compression):
    targets = ["gfx90a:xnack-", "gfx942", "gfx1100", "gfx11-generic"]
    flags = [f"--offload-arch={target}" for target in targets]
    path = fatbins.hip_library(tmp_path, compression, "-mcode-object-version=6", *flags)
    assert (b"CCOB" in path.read_bytes()) == (compression == "--offload-compress")
    assert read(path.read_bytes()).counts == dict.fromkeys(targets, 2)


def test_containers_are_counted_by_what_they_hold():
    section = (
        container("sm_80", "compute_80@8.7") * 3 + bytes(24) + container("sm_90a", "unknown_90")
    )
    code = read(library(section + container()))
    assert dict(code.units) == {
        frozenset({Code("sm_80"), Code("compute_80", "8.7")}): 3,
        frozenset({Code("sm_90a")}): 1,
    }
    assert code.complete
    assert GpuCode.from_data(code.to_data()) == code


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("method", ["zstd", "zlib"])
def test_every_version_of_a_compressed_bundle_is_read(version, method):
    noise = random.Random(0).randbytes(300_000)
    first = compressed(bundle("gfx942", payload=noise), version, method)
    last = compressed(bundle("gfx950"), version, method)
    section = first + bytes(-len(first) % 4096) + bundle("gfx942", "amdgcnspirv") + bytes(9) + last
    assert read(library(hip=section)).counts == {"gfx942": 2, "gfx950": 1, "amdgcnspirv": 1}


def test_a_library_may_serve_both_vendors_or_neither():
    assert read(library(container("sm_90"), bundle("gfx942"))).architectures == ("sm_90", "gfx942")
    assert read(library()) == GpuCode(complete=True)


def test_a_placeholder_section_says_that_the_kernels_are_elsewhere():
    assert read(library(placeholder=True)).external


def test_without_zstandard_compressed_code_is_unreadable_and_not_absent(monkeypatch):
    data = library(hip=compressed(bundle("gfx942"), 3))
    monkeypatch.setitem(sys.modules, "zstandard", None)
    with pytest.raises(InvalidElfError, match="zstandard"):
        read(data)


def patched(data, offset, layout, value):
    changed = bytearray(data)
    struct.pack_into(layout, changed, offset, value)
    return bytes(changed)


@pytest.mark.parametrize(
    ("vendor", "section", "complaint"),
    [
        ("nv", b"not a container at all", "unknown format"),
        ("nv", container("sm_90")[:-1], "cut short"),
        ("nv", patched(container("sm_90"), 6, "<H", 0), "overlap"),
        ("nv", patched(container("sm_90", payload=b""), 20, "<I", 0), "overlap"),
        ("nv", patched(container("sm_90"), 24, "<Q", 1 << 63), "leaves its container"),
        ("hip", patched(bundle("gfx942"), 24, "<Q", 1 << 60), "cut short"),
        ("hip", patched(bundle("gfx942"), 48, "<Q", 1 << 60), "no sensible name"),
        ("hip", patched(compressed(bundle("gfx942"), 3), 4, "<H", 9), "unknown way"),
        ("hip", patched(compressed(bundle("gfx942"), 3), 8, "<Q", 0), "cut short"),
        ("hip", patched(compressed(bundle("gfx942"), 3), 32, "<I", 7), "damaged"),
        ("hip", compressed(bytes(1 << 26), 3), "unknown format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_section_is_refused(vendor, section, complaint):
    with pytest.raises(InvalidElfError, match=complaint):
        read(library(**{vendor: section}))


def test_a_section_with_too_many_entries_or_targets_is_past_a_limit(monkeypatch):
    with pytest.raises(LimitError, match="targets"):
        read(library(container(*(f"sm_{number}" for number in range(1, 1002)))))
    monkeypatch.setattr(fatbin_reader, "MAX_HEADERS", 100)
    with pytest.raises(LimitError, match="entries"):
        read(library(container() * 101))


def test_damage_anywhere_in_a_section_gives_an_answer_or_a_clean_error():
    nv = container("sm_80", "compute_80@8.7") * 2
    hip = (
        bundle("gfx942") + compressed(bundle("gfx90a"), 2) + compressed(bundle("gfx950"), 1, "zlib")
    )
    data = library(nv, hip)
    places = [data.index(section) + at for section in (nv, hip) for at in range(len(section))]
    rng = random.Random(0)
    outcomes = Counter()
    for place in places:
        try:
            outcomes[type(read(patched(data, place, "B", rng.randrange(256))))] += 1
        except InvalidElfError:
            outcomes[InvalidElfError] += 1
    assert set(outcomes) == {GpuCode, InvalidElfError}


def test_a_sample_comes_from_all_over_a_deflated_section_at_a_part_of_its_cost(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(fatbin, "SAMPLE_ABOVE", 1 << 20)
    rng = random.Random(0)
    targets = ["sm_80"] * 400 + ["sm_90"] * 400
    section = b"".join(container(target, payload=rng.randbytes(50_000)) for target in targets)
    path = wheel(tmp_path, "kernels", "1", {"lib.so": library(section)})
    file = Counted(path.read_bytes())

    sample = GPU_SAMPLE.read(WheelFiles(Archive(file)), "lib.so")
    assert (sample.complete, sample.size) == (False, len(section))
    assert min(sample.counts[target] for target in ("sm_80", "sm_90")) >= 8
    assert file.taken < file.size / 2
    assert GPU_CODE.read(WheelFiles(Archive(file)), "lib.so").counts == Counter(targets)


def test_a_section_of_huge_units_is_sampled_from_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(fatbin, "SAMPLE_ABOVE", 1 << 20)
    huge = container("sm_80", payload=random.Random(0).randbytes(8 << 20))
    path = wheel(tmp_path, "kernels", "1", {"lib.so": library(container("sm_80") * 20 + huge)})
    sample = GPU_SAMPLE.read(WheelFiles(Archive(Counted(path.read_bytes()))), "lib.so")
    assert (sample.complete, sample.counts) == (False, {"sm_80": 8})

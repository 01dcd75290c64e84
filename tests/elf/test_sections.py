import struct
import subprocess

import pytest

from pinguard.elf.facts import read_elf
from pinguard.elf.layout import InvalidElfError
from pinguard.elf.sections import find_section
from pinguard.elf.source import MemoryBytes
from tests.kit.packed import with_field, without_sections


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sections")
    (folder / "lib.s").write_text(
        '.section .nv_fatbin,"a"\n.ascii "kernels"\n'
        '.section .nv_fatbin2,"a"\n.ascii "other"\n'
        '.section .hip_fatbin,"aw",@nobits\n.zero 100000\n'
        '.section .note.GNU-stack,"",@progbits\n'
    )
    subprocess.run(["gcc", "-shared", "-nostdlib", "lib.s"], cwd=folder, check=True)
    return (folder / "a.out").read_bytes()


def test_a_section_is_found_by_its_whole_name(library):
    offset, size, nobits = find_section(MemoryBytes(library), ".nv_fatbin")
    assert (library[offset : offset + size], nobits) == (b"kernels", False)
    assert find_section(MemoryBytes(library), ".nv_fat") is None
    assert find_section(MemoryBytes(library), "fatbin") is None


def test_an_empty_section_says_so(library):
    assert find_section(MemoryBytes(library), ".hip_fatbin")[1:] == (100000, True)


def test_gpu_code_is_measured_over_both_vendors_sections(library):
    assert read_elf(MemoryBytes(library)).gpu_bytes == 100007


def test_a_stripped_file_has_no_sections(library):
    assert find_section(MemoryBytes(without_sections(library)), ".nv_fatbin") is None


def test_counts_too_large_for_the_header_are_taken_from_the_first_section(library):
    table, count, names = struct.unpack_from("<Q12xHH", library, 0x28)
    data = with_field(library, 0x3C, "<I", 0xFFFF0000)
    data = with_field(with_field(data, table + 32, "<Q", count), table + 40, "<I", names)
    assert find_section(MemoryBytes(data), ".nv_fatbin").size == 7
    with pytest.raises(InvalidElfError, match="past the limit"):
        find_section(MemoryBytes(with_field(data, table + 32, "<Q", 1 << 40)), ".nv_fatbin")

import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pinguard.elf import dynamic, layout
from pinguard.elf.facts import read_elf
from pinguard.elf.layout import InvalidElfError
from pinguard.elf.source import FileBytes, MemoryBytes
from pinguard.elf.symbols import read_symbols
from pinguard.model.elf import Elf, ElfKind, Import, VersionNeed
from tests.kit import readelf
from tests.kit.native import shared_object
from tests.kit.needs import need_program
from tests.kit.packed import dynamic_entry, program_header, with_field, without_sections

PT_DYNAMIC, PT_GNU_STACK = 2, 0x6474E551
DT_NEEDED, DT_STRTAB, DT_STRSZ, DT_VERNEED, DT_FLAGS_1 = 1, 5, 10, 0x6FFFFFFE, 0x6FFFFFFB


def rich(*flags):
    return shared_object(
        "librich.so.1",
        needs=("liba.so.1", "libb.so.2"),
        defines=("mine@RICH_1", "plain"),
        uses=("old@A_1@liba.so.1", "new@A_2@liba.so.1", "free", "maybe?"),
        runpath="$ORIGIN:/opt/lib",
        module="fast",
        flags=flags,
    )


def facts(data):
    return read_elf(MemoryBytes(data))


def compiled(folder, source, *flags):
    (folder / "main.c").write_text(source)
    subprocess.run(["gcc", "-o", "out", "main.c", *flags], cwd=folder, check=True)
    return (folder / "out").read_bytes()


def assert_agrees_with_readelf(path):
    found = read_elf(FileBytes(path))
    assert found == replace(found, **readelf.facts(path))
    assert read_symbols(FileBytes(path)) == readelf.symbols(path)
    return found


def test_a_library_tells_what_it_needs_and_offers():
    found = facts(rich())
    assert replace(found, version_needs=tuple(sorted(found.version_needs))) == Elf(
        machine="x86_64",
        soname="librich.so.1",
        needed=("liba.so.1", "libb.so.2"),
        runpath=("$ORIGIN", "/opt/lib"),
        version_needs=(VersionNeed("liba.so.1", "A_1"), VersionNeed("liba.so.1", "A_2")),
        version_defs=("librich.so.1", "RICH_1"),
        modules=("fast",),
        gpu_bytes=0,
    )


@pytest.mark.parametrize("style", ["gnu", "sysv", "both"])
@pytest.mark.parametrize(
    "linker", ["bfd", *(pytest.param(name, marks=pytest.mark.system) for name in ("lld", "mold"))]
)
def test_each_linker_and_hash_style_reads_as_readelf_reads_it(tmp_path, linker, style):
    need_program(f"ld.{linker}")
    path = tmp_path / "lib.so"
    path.write_bytes(rich(f"-fuse-ld={linker}", f"-Wl,--hash-style={style}"))
    assert assert_agrees_with_readelf(path).modules == ("fast",)


@pytest.mark.system
def test_tables_that_patchelf_moved_are_followed(tmp_path):
    path = tmp_path / "lib.so"
    path.write_bytes(rich())
    for change in (
        ["--replace-needed", "liba.so.1", "liba-1a2b3c4d.so.1"],
        ["--add-needed", "libextra.so"],
        ["--force-rpath", "--set-rpath", "$ORIGIN/../a-much-longer-name.libs"],
    ):
        subprocess.run([need_program("patchelf"), *change, path], check=True)
    found = assert_agrees_with_readelf(path)
    assert found.needed == ("libextra.so", "liba-1a2b3c4d.so.1", "libb.so.2")
    assert (found.rpath, found.runpath) == (("$ORIGIN/../a-much-longer-name.libs",), ())


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "libgcc_s.so.1"])
def test_the_systems_own_libraries_read_as_readelf_reads_them(name):
    path = subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
    assert assert_agrees_with_readelf(path).kind is ElfKind.LIBRARY


@pytest.mark.parametrize("damage", [without_sections, lambda d: with_field(d, 0x28, "<Q", 1 << 60)])
def test_section_headers_that_are_gone_or_wrong_change_nothing(damage):
    assert facts(damage(rich())) == replace(facts(rich()), gpu_bytes=None)
    assert read_symbols(MemoryBytes(damage(rich()))) == read_symbols(MemoryBytes(rich()))


def test_the_dynamic_segment_is_found_by_its_address_as_the_loader_does():
    data = with_field(rich(), program_header(rich(), PT_DYNAMIC) + 8, "<Q", 0)
    assert facts(data) == facts(rich())


def test_an_empty_runpath_is_not_an_absent_one():
    data = with_field(rich(), dynamic_entry(rich(), 29) + 8, "<Q", 0)
    assert facts(data).runpath == ("",)


def test_a_weak_version_need_is_marked():
    data = shared_object(needs=("liba.so",), uses=("f@A_1@liba.so",))
    (table,) = struct.unpack_from("<Q", data, dynamic_entry(data, DT_VERNEED) + 8)
    weak = with_field(data, table + 16 + 4, "<H", 2)
    assert facts(weak).version_needs == (VersionNeed("liba.so", "A_1", weak=True),)


def test_flags_for_the_stack_and_the_default_folders_are_read():
    found = facts(shared_object(flags=("-Wl,-z,execstack", "-Wl,-z,nodefaultlib")))
    assert found.executable_stack
    assert found.no_default_folders


@pytest.mark.parametrize(("machine", "executable"), [(62, True), (183, False)])
def test_no_stack_header_means_an_executable_stack_only_on_x86_64(machine, executable):
    data = with_field(rich(), program_header(rich(), PT_GNU_STACK), "<I", 0)
    assert facts(with_field(data, 18, "<H", machine)).executable_stack is executable


def test_a_module_is_one_whose_entry_point_is_exported():
    data = shared_object(
        defines=("PyModExport_new", "not_PyInit_tail", "PyInit_tail", "call_PyInit_inner"),
        uses=("PyInit_other",),
    )
    assert facts(data).modules == ("new", "tail")


@pytest.mark.parametrize("flags", [["-pie", "-fPIE"], ["-no-pie"], ["-static"], ["-static-pie"]])
def test_programs_are_executables(tmp_path, flags):
    assert facts(compiled(tmp_path, "int main() {}", *flags)).kind is ElfKind.EXECUTABLE


def test_a_pie_from_before_its_flag_is_an_executable(tmp_path):
    data = compiled(tmp_path, "int main() {}", "-pie", "-fPIE")
    found = facts(with_field(data, dynamic_entry(data, DT_FLAGS_1) + 8, "<Q", 0))
    assert (found.kind, found.needed) == (ElfKind.EXECUTABLE, ("libc.so.6",))


def test_a_library_with_an_interpreter_is_a_library(tmp_path):
    source = 'const char loader[] __attribute__((section(".interp"))) = "/lib/ld.so";'
    data = compiled(tmp_path, source, "-shared")
    assert program_header(data, 3)
    assert facts(data).kind is ElfKind.LIBRARY


@pytest.mark.parametrize(
    "command",
    [
        ["objcopy", "--only-keep-debug", "out", "debug"],
        pytest.param(["eu-strip", "-f", "debug", "out"], marks=pytest.mark.system),
    ],
)
def test_a_separate_debug_file_is_nothing_that_loads(tmp_path, command):
    compiled(tmp_path, "int f() { return 1; }", "-shared", "-g")
    subprocess.run([need_program(command[0]), *command[1:]], cwd=tmp_path, check=True)
    assert read_elf(FileBytes(tmp_path / "debug")).kind is ElfKind.OTHER


@pytest.mark.parametrize("machine", [190, 224])
def test_gpu_code_objects_are_nothing_that_loads(machine):
    assert facts(with_field(rich(), 18, "<H", machine)).kind is ElfKind.OTHER


def test_object_files_scripts_and_empty_files_are_nothing_that_loads(tmp_path):
    for data in (compiled(tmp_path, "int x;", "-c"), b"GROUP ( libc.so.6 )", b""):
        assert facts(data).kind is ElfKind.OTHER


def test_a_32_bit_library_is_another_machine(tmp_path):
    path = tmp_path / "lib.so"
    path.write_bytes(shared_object("lib32.so", defines=("f@V1",), uses=("g",), flags=("-m32",)))
    assert assert_agrees_with_readelf(path).machine == "386-32le"


def test_a_big_endian_library_is_another_machine():
    strings = b"\0libc.so.6\0puts\0"
    tags = [(DT_NEEDED, 1), (DT_STRTAB, 176), (DT_STRSZ, 16), (6, 192), (4, 240), (0, 0)]
    data = b"".join(
        [
            b"\x7fELF\2\2\1".ljust(16, b"\0"),
            struct.pack(">HHIQQQI6H", 3, 183, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0),
            struct.pack(">II6Q", 1, 4, 0, 0, 0, 344, 344, 8),
            struct.pack(">II6Q", 2, 4, 248, 248, 0, 96, 96, 8),
            strings,
            bytes(24) + struct.pack(">IB19x", 11, 0x12),
            struct.pack(">II", 0, 2),
            *(struct.pack(">QQ", *tag) for tag in tags),
        ]
    )
    assert facts(data) == Elf("aarch64-64be", needed=("libc.so.6",))
    assert read_symbols(MemoryBytes(data)).imports == (Import("puts"),)


@pytest.mark.parametrize("length", [4, 20, 100, 1000, 9000])
def test_a_truncated_library_is_invalid(length):
    with pytest.raises(InvalidElfError):
        facts(rich()[:length])


@pytest.mark.parametrize(
    ("tag", "value", "message"),
    [
        (DT_NEEDED, 1 << 40, "outside the string table"),
        (DT_STRTAB, 1 << 40, "no loaded segment"),
        (DT_STRSZ, 1 << 40, "runs out of its segment"),
        (DT_STRSZ, 3, "no end"),
        (DT_VERNEED, 1 << 63, "no loaded segment"),
    ],
)
def test_a_table_that_points_nowhere_is_invalid(tag, value, message):
    with pytest.raises(InvalidElfError, match=message):
        facts(with_field(rich(), dynamic_entry(rich(), tag) + 8, "<Q", value))


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (layout, "MAX_TABLE_BYTES", 100),
        (layout, "MAX_ENTRIES", 3),
        (dynamic, "MAX_ENTRIES", 3),
        (dynamic, "MAX_FACT_BYTES", 20),
    ],
)
def test_a_table_past_a_limit_is_refused(monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InvalidElfError, match="past the limit"):
        facts(rich())


def test_a_file_is_read_no_further_than_its_end():
    file = FileBytes(sys.executable)
    assert file.read(file.size - 3, 1 << 60) == Path(sys.executable).read_bytes()[-3:]
    assert file.read(1 << 63, 10) == b""

import struct
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from pinguard.elf.facts import read_elf
from pinguard.elf.source import MemoryBytes
from pinguard.elf.symbols import read_symbols
from pinguard.facts.table import ELF, GPU_CODE, GPU_SAMPLE, LISTING, SYMBOLS, TEXT
from pinguard.model.elf import ElfKind, Unread
from pinguard.model.errors import UnreachableError
from pinguard.wheels.contents import WheelFiles, read_libraries
from pinguard.wheels.zip import archive as archive_module
from pinguard.wheels.zip.archive import Archive
from tests.kit.native import shared_object
from tests.kit.needs import need_program
from tests.kit.packed import CountedFile, big_library, noise, with_field, without_sections, zipped

PATH = "pkg/libbig.so.1"
DEEP = 4 << 20


def library(**options):
    usual = {
        "needs": ("liba.so.1", "libb.so.2"),
        "uses": ("f@A_1@liba.so.1", "g"),
        "defines": ("h@libbig.so.1",),
        "runpath": "$ORIGIN/../lib:/opt/lib",
        "module": "big",
    }
    return big_library(**{**usual, **options})


def read(file):
    archive = Archive(file)
    with ThreadPoolExecutor(4) as pool:
        return archive, read_libraries(archive, pool)


def sparsely(data, method=zipfile.ZIP_DEFLATED):
    file = CountedFile(zipped({PATH: data}, method))
    archive, libraries = read(file)
    return file, archive, libraries[PATH]


def wholly(data):
    return read_elf(MemoryBytes(data))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_big_library_is_read_from_its_ends(method):
    file, _, facts = sparsely(library(), method)
    assert facts == wholly(library())
    assert file.fetched < 500_000


def test_a_dynamic_segment_far_from_both_ends_is_inferred_and_can_be_confirmed():
    data = library(after=DEEP)
    file, archive, facts = sparsely(data)
    assert facts == replace(wholly(data), inferred=True)
    assert file.fetched < 500_000
    assert ELF.read(WheelFiles(archive), PATH) == wholly(data)


def test_sections_are_not_streamed_to_where_the_dynamic_segment_is_nearer(monkeypatch):
    monkeypatch.setattr("pinguard.wheels.deflate.sparse.LONGEST_TAIL", 0)
    data = library(before=2 << 20, after=2 * DEEP)
    file, _, facts = sparsely(data)
    assert facts.needed == wholly(data).needed
    assert file.fetched < file.size / 2


def test_an_inferred_search_path_is_never_taken_to_be_inherited():
    facts = sparsely(library(after=DEEP, runpath=None, rpath="$ORIGIN"))[2]
    assert (facts.inferred, facts.rpath, facts.runpath) == (True, (), ("$ORIGIN",))


@pytest.mark.parametrize("after", [0, DEEP])
def test_symbols_take_no_further_request(after):
    file, archive, _ = sparsely(library(after=after))
    before = file.requests
    assert SYMBOLS.read(WheelFiles(archive), PATH) == read_symbols(
        MemoryBytes(library(after=after))
    )
    assert file.requests == before


@pytest.mark.system
def test_the_search_path_that_patchelf_overwrote_does_not_stop_an_inference(tmp_path):
    path = tmp_path / "lib.so"
    path.write_bytes(library(after=DEEP))
    longer = "$ORIGIN/../a-much-longer-name-than-before.libs"
    subprocess.run([need_program("patchelf"), "--set-rpath", longer, path], check=True)
    assert sparsely(path.read_bytes())[2] == replace(wholly(path.read_bytes()), inferred=True)


@pytest.mark.system
def test_the_names_that_a_repair_replaced_are_not_inferred_as_needs(tmp_path):
    path = tmp_path / "lib.so"
    path.write_bytes(library(after=DEEP))
    renaming = ["--replace-needed", "libb.so.2", "libb-0123abcd.so.2.0.1"]
    subprocess.run([need_program("patchelf"), *renaming, path], check=True)
    facts = sparsely(path.read_bytes())[2]
    assert sorted(facts.needed) == ["liba.so.1", "libb-0123abcd.so.2.0.1"]
    assert facts.inferred


def section_field(data, kind, offset, value):
    table, count = struct.unpack_from("<Q12xH", data, 0x28)
    headers = range(table, table + 64 * count, 64)
    header = next(at for at in headers if struct.unpack_from("<I", data, at + 4) == (kind,))
    return with_field(data, header + offset, "<I", value)


@pytest.mark.parametrize(
    "doubtful",
    [
        lambda: without_sections(library(after=DEEP)),
        lambda: with_field(library(after=DEEP), 0x3A, "<H", 7),
        lambda: section_field(library(after=DEEP), 11, 32, 48),
        lambda: section_field(library(after=DEEP), 3, 32, 1),
        lambda: section_field(library(after=DEEP), 0x6FFFFFFF, 4, 0),
        lambda: section_field(library(after=DEEP), 0x6FFFFFFE, 4, 0),
    ],
    ids=["stripped", "broken", "few symbols", "few strings", "no versym", "no verneed"],
)
def test_sections_that_do_not_fit_are_not_relied_on(doubtful):
    data = doubtful()
    _, archive, facts = sparsely(data)
    assert facts == wholly(data)
    assert SYMBOLS.read(WheelFiles(archive), PATH) == read_symbols(MemoryBytes(data))


@pytest.mark.parametrize("options", [{"needs": ("liba.so.1", "odd-name")}, {"runpath": "relative"}])
def test_a_string_of_unclear_meaning_is_not_guessed_at(options):
    data = library(after=DEEP, **options)
    assert sparsely(data)[2] == wholly(data)


@pytest.mark.parametrize("strip", [bytes, without_sections])
@pytest.mark.parametrize("lie", [-16, 16])
def test_a_wrong_size_in_the_directory_does_not_shift_the_facts(lie, strip):
    data = strip(library()) + bytes(100)
    packed = zipped({PATH: data})
    packed = with_field(packed, packed.rindex(b"PK\1\2") + 24, "<I", len(data) + lie)
    assert read(CountedFile(packed))[1] == {PATH: wholly(data)}


def test_many_small_libraries_take_few_requests():
    files = {}
    for number in range(200):
        files[f"pkg/m{number}.so"] = shared_object("liba.so")
        files[f"pkg/m{number}.py"] = noise(8000, number)
    file = CountedFile(zipped(files))
    libraries = read(file)[1]
    assert [facts.soname for facts in libraries.values()] == ["liba.so"] * 200
    assert file.requests <= 4


def test_a_broken_library_is_unread_and_the_others_are_read():
    sound = shared_object("liba.so")
    files = {"cut.so": sound[:500], "script.so": b"INPUT(a)", "sound.so": sound, "a.py": b""}
    libraries = read(CountedFile(zipped(files)))[1]
    assert list(libraries) == ["cut.so", "script.so", "sound.so"]
    assert libraries["cut.so"] == Unread("the file ends before its tables do")
    assert libraries["script.so"].kind is ElfKind.OTHER
    assert libraries["sound.so"] == wholly(sound)


def test_a_library_past_the_size_limit_is_unread(monkeypatch):
    monkeypatch.setattr(archive_module, "MAX_MEMBER_BYTES", 1 << 20)
    assert "past the limit" in sparsely(library())[2].reason


@pytest.mark.parametrize("lasting", [1, 2, 3])
def test_a_failed_fetch_is_an_error_and_never_a_fact(lasting):
    class Failing(CountedFile):
        def stream(self, offset, length):
            if self.requests >= lasting:
                raise UnreachableError("gone")
            return super().stream(offset, length)

    with pytest.raises(UnreachableError):
        read(Failing(zipped({PATH: without_sections(library(after=DEEP))})))


def test_text_and_the_listing_are_answered():
    files = {"a.py": b"\xef\xbb\xbfimport b # \xff", "huge.py": bytes(5 << 20)}
    archive = Archive(CountedFile(zipped(files)))
    assert LISTING.read(WheelFiles(archive), "") == ("a.py", "huge.py")
    assert TEXT.read(WheelFiles(archive), "a.py") == "import b # \ufffd"
    assert "past the limit" in TEXT.read(WheelFiles(archive), "huge.py").reason


@pytest.mark.parametrize("fact", [ELF, SYMBOLS, TEXT, GPU_SAMPLE, GPU_CODE])
def test_a_question_about_an_absent_file_is_unread(fact):
    archive = Archive(CountedFile(zipped({"a.py": b""})))
    assert fact.read(WheelFiles(archive), "b.so") == Unread("the wheel has no such file")


@pytest.mark.parametrize("fact", [GPU_SAMPLE, GPU_CODE])
def test_a_library_without_gpu_code_is_not_streamed_to_learn_that(fact):
    file, archive, _ = sparsely(library())
    assert not fact.read(WheelFiles(archive), PATH).architectures
    assert file.fetched < 500_000


@pytest.mark.parametrize(
    ("content", "is_unread"),
    [
        (b"", True),
        (b"\x7fELG" + bytes(5000), True),
        (b"version https://git-lfs.example.org/spec/v1\noid sha256:00\n", True),
        (b"libreal.so.1", False),
        (b"INPUT(-lreal)", False),
        (b"\x01\xf7" + bytes(5000), False),
        (b"\xcf\xfa\xed\xfe" + bytes(5000), False),
    ],
)
def test_a_library_that_is_not_elf_is_unread_unless_it_is_plainly_something_else(
    content, is_unread
):
    libraries = read(CountedFile(zipped({"pkg/core.so": content})))[1]
    assert isinstance(libraries["pkg/core.so"], Unread) is is_unread

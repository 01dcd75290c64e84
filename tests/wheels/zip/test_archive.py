import io
import zipfile

import pytest

from pinguard.elf.source import FileBytes
from pinguard.model.errors import LimitError
from pinguard.wheels.deflate.inflate import BrokenMemberError
from pinguard.wheels.zip import directory as zip_directory
from pinguard.wheels.zip.archive import Archive
from pinguard.wheels.zip.directory import InvalidArchiveError
from tests.kit.packed import CountedFile, noise, with_field, zipped

FILES = {"pkg/empty": b"", "pkg/é.txt": b"text" * 100, "pkg/big": noise(1 << 20)}
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def opened(data):
    return Archive(CountedFile(data))


def assert_holds_the_files(archive):
    assert {name: archive.read(name) for name in archive.names} == FILES
    with archive.open("pkg/big") as member:
        assert member.read(member.size - 50, 100) == FILES["pkg/big"][-50:]
        assert member.read(member.size + 1, 100) == b""


def with_directory_field(data, offset, form, value):
    return with_field(data, data.index(b"PK\1\2") + offset, form, value)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_that_pip_unpacks_is_read(method):
    assert_holds_the_files(opened(zipped(FILES, method)))


def test_a_local_wheel_is_read(tmp_path):
    (tmp_path / "a.whl").write_bytes(zipped(FILES))
    assert_holds_the_files(Archive(FileBytes(tmp_path / "a.whl")))


def test_zip64_is_read(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        data = zipped(FILES)
    assert b"PK\6\6" in data
    assert_holds_the_files(opened(data))


def test_sizes_that_follow_the_data_are_no_obstacle():
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in FILES.items():
            archive.writestr(name, content)
    assert b"PK\7\x08" in pipe.getvalue()
    assert_holds_the_files(opened(pipe.getvalue()))


def test_bytes_before_the_zip_and_the_longest_comment_are_passed_over():
    data = zipped(FILES)[:-2] + b"\xff\xff" + bytes(0xFFFF)
    assert_holds_the_files(opened(b"#!/bin/sh\n" + data))


def test_the_directory_and_metadata_of_a_usual_wheel_take_one_request():
    file = CountedFile(zipped({**FILES, "a.dist-info/METADATA": b"Name: a"}))
    assert Archive(file).read("a.dist-info/METADATA") == b"Name: a"
    assert file.requests == 1


def test_a_hundred_thousand_members_take_few_requests():
    file = CountedFile(zipped({f"p/{n}": b"" for n in range(100_000)}, zipfile.ZIP_STORED))
    assert len(Archive(file).names) == 100_000
    assert file.requests <= 2


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("again", ["a/b.so", "./a//b.so", "a/c/../b.so"])
def test_of_two_files_with_one_path_the_later_is_installed(again):
    archive = opened(zipped([("a/", b""), ("a/b.so", b"first"), (again, b"second")]))
    assert archive.names == ("a/b.so",)
    assert archive.read("a/b.so") == b"second"


@pytest.mark.parametrize("name", ["../a.so", "/etc/a.so", "//a.so", "a/../../b", "."])
def test_a_path_that_leaves_the_wheel_is_refused_as_pip_refuses_it(name):
    with pytest.raises(InvalidArchiveError, match="outside"):
        opened(zipped({name: b""}))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"<html>Sign in</html>",
        zipped(FILES)[:-30],
        with_directory_field(zipped(FILES), 42, "<I", 1 << 30),
        with_directory_field(zipped(FILES), 6, "<H", 200),
    ],
    ids=["empty", "page", "cut", "offset", "version"],
)
def test_what_is_no_zip_is_refused(data):
    with pytest.raises(InvalidArchiveError):
        opened(data)


@pytest.mark.parametrize(
    ("offset", "form", "value", "message"),
    [
        (8, "<H", 1, "encrypted"),
        (10, "<H", 93, "method 93"),
        (10, "<H", zipfile.ZIP_BZIP2, "damaged"),
        (10, "<H", zipfile.ZIP_LZMA, "damaged|checksum"),
        (16, "<I", 0, "checksum"),
        (20, "<I", 5000, "overlaps"),
        (24, "<I", 10, "checksum"),
        (24, "<I", 1 << 31, "past the limit"),
        (42, "<I", 1, "not where"),
    ],
)
def test_a_broken_member_leaves_the_others_readable(offset, form, value, message):
    data = zipped({"a": noise(1000), "b": b"sound"})
    archive = opened(with_directory_field(data, offset, form, value))
    with pytest.raises(BrokenMemberError, match=message):
        archive.read("a")
    assert archive.read("b") == b"sound"


def test_a_member_whose_header_has_another_name_is_broken():
    with pytest.raises(BrokenMemberError, match="another name"):
        opened(zipped({"good.so": b""}).replace(b"good", b"evil", 1)).read("good.so")


@pytest.mark.parametrize(("limit", "value"), [("MAX_MEMBERS", 2), ("MAX_DIRECTORY_BYTES", 100)])
def test_a_directory_past_a_limit_is_refused(monkeypatch, limit, value):
    monkeypatch.setattr(zip_directory, limit, value)
    with pytest.raises(LimitError):
        opened(zipped(FILES))


def test_an_error_of_the_file_is_not_taken_for_a_bad_zip():
    class Failing(CountedFile):
        def read(self, offset, length):
            if self.requests:
                raise PermissionError
            return super().read(offset, length)

    with pytest.raises(PermissionError):
        Archive(Failing(zipped({f"p/{n}": b"" for n in range(3000)})))

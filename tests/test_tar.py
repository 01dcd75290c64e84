import tarfile

import pytest

from pinguard.model.errors import LimitError
from pinguard.tar import ForwardFile, read_members


def header(size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo("a")
    member.type, member.size = kind, size
    return member.tobuf(tarfile.GNU_FORMAT)


def contents(*chunks, max_size=None):
    members = read_members(ForwardFile(chunks, max_size))
    return [tar.extractfile(member).read(5) for tar, member in members]


@pytest.mark.parametrize("step", [1, 511, 512, 10_000])
def test_members_are_read_wherever_the_chunks_end(step):
    data = header(3) + b"one".ljust(512, b"\0") + header(1024) + b"x" * 1024 + bytes(1024)
    chunks = [data[start : start + step] for start in range(0, len(data), step)]
    assert contents(*chunks) == [b"one", b"xxxxx"]


@pytest.mark.parametrize("data", [b"", bytes(1024)])
def test_an_empty_archive_has_no_members(data):
    assert contents(data) == []


# Newer releases of tarfile reject a negative size themselves, as an invalid header.
@pytest.mark.parametrize(
    "rest", [b"junk" * 128, header(-1), header(-1024), header(-1024, tarfile.GNUTYPE_SPARSE)]
)
def test_a_damaged_header_is_not_taken_for_the_end(rest):
    with pytest.raises(tarfile.ReadError, match=r"no valid header|negative size"):
        contents(header(0), rest, bytes(1024))


def test_a_member_that_ends_past_the_limit_is_refused_unread():
    with pytest.raises(LimitError, match="unpacks to over 1 GB"):
        contents(header(2 << 30), bytes(1 << 20), max_size=1 << 30)

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from pinguard.model.errors import PinguardError
from pinguard.net.errors import ChangedError
from pinguard.net.remote import RemoteFile
from tests.kit.faults import ANY_REQUEST, LOGIN_PAGE, Faults, first, storage_for
from tests.kit.index import Index, Served
from tests.kit.loopback import Said

CONTENT = random.Random(0).randbytes(400_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def index():
    with Index() as index:
        index.files["blob"] = Served("blob", CONTENT)
        yield index


@pytest.fixture(params=[len(CONTENT), None], ids=["size given", "size unknown"])
def file(request, client, index):
    return RemoteFile(client, index.file_url("blob"), request.param, SHA256)


def test_only_the_wanted_bytes_are_fetched_by_plain_ranges(client, index, file):
    assert file.read(399_000, 5000) == CONTENT[399_000:]
    assert file.read(400_000, 1) == file.read(5, 0) == b""
    assert client.bytes_downloaded < 20_000
    assert all(a.method == "GET" and a.headers["range"][6].isdigit() for a in index.requests)


def test_a_server_that_ignores_ranges_is_read_once(client, index, file):
    index.ranges = False
    assert file.read(10, 10) == CONTENT[10:20]
    with ThreadPoolExecutor(8) as pool:
        pieces = pool.map(lambda at: file.read(at, 50_000), range(0, 400_000, 50_000))
    assert b"".join(pieces) == CONTENT
    assert client.bytes_downloaded == len(CONTENT)


@pytest.mark.parametrize(
    "kind", ["200-for-range", "wrong-range", "wrong-total", "short-range", "416"]
)
def test_a_server_that_gets_every_range_wrong_is_asked_for_the_whole(index, file, kind):
    index.fault = Faults(index, 0, rate=1, kinds=[kind])
    assert file.read(200_000, 30_000) == CONTENT[200_000:230_000]
    assert index.fault.fired[kind]


def test_one_wrong_range_does_not_cost_the_whole_file(client, index, file):
    file.read(0, 1)
    index.fault = first(1, lambda said: Said(416))
    assert file.read(1000, 10) == CONTENT[1000:1010]
    assert client.bytes_downloaded < 20_000


def test_a_broken_range_goes_on_where_it_stopped(client, index):
    index.fault = first(2, ANY_REQUEST["close"])
    file = RemoteFile(client, index.file_url("blob"), len(CONTENT))
    assert file.read(1, 300_000) == CONTENT[1:300_001]
    assert client.bytes_downloaded == 300_000


def test_a_server_may_cap_the_length_of_a_range(index, file):
    def capped(asked, said):
        start, end = map(int, asked.headers["range"][6:].split("-"))
        shorter = {"range": f"bytes={start}-{min(end, start + 65_535)}"}
        return index.honest_answer(replace(asked, headers=shorter))

    index.fault = capped
    assert file.read(7, 300_000) == CONTENT[7:300_007]


@pytest.mark.parametrize(
    ("then", "etags"), [(CONTENT[::-1], True), (CONTENT + b"x", False)], ids=["etag", "size"]
)
def test_a_file_that_changes_between_two_ranges_is_refused_for_good(index, file, then, etags):
    index.etags = etags
    file.read(0, 10)
    for content in (then, CONTENT):
        index.files["blob"] = Served("blob", content)
        with pytest.raises(ChangedError, match="changed"):
            file.read(100_000, 10)


@pytest.mark.parametrize(
    ("size", "ranges", "length"), [(400_000, False, 1), (400_000, True, 400_000), (900, True, 1)]
)
@pytest.mark.parametrize("size_given", [True, False])
def test_the_hash_is_checked_whenever_all_is_read(client, index, size, ranges, length, size_given):
    index.files["blob"], index.ranges = Served("blob", CONTENT[:size]), ranges
    file = RemoteFile(client, index.file_url("blob"), size if size_given else None, "0" * 64)
    with pytest.raises(ChangedError, match="does not match its hash"):
        file.read(0, length)


@pytest.mark.parametrize(
    ("said", "cause"), [(LOGIN_PAGE, "login page"), (Said(404), "404"), (Said(403), "403")]
)
def test_something_else_in_place_of_the_file_is_named(index, file, said, cause):
    index.fault = lambda asked, _: said
    with pytest.raises(PinguardError, match=cause):
        file.read(0, 10)


def test_a_signed_location_is_reused_until_it_expires_and_gets_no_password(client, index):
    signature = "first"
    with storage_for(index) as storage:
        serve = storage.answer
        storage.answer = lambda asked: serve(asked) if signature in asked.path else Said(403)
        index.login = "me:secret"
        index.fault = lambda asked, said: (
            said.status == 206
            and Said(302, headers={"Location": f"{storage.origin}/blob?sig={signature}"})
        )
        file = RemoteFile(client, index.file_url("blob").replace("//", "//me:secret@"), 400_000)
        assert file.read(0, 5) + file.read(5, 5) == CONTENT[:10]
        assert len(index.requests) == 1
        signature = "second"
        assert file.read(10, 5) == CONTENT[10:15]
        assert len(index.requests) == 2
    assert not any("authorization" in asked.headers for asked in storage.requests)


def test_no_room_for_a_whole_file_is_a_clear_error(index, file, monkeypatch, tmp_path):
    index.ranges = False
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(PinguardError, match="temporary file") as caught:
        file.read(0, 1)
    assert "TMPDIR" in caught.value.hint


@pytest.mark.parametrize("offsets", [(0, 200_000), (200_000, 0)])
def test_the_hash_is_checked_when_ranges_add_up_to_the_whole(client, index, offsets):
    def read_all(sha256):
        file = RemoteFile(client, index.file_url("blob"), len(CONTENT), sha256)
        for offset in offsets:
            file.read(offset, 200_000)
        file.verify(lambda start, length: CONTENT[start : start + length])
        return file.digest

    assert read_all(SHA256) == SHA256
    with pytest.raises(ChangedError, match="does not match its hash"):
        read_all("0" * 64)

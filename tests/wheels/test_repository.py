import os
import random
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from pinguard.facts.table import FACTS, SYMBOLS, TEXT
from pinguard.model.build import Indexes
from pinguard.model.distribution import FactRequest
from pinguard.model.elf import Unread
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.net.errors import ChangedError
from pinguard.wheels.metadata import InvalidMetadataError
from pinguard.wheels.repository import Repository
from tests.kit.faults import LOGIN_PAGE, hurry
from tests.kit.index import Index, Served
from tests.kit.loopback import Said
from tests.kit.native import shared_object, wheel
from tests.kit.packed import big_library

LIBRARY = "demo/libdemo.so"
WARM = """
import sys
from pinguard.model.build import Indexes
from pinguard.wheels.repository import Repository
with Repository() as repository:
    (files,) = repository.releases("demo", Indexes(sys.argv[1])).values()
    assert repository.distributions(files)[0].libraries
print(repository.bytes_downloaded, *{"httpx", "elftools", "piptools"} & set(sys.modules))
"""


@pytest.fixture(autouse=True)
def _hurried(_isolated, monkeypatch, request):
    if not request.node.get_closest_marker("index"):
        hurry(monkeypatch)


@pytest.fixture
def demo(tmp_path):
    def build(needs="libone.so.1", name="demo"):
        files = {
            LIBRARY: shared_object(needs=(needs,), defines=("answer",)),
            "demo/__init__.py": "import os",
            "demo/weights": random.Random(0).randbytes(400_000),
        }
        return wheel(tmp_path, name, "1.0", files, requires=["other>=2"])

    return build


def only(repository, index, name="demo"):
    ((artifact,),) = repository.releases(name, Indexes(index.url)).values()
    return artifact


def read(index, **options):
    with Repository(**options) as repository:
        return repository.distributions([only(repository, index)])[0]


def test_a_wheel_is_read_in_part_and_a_second_run_asks_nothing(demo):
    runs = []
    with Index(demo()) as index:
        for _ in range(2):
            with Repository() as repository:
                (found,) = repository.distributions([only(repository, index)])
                requests = [FactRequest(found, LIBRARY, t) for t in FACTS if t != TEXT.name]
                requests.append(FactRequest(found, "demo/__init__.py", TEXT.name))
                answers = {request.fact: a for request, a in repository.answers(requests).items()}
            runs.append(((found.metadata, found.libraries, answers), repository.bytes_downloaded))
    assert found.metadata.requires == (Requirement("other>=2"),)
    assert found.libraries[LIBRARY].needed == ("libone.so.1",)
    assert "answer" in answers[SYMBOLS.name].exports
    assert answers[TEXT.name] == "import os"
    assert runs[0][1] < 150_000
    assert runs[1] == (runs[0][0], 0)


@pytest.mark.parametrize("options", [{}, {"html": True, "hashes": False, "etags": False}])
def test_a_warm_run_imports_nothing_heavy(demo, options):
    with Index(demo(), **options) as index:
        read(index)
    assert subprocess.check_output([sys.executable, "-c", WARM, index.url]).split() == [b"0"]


def test_many_threads_cause_one_fetch(demo):
    with Index(demo()) as index, Repository() as repository, ThreadPoolExecutor(8) as pool:
        found = set(pool.map(lambda _: repository.metadata(only(repository, index)), range(8)))
    assert (len(found), len(index.requests)) == (1, 2)


def test_wheels_are_read_side_by_side(demo):
    names = [f"demo{letter}" for letter in "abcdef"]
    everyone = threading.Barrier(len(names), timeout=30)

    def meet(asked, said):
        if asked.path.endswith(".metadata"):
            everyone.wait()

    paths = [demo(name=name) for name in names]
    with Index(*paths, metadata=True, fault=meet) as index, Repository() as repository:
        found = repository.distributions(only(repository, index, name) for name in names)
    assert [distribution.name for distribution in found] == names
    assert not everyone.broken


@pytest.mark.parametrize(
    "instead",
    [None, Said(404), Said(500), LOGIN_PAGE, Said(200, b"Name: demo\nVersion: 1.0\n")],
    ids=["sound", "404", "500", "login page", "wrong hash"],
)
def test_a_metadata_file_spares_the_wheel_only_if_it_is_sound(demo, instead):
    with Index(demo(), metadata=True) as index, Repository() as repository:
        index.fault = lambda asked, said: asked.path.endswith(".metadata") and instead
        assert repository.metadata(only(repository, index)).requires == (Requirement("other>=2"),)
    assert any(asked.path.endswith(".whl") for asked in index.requests) == bool(instead)


def test_facts_follow_the_hash_to_another_index(demo):
    with Index(demo()) as index, Index() as mirror:
        mirror.files = index.files
        assert read(index).libraries == read(mirror).libraries
    assert len(mirror.requests) == 1


@pytest.mark.parametrize("etags", [True, False])
def test_a_replaced_file_without_a_hash_is_read_again(demo, etags):
    with Index(demo(), html=True, hashes=False, etags=etags) as index:
        read(index)
        asked = len(index.requests)
        index.add(demo("libtwo.so.1"))
        assert read(index, offline=True, max_age=0).libraries[LIBRARY].needed == ("libone.so.1",)
        assert len(index.requests) == asked
        assert read(index, max_age=0).libraries[LIBRARY].needed == ("libtwo.so.1",)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_file_without_a_hash_is_not_downloaded_again_while_its_etag_holds(demo, ranges):
    with Index(demo(), html=True, hashes=False, ranges=ranges) as index:
        read(index)
        with Repository(max_age=0) as repository:
            (found,) = repository.distributions([only(repository, index)])
            assert (repository.bytes_downloaded, list(found.libraries)) == (0, [LIBRARY])


def test_a_plain_file_server_vouches_for_a_wheel_by_its_date(demo):
    dates = {"Date": "Fri, 08 Aug 2025 12:00:00 GMT"}

    def dated(_, said):
        return Said(said.status, said.body, {**said.headers, **dates})

    def needs_and_cost():
        with Repository(max_age=0) as repository:
            (found,) = repository.distributions([only(repository, index)])
            return found.libraries[LIBRARY].needed, repository.bytes_downloaded > 400_000

    with Index(demo(), hashes=False, ranges=False, etags=False, fault=dated) as index:
        dates["Last-Modified"] = "Thu, 07 Aug 2025 12:00:00 GMT"
        assert needs_and_cost() == (("libone.so.1",), True)
        assert needs_and_cost() == (("libone.so.1",), False)
        index.add(demo("libtwo.so.1"))
        dates["Last-Modified"] = "Wed, 06 Aug 2025 12:00:00 GMT"
        assert needs_and_cost() == (("libtwo.so.1",), True)


def test_a_library_that_only_passed_through_is_not_fetched_again_for_the_hash(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("pinguard.wheels.deflate.inflate._KEPT", 0)
    monkeypatch.setattr("pinguard.wheels.deflate.sparse.LONGEST_TAIL", 0)
    path = wheel(tmp_path, "demo", "1.0", {LIBRARY: big_library(before=3 << 20)})
    with Index(path) as index, Repository() as repository:
        (found,) = repository.distributions([only(repository, index)])
        assert not isinstance(found.libraries[LIBRARY], Unread)
        assert index.bytes_sent < 1.3 * path.stat().st_size
        assert len(index.requests) < 12


def test_a_rebuilt_local_wheel_is_read_again_even_with_its_old_mtime(demo):
    for needs in ("libone.so.1", "libtwo.so.1"):
        path = demo(needs)
        os.utime(path, (0, 0))
        with Repository() as repository:
            (found,) = repository.distributions([repository.direct(str(path))])
        assert found.libraries[LIBRARY].needed == (needs,)


def test_what_was_read_before_a_change_showed_is_forgotten(demo):
    with Index(demo()) as index:
        (real,) = index.files.values()
        other = Served(real.name, real.content.replace(b"libdemo.so", b"libdemo.xx"))
        with Repository() as repository:
            artifact = only(repository, index)
            index.files[real.name] = other
            (found,) = repository.distributions([artifact])
            index.files[real.name] = real
            with pytest.raises(ChangedError):
                repository.answers([FactRequest(found, "demo/weights", TEXT.name)])
        assert list(read(index).libraries) == [LIBRARY]


def test_a_change_that_no_header_shows_stops_this_run_and_the_next(demo):
    with Index(demo(), etags=False) as index:
        (real,) = index.files.values()
        other = Served(real.name, real.content.replace(b"libdemo.so", b"libdemo.xx"))
        index.fault = lambda asked, said: (
            len(index.requests) > 2
            and ("/files/" in asked.path and index.file_answer(asked, other))
        )
        for cause in ("changed while", "does not match its hash"):
            with pytest.raises(ChangedError, match=cause):
                read(index)
        index.fault = None
        assert read(index).libraries[LIBRARY].needed == ("libone.so.1",)


def test_a_library_that_arrived_garbled_is_not_unread_for_ever(demo):
    def garble(asked, said):
        if asked.headers.get("range", "").startswith("bytes=0-"):
            return replace(said, body=bytes(len(said.body)))
        return None

    with Index(demo(), fault=garble) as index:
        assert isinstance(read(index).libraries[LIBRARY], Unread)
        index.fault = None
        assert read(index, max_age=0).libraries[LIBRARY].needed == ("libone.so.1",)


def test_an_unreachable_wheel_is_an_error_or_if_allowed_unread_and_never_remembered(demo):
    with Index(demo()) as index:
        index.fault = lambda asked, said: "/files/" in asked.path and Said(503)
        with pytest.raises(UnreachableError):
            read(index)
        assert "503" in read(index, offline_ok=True).unread
        index.fault = None
        found = read(index)
        with Repository(offline=True, offline_ok=True) as repository:
            (answer,) = repository.answers([FactRequest(found, LIBRARY, SYMBOLS.name)]).values()
    assert found.unread is None
    assert "--offline" in answer.reason


def test_a_url_may_carry_its_hash(tmp_path):
    path = wheel(tmp_path, "demo", "1.0+cpu")
    with Index(path) as index, Repository() as repository:
        url = f"{index.file_url(path)}#sha256="
        sound = repository.direct(url + index.files[path.name].sha256)
        assert str(repository.metadata(sound).version) == "1.0+cpu"
        with pytest.raises(ChangedError, match="does not match its hash"):
            repository.metadata(repository.direct(url + "0" * 64))


@pytest.mark.parametrize("url", ["git+https://example.org/a-1.zip", "https://example.org/main.zip"])
def test_a_url_that_names_no_release_says_so(url):
    with Repository(offline=True) as repository, pytest.raises(InvalidMetadataError):
        repository.direct(url)


@pytest.mark.parametrize(("content", "cause"), [(None, "cannot read"), (b"PK", "not a sound zip")])
def test_a_bad_local_wheel_is_named_and_is_not_a_release_to_skip(tmp_path, content, cause):
    path = tmp_path / "demo-1.0-py3-none-any.whl"
    if content:
        path.write_bytes(content)
    with Repository() as repository, pytest.raises(PinguardError, match=cause) as caught:
        repository.metadata(repository.direct(path.as_uri()))
    assert path.name in caught.value.message
    assert not isinstance(caught.value, InvalidMetadataError)


def test_without_a_cache_the_answer_is_the_same_and_a_note_says_why(demo, monkeypatch):
    path = demo()
    monkeypatch.setenv("PINGUARD_CACHE_DIR", str(path / "cache"))
    with Index(path) as index, Repository() as repository:
        assert repository.distributions([only(repository, index)])[0].libraries[LIBRARY].needed
    assert "PINGUARD_CACHE_DIR" in repository.notes[0]
    assert not repository.warnings


def test_closing_frees_a_thread_that_waits_for_wheels(demo, monkeypatch):
    monkeypatch.setattr("pinguard.wheels.repository.WHEELS_AT_ONCE", 1)
    with Index(demo(), demo(name="other")) as index, Repository() as repository:
        artifacts = [only(repository, index, name) for name in ("demo", "other")]
        index.fault = lambda asked, said: repository.close() or Said(wire="hang")
        with pytest.raises((CancelledError, UnreachableError)):
            repository.distributions(artifacts)


@pytest.mark.index
def test_three_real_wheels_of_714_mb_are_read_in_3_mb(monkeypatch, tmp_path):
    monkeypatch.setenv("PINGUARD_CACHE_DIR", str(tmp_path))
    with Repository() as repository:
        releases = repository.releases("transformer-engine-cu12", Indexes())
        versions = SpecifierSet(">=2.5,<2.7").filter(releases)
        found = repository.distributions(
            file for version in versions for file in releases[version] if "x86_64" in file.filename
        )
    needs_13 = {
        str(each.version): any("libcublas.so.13" in elf.needed for elf in each.libraries.values())
        for each in found
    }
    assert needs_13 == {"2.6.0.post1": False, "2.6.0": True, "2.5.0": False}
    assert repository.bytes_downloaded < 3_000_000

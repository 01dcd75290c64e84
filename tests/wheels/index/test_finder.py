import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import pytest
from packaging.version import Version
from piptools.repositories import PyPIRepository

from pinguard.model.build import Indexes
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.wheels.index.filenames import release_of
from pinguard.wheels.repository import Repository
from tests.kit.faults import LOGIN_PAGE, hurry
from tests.kit.index import JSON, Index
from tests.kit.loopback import Said, Server
from tests.kit.native import wheel


@pytest.fixture(autouse=True)
def _hurried(_isolated, monkeypatch):
    hurry(monkeypatch)


@pytest.fixture
def demo(tmp_path):
    return lambda version, **options: wheel(tmp_path / "wheels", "demo", version, **options)


def releases(indexes, name="demo", **options):
    indexes = Indexes(indexes) if isinstance(indexes, str) else indexes
    with Repository(**options) as repository:
        return {str(v): files for v, files in repository.releases(name, indexes).items()}


def warnings_of(indexes, *names):
    with Repository() as repository:
        for name in names or ["demo"]:
            repository.releases(name, indexes)
        return repository.warnings


def page(text, media_type="text/html", **options):
    return Server(lambda asked: Said(200, text.encode(), {"Content-Type": media_type}, **options))


def cache_bytes():
    return b"".join(path.read_bytes() for path in Path(os.environ["PINGUARD_CACHE_DIR"]).iterdir())


@pytest.mark.parametrize("html", [False, True])
def test_both_forms_of_page_give_the_same_files_newest_first(demo, html):
    with Index(demo("1.9"), html=html, metadata=True, compress=True) as index:
        index.add(demo("1.10+cu121", tag="2b-py2.py3-none-any"), requires_python=">=3.9,<4")
        index.add(demo("1.0"), yanked="")
        index.add(demo("1.1"), yanked='"broken" <sorry>')
        found = releases(index.url, "Demo")
    assert list(found) == ["1.10+cu121", "1.9", "1.1", "1.0"]
    assert [files[0].yanked for files in found.values()] == [None, None, '"broken" <sorry>', ""]
    (newest,) = found["1.10+cu121"]
    assert newest.url == index.file_url(newest.filename)
    assert newest.sha256 == index.files[newest.filename].sha256
    assert (newest.build, len(newest.tags), newest.requires_python) == ((2, "b"), 2, ">=3.9,<4")
    assert newest.serves_metadata
    assert newest.metadata_sha256


@pytest.mark.parametrize(
    ("filename", "project", "release"),
    [
        ("Foo.Bar-1.0-py3-none-any.whl", None, "foo-bar 1.0"),
        ("foo-1!2.0+a.b-1-cp312-abi3-linux_x86_64.whl", "foo", "foo 1!2.0+a.b"),
        ("foo-bar-1.0.tar.gz", None, "foo-bar 1.0"),
        ("foo-1.0-1.ZIP", "foo", "foo 1.0.post1"),
        ("foo-2-1.tar.bz2", "foo-2", "foo-2 1"),
        ("foo-bar-1.0.tar.gz", "foo", None),
        ("foo-1.0.linux-x86_64.tar.gz", "foo", None),
        ("foo-2013d.tar.gz", "foo", None),
        ("foo-1.0-x-py3-none-any.whl", "foo", None),
        ("foo-1.0-py3.7.egg", "foo", None),
        ("foo-1.0.whl", "foo", None),
        ("../foo-1.0-py3-none-any.whl", None, None),
        ("foo-1.0-py3-none-any.whl\n", None, None),
        (f"foo-{'1' * 5000}.tar.gz", None, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_file_counts_only_if_an_installer_would_take_its_name(filename, project, release):
    found = release_of(filename, project)
    assert (found and f"{found[0]} {found[1]}") == release


def test_indexes_are_pooled_and_equal_versions_merge(demo):
    with Index(demo("1.0"), demo("3.0")) as main, Index(demo("1.0.0"), demo("2.0")) as extra:
        found = releases(Indexes(main.url, (extra.url,)))
    assert list(found) == ["3.0", "2.0", "1.0.0"]
    assert [a.url.startswith(main.origin) for a in found["1.0.0"]] == [False, True]


def test_under_first_match_a_later_index_is_not_even_asked(demo):
    with Index(demo("3.0")) as main, Index() as empty, Index(demo("2.0")) as extra:
        found = releases(Indexes(main.url, (empty.url, extra.url), first_match=True))
    assert (list(found), main.requests) == (["2.0"], [])


def test_pips_settings_fill_what_is_unset_and_its_lists_are_added_to(monkeypatch, tmp_path):
    def searched(**fields):
        with Repository() as repository:
            return repository.searched(Indexes(**fields))

    assert searched() == [f"{PyPIRepository.DEFAULT_INDEX_URL}/"]
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:secret@a.example.org/simple")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://b.example.org/ https://b.example.org")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert searched() == [str(tmp_path), "https://a.example.org/simple/", "https://b.example.org/"]
    assert searched(index_url="https://c.example.org", extra_index_urls=("https://d.example.org",))[
        1:
    ] == [f"https://{host}.example.org/" for host in "cbd"]
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert searched() == [str(tmp_path)]


def test_the_default_index_costs_an_import_once_and_leaves_the_locale_alone(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    script = """
import locale, sys
from pinguard.model.build import Indexes
from pinguard.wheels.repository import Repository
before = locale.setlocale(locale.LC_ALL)
with Repository() as repository:
    print(*repository.searched(Indexes()), "pip" in sys.modules)
assert locale.setlocale(locale.LC_ALL) == before
"""
    runs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    url = f"{PyPIRepository.DEFAULT_INDEX_URL}/"
    assert [run.split() for run in runs] == [[url, "True"], [url, "False"]]


def test_a_pip_tools_that_does_not_import_is_explained(monkeypatch):
    monkeypatch.delattr("piptools.repositories.PyPIRepository")
    with Repository() as repository, pytest.raises(PinguardError, match="pip-tools") as caught:
        repository.searched(Indexes())
    assert "--index-url" in caught.value.hint


def test_find_links_may_be_a_folder_a_page_or_one_file(demo, tmp_path):
    one, other = demo("1.0"), wheel(tmp_path / "wheels", "other", "9.0")
    (tmp_path / "links.html").write_text(f'<a href="wheels/{one.name}">it</a>')
    with Index(one, other) as index:
        for link in (
            one.parent,
            one.parent.as_uri(),
            tmp_path / "links.html",
            tmp_path,
            one,
            index.links_url,
            index.file_url(one),
        ):
            with Repository() as repository:
                found = repository.releases("demo", Indexes(find_links=(str(link),), no_index=True))
                assert list(found) == [Version("1.0")]
                assert repository.metadata(found[Version("1")][0]).name == "demo"


def test_an_index_may_be_a_folder(demo, tmp_path):
    path = demo("1.0+cpu")
    folder = tmp_path / "my index" / "demo"
    folder.mkdir(parents=True)
    (folder / "index.html").write_text('<a href="../../wheels/demo-1.0%2Bcpu-py3-none-any.whl">')
    assert releases(folder.parent.as_uri())["1.0+cpu"][0].url == path.as_uri()
    assert releases(str(folder.parent), "unknown") == {}


def test_a_missing_folder_is_a_warning_or_if_it_is_all_there_is_the_cause(demo, tmp_path):
    absent = str(tmp_path / "absent")
    both = Indexes(find_links=(absent, str(demo("1.0").parent)), no_index=True)
    assert warnings_of(both) == [f"{absent} does not exist, and is ignored"]
    with pytest.raises(PinguardError, match="absent does not exist"):
        releases(absent)


def test_exclude_newer_drops_later_files_and_warns_of_an_index_without_dates(demo):
    with Index() as dated, Index(demo("0.5"), html=True) as undated:
        dated.add(demo("1.0"), uploaded="2025-08-07T23:59:59.9Z")
        dated.add(demo("1.0", tag="py2-none-any"), demo("2.0"), uploaded="2025-08-08T00:00:00Z")
        date = datetime(2025, 8, 8, tzinfo=timezone.utc)
        indexes = Indexes(dated.url, (undated.url,), exclude_newer=date)
        assert {v: len(files) for v, files in releases(indexes).items()} == {"1.0": 1, "0.5": 1}
        assert [text.split()[0] for text in warnings_of(indexes)] == [undated.url]
        assert len(releases(replace(indexes, exclude_newer=None))) == 3


@pytest.mark.parametrize("status", [403, 404, 410])
def test_an_index_that_lacks_a_project_does_not_hide_another(demo, status):
    with Index(demo("1.0")) as main, Index(unknown=status) as extra:
        indexes = Indexes(main.url, (extra.url,))
        assert list(releases(indexes)) == ["1.0"]
        assert releases(indexes, "unknown") == {}
        assert warnings_of(indexes) == []


def test_an_index_that_forbids_everything_is_pointed_out(demo):
    with Index(demo("1.0")) as main, Server(lambda asked: Said(403)) as closed:
        indexes = Indexes(main.url, (closed.origin,))
        assert "only HTTP 403" in warnings_of(indexes)[0]
        with pytest.raises(PinguardError, match=r"unknown was not found.*403"):
            releases(indexes, "unknown")


def test_credentials_that_are_refused_end_the_run(demo):
    with Index(demo("1.0")) as main, Index(demo("2.0"), login="me:right") as private:
        indexes = Indexes(main.url, (private.url.replace("//", "//me:wrong@"),))
        with pytest.raises(PinguardError, match="401"):
            releases(indexes)
        private.fault = lambda asked, said: Said(403)
        with pytest.raises(PinguardError, match="403"):
            releases(indexes)


def test_an_index_that_shuts_its_doors_is_not_taken_for_empty(demo):
    with Index(demo("1.0")) as main, Index(demo("2.0")) as extra:
        releases(Indexes(main.url, (extra.url,)))
        extra.fault = lambda asked, said: Said(403)
        with pytest.raises(PinguardError, match="403"):
            releases(Indexes(main.url, (extra.url,)), max_age=0)


@pytest.mark.parametrize(
    ("text", "media_type", "cause"),
    [
        (LOGIN_PAGE.body.decode(), "text/html", "a login page"),
        (LOGIN_PAGE.body.decode(), JSON, "a login page"),
        ('<html><script src="app.js"></script></html>', "text/html", "lists no files"),
        ("<html>Welcome to the hotel</html>", "text/html", "lists no files"),
        ('<html><a href="demo-1.0.zip">a</a><a href="dem', "text/html", "cut short"),
        ('{"files": [{"url": "demo-1', JSON, "cannot be parsed"),
        ('{"error": "token expired"}', "application/json", "not of the simple API"),
        ('{"files": [7]}', JSON, "not of the simple API"),
        ('{"meta": {"api-version": "2.0"}, "files": []}', JSON, "newer pinguard"),
    ],
)
def test_something_else_in_place_of_a_page_is_named(text, media_type, cause):
    with page(text, media_type) as server, pytest.raises(PinguardError, match=cause):
        releases(server.origin)


@pytest.mark.parametrize(
    "text", ["", "<html><body></body></html>", "<h1>Links for login</h1>", "<h1>Demo</h1>"]
)
def test_a_page_may_be_empty(text):
    with page(text) as server:
        assert releases(server.origin) == {}


def test_links_are_relative_to_where_the_page_really_is():
    def answer(asked):
        if asked.path == "/demo/":
            return Said(301, headers={"Location": "/moved/here/"})
        return Said(200, b'<base href="../pool/"><A HREF=demo-1.0.zip>one<br>')

    with Server(answer) as server:
        for _ in ("cold", "warm"):
            assert (
                releases(server.origin)["1.0"][0].url == f"{server.origin}/moved/pool/demo-1.0.zip"
            )


@pytest.mark.parametrize("scheme", ["file://", "FILE://", " file://", "fi\tle://", "file:"])
def test_a_page_from_a_server_cannot_name_a_local_file(demo, scheme):
    path = demo("1.0")
    files = [{"filename": path.name, "url": f"{scheme}{path}"}]
    for text in (json.dumps({"files": files}), f'<a href="{scheme}{path}">x</a>'):
        with page(text) as server:
            assert releases(server.origin, max_age=0) == {}


def test_a_page_from_a_server_cannot_have_a_local_base(demo):
    path = demo("1.0")
    text = f'<base href="{path.parent.as_uri()}/"><a href="{path.name}">x</a>'
    with page(text) as server, pytest.raises(PinguardError, match="not a valid http"):
        releases(server.origin)


def test_a_page_is_kept_for_max_age_and_then_revalidated(demo):
    with Index(demo("1.0")) as index:
        releases(index.url)
        sent = index.bytes_sent
        assert list(releases(index.url, max_age=0)) == ["1.0"]
        assert (len(index.requests), index.bytes_sent) == (2, sent)
        index.add(demo("2.0"))
        assert list(releases(index.url)) == ["1.0"]
        assert list(releases(index.url, max_age=0)) == ["2.0", "1.0"]


def test_a_project_that_was_nowhere_is_looked_for_again(demo):
    with Index() as index:
        assert releases(index.url) == {}
        index.add(demo("1.0"))
        assert list(releases(index.url)) == ["1.0"]


def test_an_old_page_serves_only_when_the_user_allows_it(demo):
    with Index(demo("1.0")) as index:
        releases(index.url)
        index.fault = lambda asked, said: Said(503)
        with pytest.raises(UnreachableError, match="503"):
            releases(index.url, max_age=0)
        assert list(releases(index.url, max_age=0, offline=True)) == ["1.0"]
        assert list(releases(index.url, max_age=0, offline_ok=True)) == ["1.0"]
        with pytest.raises(UnreachableError, match="--offline"):
            releases(index.url, "other", offline=True)


def test_secrets_in_a_pages_links_are_used_but_not_stored(demo):
    path = demo("1.0")
    with Index(path, login="me:hunter2") as files:
        link = files.file_url(path).replace("//", "//me:hunter2@") + "?signature=hunter3"
        with page(f'<a href="{link}">x</a>') as server:
            for offline in (False, False, True):
                with Repository(offline=offline) as repository:
                    (artifact,) = repository.releases("demo", Indexes(server.origin))[Version("1")]
                    assert repository.metadata(artifact).name == "demo"
                    assert "hunter2" not in artifact.url
    assert all(asked.path.endswith("hunter3") for asked in files.requests)
    assert b"hunter" not in cache_bytes()


def test_a_private_index_leaves_no_credential_in_the_cache(demo):
    with Index(demo("1.0"), login="token1:hunter2") as index, Repository() as repository:
        indexes = Indexes(index.url.replace("//", "//token1:hunter2@"))
        repository.distributions(repository.releases("demo", indexes)[Version("1.0")])
    assert b"demo" in cache_bytes()
    assert b"hunter2" not in cache_bytes()
    assert b"token1" not in cache_bytes()


def test_pips_extra_index_does_not_shadow_the_index_of_a_uv_step(demo, monkeypatch):
    with Index(demo("3.0")) as main, Index(demo("2.0")) as extra:
        monkeypatch.setenv("PIP_INDEX_URL", main.url)
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", extra.url)
        assert list(releases(Indexes(first_match=True))) == ["3.0", "2.0"]
        assert list(releases(Indexes(main.url, first_match=True))) == ["3.0"]


def test_an_unreachable_extra_index_is_an_error_for_a_caller_that_does_not_go_on(demo):
    with Index(demo("1.0")) as index, Index(fault=lambda *_: Said(503)) as down:
        with Repository() as repository, pytest.raises(UnreachableError) as caught:
            repository.releases("demo", Indexes(index.url, (down.url,)))
        assert down.url in caught.value.message
        assert "proxy" in caught.value.hint

import io
import random
import tarfile
import zipfile

import pytest
from packaging.requirements import Requirement

from pinguard.model.build import Indexes
from pinguard.model.errors import LimitError, PinguardError
from pinguard.wheels.repository import Repository
from pinguard.wheels.zip.directory import InvalidArchiveError
from tests.kit.faults import hurry
from tests.kit.index import Index

OLD = "Metadata-Version: 1.1\nName: demo\nVersion: 1.0\n"
NEW = OLD.replace("1.1", "2.4")
STATIC = (
    '[project]\ndependencies = ["a"]\n[project.optional-dependencies]\nx = ["b; os_name<\'z\'"]'
)


@pytest.fixture(autouse=True)
def _hurried(_isolated, monkeypatch):
    hurry(monkeypatch)


def sdist(folder, files, suffix="tar.gz"):
    path = folder / f"demo-1.0.{suffix}"
    files = {f"demo-1.0/{n}": c.encode() if isinstance(c, str) else c for n, c in files.items()}
    if suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, f"w:{suffix[4:]}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def metadata(path):
    with Repository() as repository:
        return repository.metadata(repository.direct(str(path)))


@pytest.mark.parametrize(
    ("files", "requires", "guessed"),
    [
        ({"PKG-INFO": NEW + "Requires-Dist: a"}, ["a"], False),
        ({"PKG-INFO": NEW + "Dynamic: summary"}, [], False),
        ({"PKG-INFO": NEW + "Requires-Dist: a\nDynamic: Requires-Dist"}, ["a"], True),
        ({"PKG-INFO": OLD + "Requires-Dist: a"}, ["a"], True),
        ({"setup.py": "raise SystemExit"}, [], True),
        ({"vendor/PKG-INFO": NEW + "Requires-Dist: no", "PKG-INFO": OLD}, [], True),
        (
            {"PKG-INFO": OLD, "pyproject.toml": STATIC},
            ["a", "b; os_name<'z' and extra=='x'"],
            False,
        ),
        ({"pyproject.toml": '[project]\ndynamic = ["dependencies"]'}, [], True),
        ({"pyproject.toml": "project = 7", "PKG-INFO": OLD}, [], True),
        (
            {
                "PKG-INFO": OLD,
                "other.egg-info/requires.txt": "no",
                "src/Demo.egg-info/requires.txt": "a\n\n[:os_name<'z']\nb\n[x:os_name<'z']\nc",
            },
            ["a", "b; os_name<'z'", "c; os_name<'z' and extra=='x'"],
            True,
        ),
    ],
)
def test_dependencies_are_a_guess_unless_promised(tmp_path, files, requires, guessed):
    found = metadata(sdist(tmp_path, files))
    assert (list(found.requires), found.guessed) == ([*map(Requirement, requires)], guessed)


@pytest.mark.parametrize("suffix", ["tar", "tar.bz2", "tar.xz", "zip"])
def test_every_kind_of_archive_is_read(tmp_path, suffix):
    path = sdist(tmp_path, {"a" * 200: "x", "PKG-INFO": NEW + "Requires-Dist: a"}, suffix)
    assert metadata(path).requires == (Requirement("a"),)


@pytest.mark.parametrize("early", [True, False])
def test_a_large_sdist_is_fetched_only_as_far_as_its_metadata(tmp_path, early):
    files = [("PKG-INFO", OLD + "Requires-Dist: a"), ("data", random.Random(0).randbytes(2 << 20))]
    path = sdist(tmp_path, dict(files if early else files[::-1]))
    with Index(path) as index, Repository() as repository:
        (artifacts,) = repository.releases("demo", Indexes(index.url)).values()
        (found,) = repository.distributions(artifacts)
        assert (found.metadata.requires, found.unread) == ((Requirement("a"),), "built from source")
        # From Python 3.12, gzip reads 128 KB at a time.
        assert (repository.bytes_downloaded < 400_000) == early


def test_a_damaged_sdist_is_an_error_and_not_a_package_without_dependencies(tmp_path):
    path = sdist(tmp_path, {"data": random.Random(0).randbytes(50_000), "PKG-INFO": NEW})
    for content in (path.read_bytes()[:20_000], b"", b"<html>"):
        path.write_bytes(content)
        with pytest.raises(PinguardError, match="not a sound tar"):
            metadata(path)


@pytest.mark.parametrize("kind", [tarfile.XHDTYPE, tarfile.REGTYPE])
def test_a_size_in_a_header_is_not_believed(tmp_path, kind):
    member = tarfile.TarInfo("demo-1.0/huge")
    member.type, member.size = kind, 1 << 40
    (tmp_path / "demo-1.0.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT))
    # Newer Pythons read a long header in pieces, and so come to the end of the file first.
    with pytest.raises((LimitError, InvalidArchiveError)):
        metadata(tmp_path / "demo-1.0.tar")


def test_too_many_members_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("pinguard.wheels.tar_stream.MAX_MEMBERS", 3)
    assert metadata(sdist(tmp_path, dict.fromkeys("abc", ""))).guessed
    with pytest.raises(LimitError, match="over 3 members"):
        metadata(sdist(tmp_path, dict.fromkeys("abcd", "")))


def test_a_long_description_is_not_taken_for_a_long_header(tmp_path):
    path = sdist(tmp_path, {"PKG-INFO": f"{NEW}Requires-Dist: a\n\n" + "text\n" * 500_000})
    assert metadata(path).requires == (Requirement("a"),)


STUB = """
[build-system]
build-backend = "wheel_stub.buildapi"
[tool.wheel_stub]
index_url = "https://user:secret@wheels.invalid/"
"""


@pytest.mark.parametrize(("more", "verdict"), [("", "unchecked"), ("stub_only = true", "fail")])
def test_a_stub_names_the_index_that_has_its_wheel(world, more, verdict):
    sdist(world.wheels, {"PKG-INFO": NEW, "pyproject.toml": STUB + more})
    world.add("other")
    finding = world.check("demo", "other").findings[0]
    assert finding.severity.value == verdict
    assert "stub" in finding.message
    assert "--extra-index-url https://wheels.invalid/" in (finding.hint or finding.message)

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from packaging.version import Version

from pinguard.facts.table import SYMBOLS
from pinguard.model.build import Indexes
from pinguard.net.remote import RemoteFile
from pinguard.wheels.contents import WheelFiles, read_libraries
from pinguard.wheels.repository import Repository
from pinguard.wheels.zip.archive import Archive
from tests.kit import readelf
from tests.kit.packed import CountedFile

pytestmark = pytest.mark.index


@pytest.fixture
def repository():
    with Repository() as repository:
        yield repository


def remote(repository, name, version):
    wheel = next(
        file
        for file in repository.releases(name, Indexes())[Version(version)]
        for tag in file.tags
        if tag.abi in ("cp312", "none") and "manylinux" in tag.platform and "x86_64" in tag.platform
    )
    return RemoteFile(repository.client, wheel.url, wheel.size, wheel.sha256)


def libraries(archive):
    with ThreadPoolExecutor(4) as pool:
        return read_libraries(archive, pool)


@pytest.mark.parametrize(
    ("name", "version", "inferred"),
    [
        ("numpy", "2.3.2", 0),
        ("nvidia-cuda-cupti-cu12", "12.8.90", 0),
        ("nvidia-nvjitlink-cu12", "12.8.93", 1),
    ],
)
def test_real_wheels_read_as_readelf_reads_them(repository, tmp_path, name, version, inferred):
    file = remote(repository, name, version)
    counted = CountedFile(file.read(0, file.size))
    archive, whole = Archive(counted), zipfile.ZipFile(io.BytesIO(counted.data))
    found = libraries(archive)
    assert found
    assert sum(facts.inferred for facts in found.values()) == inferred
    for path, facts in found.items():
        unpacked = whole.extract(path, tmp_path)
        expected = readelf.facts(unpacked)
        assert facts == replace(facts, **expected)
        assert SYMBOLS.read(WheelFiles(archive), path) == readelf.symbols(unpacked)
    assert counted.fetched < counted.size / 4


def test_three_wheels_of_714_megabytes_are_read_from_under_two_and_a_half(repository):
    files = [
        remote(repository, "transformer-engine-cu12", version)
        for version in ("2.5.0", "2.6.0", "2.6.0.post1")
    ]
    before = repository.bytes_downloaded
    found = [facts for file in files for facts in libraries(Archive(file)).values()]
    assert repository.bytes_downloaded - before < 2_500_000
    assert not any(facts.inferred for facts in found)
    assert ["libcublas.so.13" in facts.needed for facts in found] == [False, True, False]

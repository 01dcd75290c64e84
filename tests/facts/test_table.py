"""A new fact is one row and one reader. Nothing else here knows of `IMPORTS`."""

import ast
import json
import subprocess
import sys
from dataclasses import replace

import pytest

from pinguard.api.snapshot import snapshot
from pinguard.facts.interface import JsonEncoding, PackedEncoding
from pinguard.facts.table import FACTS, GPU_CODE, NOT_STORED, Fact
from pinguard.model.build import Indexes
from pinguard.model.distribution import FactRequest, Topic, Want
from pinguard.model.elf import Unread, UnreadableFileError
from pinguard.targets.root import read_root
from pinguard.targets.snapshot.file import parse_snapshot
from pinguard.wheels.repository import Repository
from tests.kit import fatbins
from tests.kit.images import Image
from tests.kit.index import Index
from tests.kit.native import wheel
from tests.kit.roots import SITE, base, installed, write_root

SOURCE, BROKEN, LIBRARY = "demo/deep/core.py", "demo/broken.py", "native/x.so"
PURE = {SOURCE: "import os, json\nKEY = 1", BROKEN: "import ("}
EXPECTED = [("os", "json"), Unread("it does not parse")]


def read_imports(files, path):
    try:
        body = ast.parse(files.read(path)).body
    except SyntaxError as error:
        raise UnreadableFileError("it does not parse") from error
    return tuple(name.name for node in body if isinstance(node, ast.Import) for name in node.names)


IMPORTS = Fact(
    name="imports",
    version=1,
    encoding=JsonEncoding(list, tuple),
    reader=read_imports,
    kept_for=lambda path, _: path.endswith(".py"),
)
PACKED = PackedEncoding(
    to_bytes=lambda names: " ".join(names).encode(),
    from_bytes=lambda data: tuple(data.decode().split()),
    to_parts=lambda names: [" ".join(names).encode()],
    from_parts=lambda part: tuple(part(0).decode().split()),
)


@pytest.fixture
def add(monkeypatch):
    return lambda fact, **changes: monkeypatch.setitem(FACTS, fact.name, replace(fact, **changes))


@pytest.fixture(params=[IMPORTS.encoding, PACKED], ids=["json", "packed"])
def encoding(request):
    return request.param


@pytest.fixture
def files():
    native = {LIBRARY: fatbins.library(fatbins.container("sm_90"))}
    return base() | installed("demo", "1", PURE) | installed("native", "1", native)


@pytest.fixture(params=["folder", "layers"])
def image(request, tmp_path, files):
    if request.param == "folder":
        return write_root(tmp_path / "root", files)
    return Image(files).save(tmp_path / "image.tar")


def from_index(index, **options):
    with Repository(**options) as repository:
        (artifacts,) = repository.releases("demo", Indexes(index.url)).values()
        (demo,) = repository.distributions(artifacts)
        found = repository.answers(FactRequest(demo, path, IMPORTS.name) for path in PURE)
        return list(found.values())


def from_target(target):
    demo, _ = target.files.installed(target.python)
    return [target.files.answer(FactRequest(demo, path, IMPORTS.name)) for path in PURE]


def opened(content):
    return parse_snapshot(content, "it").target()


def test_a_new_fact_is_read_from_a_remote_wheel_and_cached(tmp_path, add, encoding):
    add(IMPORTS, encoding=encoding)
    with Index(wheel(tmp_path, "demo", "1", PURE)) as index:
        assert from_index(index) == EXPECTED
    assert from_index(index, offline=True) == EXPECTED


def test_the_cache_goes_by_the_version_of_the_fact(tmp_path, add):
    with Index(wheel(tmp_path, "demo", "1", PURE)) as index:
        add(IMPORTS)
        from_index(index)
        add(IMPORTS, reader=lambda *_: ("anew",))
        assert from_index(index) == EXPECTED
        add(IMPORTS, reader=lambda *_: ("anew",), version=2)
        assert from_index(index) == [("anew",)] * 2


def test_a_new_fact_is_read_from_an_installed_folder(tmp_path, add, files):
    add(IMPORTS)
    assert from_target(read_root(write_root(tmp_path / "root", files))) == EXPECTED


def test_a_new_fact_is_kept_in_a_snapshot_without_its_file(image, add, encoding):
    add(IMPORTS, encoding=encoding)
    content = snapshot(image).content
    assert from_target(opened(content)) == EXPECTED
    kept = json.loads(content)["files"][f"{SITE}/{SOURCE}"]
    assert [key.partition("@")[0] for key in kept] == ["module-code", "imports"]


def test_a_snapshot_from_before_a_fact_lacks_it_until_it_is_made_anew(image, add):
    old = snapshot(image).content
    add(IMPORTS)
    assert [type(value) for value in from_target(opened(old))] == [Unread] * 2
    assert from_target(opened(snapshot(image).content)) == EXPECTED


def test_a_fact_of_another_version_in_a_snapshot_is_unread(image, add):
    add(IMPORTS)
    old = snapshot(image).content
    add(IMPORTS, version=2)
    assert from_target(opened(old)) == [NOT_STORED] * 2
    new = snapshot(image).content
    assert from_target(opened(new)) == EXPECTED
    add(IMPORTS)
    assert from_target(opened(new)) == [NOT_STORED] * 2


def test_another_version_is_not_taken_for_the_omitted_value(image, add):
    content = snapshot(image).content
    add(GPU_CODE, version=2)
    target = opened(content)
    _, native = target.files.installed(target.python)
    assert target.files.answer(FactRequest(native, LIBRARY, GPU_CODE.name)) == NOT_STORED


@pytest.mark.parametrize("write", [write_root, lambda path, files: Image(files).save(path)])
def test_a_file_too_large_to_read_is_unread_in_a_snapshot(tmp_path, add, files, write):
    add(IMPORTS)
    large = files | {f"{SITE}/{SOURCE}": bytes((32 << 20) + 1)}
    target = opened(snapshot(write(tmp_path / "image", large)).content)
    assert from_target(target)[0] == Unread("it is larger than 32 MB")


def test_the_released_requests_name_rows(tmp_path, files):
    assert {topic.value for topic in Topic} <= FACTS.keys()
    target = read_root(write_root(tmp_path / "root", files))
    demo, native = target.files.installed(target.python)
    assert target.files.answer(Want(demo, SOURCE, Topic.TEXT)) == PURE[SOURCE]
    assert target.files.answer(Want(native, LIBRARY, Topic.CONFIRMED)) == native.libraries[LIBRARY]


def test_the_table_imports_no_parser():
    code = "import sys, pinguard.facts.table; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if name.startswith(("pinguard.elf", "elftools"))] == []

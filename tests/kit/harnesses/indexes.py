"""Index pages, sdists and core metadata."""

import bz2
import gzip
import json
import lzma
import os
from contextlib import suppress
from unittest import mock

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.version import Version

from pinguard.model.artifact import Artifact
from pinguard.model.build import Indexes
from pinguard.model.errors import PinguardError
from pinguard.net.messages import Reply
from pinguard.net.urls import is_remote
from pinguard.wheels.metadata import interpret
from pinguard.wheels.repository import Repository
from pinguard.wheels.sdist import read_sdist
from tests.kit.harnesses.harness import Harness, with_tar_checksums
from tests.kit.images import tar_of
from tests.kit.packed import CountedFile, zipped

_INDEX = "https://index.invalid/simple/"
_NOTHING_KEPT = {"PINGUARD_CACHE_DIR": f"{os.devnull}/cache", "PIP_CONFIG_FILE": os.devnull}
_SHA = "ab" * 32


def _page(data):
    """The input stands in for the server's answer, so no connection is opened."""
    reply = Reply(f"{_INDEX}a/", 200, {"content-length": str(len(data)), "etag": "1"}, data)
    with (
        mock.patch.dict(os.environ, _NOTHING_KEPT),
        Repository(offline=True) as repository,
        mock.patch.object(repository.client, "request", return_value=reply),
        suppress(PinguardError),
    ):
        releases = repository.releases("a", Indexes(_INDEX, first_match=True))
        assert list(releases) == sorted(releases, reverse=True)
        for files in releases.values():
            assert all(is_remote(file.url) and file.name == "a" for file in files)


def _page_seeds():
    wheel = {
        "filename": "a-1.0-1b-py2.py3-none-manylinux_2_17_x86_64.whl",
        "url": f"../a.whl#sha256={_SHA}",
        "hashes": {"sha256": _SHA},
        "size": 10,
        "requires-python": ">=3",
        "yanked": "broken",
        "upload-time": "2020-01-01T00:00:00.12Z",
        "core-metadata": {"sha256": _SHA},
    }
    sdist = {"url": "https://u:p@[::1]:80/a-2.0.tar.gz?signed", "dist-info-metadata": True}
    local = {"filename": "a-3.0-py3-none-any.whl", "url": "file:///a.whl"}
    document = {"meta": {"api-version": "1.1"}, "files": [wheel, sdist, local]}
    page = f"""<!DOCTYPE html><html><head><base href="/files/">
<meta name="pypi:repository-version" content="1.0"></head><body><!-- a -->
<a href="a-1.0-py3-none-any.whl#sha256={_SHA}" data-requires-python="&gt;=3" data-yanked
 data-core-metadata="sha256={_SHA}" data-upload-time="2020-01-01T00:00:00+01:00">a</a><br>
<a href='https://files.invalid/A-2.0%2Bcpu.zip?x=1&amp;y'>a</a>
<A HREF=file:/a-3.tgz></body></html>"""
    login = '<form><input type="password"></form><script>"<a>"</script>Sign in'
    return [text.encode() for text in (json.dumps(document), page, login, "<h1>Links for a</h1>")]


def _sdist(data):
    """A tar is also tried with its checksums mended, and text as the PKG-INFO of one."""
    if data.startswith(b"Metadata"):
        data = tar_of({"a-1/PKG-INFO": data})
    name = "a-1.zip" if data.startswith(b"PK") else "a-1.tar.gz"
    artifact = Artifact("a", Version("1"), name, f"{_INDEX}{name}")
    with suppress(PinguardError):
        raw = read_sdist(CountedFile(with_tar_checksums(data)), artifact, check_hash=lambda: None)
        metadata = interpret(raw, artifact)
        for requirement in metadata.requirements(metadata.extras):
            assert not (requirement.url or "").lower().startswith("file:")
            with suppress(UndefinedComparison, UndefinedEnvironmentName):
                assert requirement.marker is None or requirement.marker.evaluate() in (True, False)


_PKG_INFO = b"""Metadata-Version: 2.2
Name: a
Version: 1
Requires-Python: >=3.8
Provides-Extra: x
Requires-Dist: b[c] >=1,<2; extra == "x"
Requires-Dist: c (>=3.4.*<8)
 ; python_version < "3.13"
Requires-Dist: d @ https://files.invalid/d.whl
Requires-Dist: e @ file:///e ; extra == 'dev'

Text
"""


def _sdist_seeds():
    dynamic = {"a-1/PKG-INFO": b"Metadata-Version: 2.2\nDynamic: Requires-Dist\n"}
    egg = {"a-1/src/a.egg-info/requires.txt": b"b\n[x:os_name=='posix']\nc>1\n"}
    toml = b'[project]\ndependencies=["b"]\noptional-dependencies.x=["c;os_name==\'nt\'"]\n'
    static = {f"{'a' * 100}/pyproject.toml": toml}
    tars = [tar_of(dynamic | more).rstrip(b"\0") + bytes(1536) for more in (egg, static)]
    packed = [module.compress(tars[0]) for module in (gzip, bz2, lzma)]
    return [_PKG_INFO, *tars, *packed, zipped(dynamic | egg)]


HARNESSES = {
    "index-page": Harness(
        _page,
        _page_seeds,
        "wheels/index/page.py wheels/index/listing.py wheels/index/filenames.py",
        json,
    ),
    "sdist": Harness(
        _sdist, _sdist_seeds, "wheels/sdist.py wheels/tar_stream.py wheels/metadata.py"
    ),
}

"""A package index on loopback, which pip and uv can use too.

with Index(wheel(tmp_path, "demo", "1.0")) as index:
    index.add(wheel(tmp_path, "demo", "2.0"), yanked="broken")
    check("demo", Options(index_url=index.url))
"""

import base64
import gzip
import hashlib
import html
import io
import json
import re
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

from tests.kit.loopback import Said, Server

JSON = "application/vnd.pypi.simple.v1+json"


@dataclass
class Served:
    name: str
    content: bytes
    yanked: str | None = None
    requires_python: str | None = None
    uploaded: str | None = "2020-01-01T00:00:00Z"

    @property
    def project(self):
        return canonicalize_name(re.split(r"-(?=\d)", self.name)[0])

    @cached_property
    def sha256(self):
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def metadata(self):
        if not self.name.endswith(".whl"):
            return None
        with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
            return archive.read(next(n for n in archive.namelist() if n.endswith("/METADATA")))


class Index(Server):
    """Every option is an attribute that a test may change as it goes.

    `fault(asked, said)` may return another answer; see faults.py. `login` is `user:password`.
    """

    def __init__(
        self,
        *paths,
        html=False,
        hashes=True,
        metadata=False,
        ranges=True,
        etags=True,
        compress=False,
        unknown=404,
        login=None,
        fault=None,
        tls=None,
    ):
        self.html, self.hashes, self.metadata, self.ranges = html, hashes, metadata, ranges
        self.etags, self.compress, self.unknown, self.login = etags, compress, unknown, login
        self.fault = fault
        self.files = {}
        self.add(*paths)
        super().__init__(self._answer, tls)
        self.url = f"{self.origin}/simple/"
        self.links_url = f"{self.origin}/links.html"

    def add(self, *paths, **details):
        """`details` are `yanked`, `requires_python` and `uploaded`. The same name replaces."""
        for path in map(Path, paths):
            self.files[path.name] = Served(path.name, path.read_bytes(), **details)

    def remove(self, path):
        del self.files[Path(path).name]

    def file_url(self, path):
        return f"{self.origin}/files/{quote(Path(path).name)}"

    def _answer(self, asked):
        said = self.honest_answer(asked)
        return (self.fault and self.fault(asked, said)) or said

    def honest_answer(self, asked):
        expected = self.login and f"Basic {base64.b64encode(self.login.encode()).decode()}"
        if expected and asked.headers.get("authorization") != expected:
            return Said(401, headers={"WWW-Authenticate": 'Basic realm="index"'})
        match unquote(asked.path.partition("?")[0]).strip("/").split("/"):
            case ["simple"]:
                names = sorted({file.project for file in self.files.values()})
                return self._page(
                    asked, "text/html", _html(f'<a href="{n}/">{n}</a>' for n in names)
                )
            case ["simple", project]:
                return self._project(asked, project)
            case ["links.html"]:
                return self._page(asked, "text/html", _html(map(self._anchor, self.files.values())))
            case ["files", name] if name in self.files:
                return self.file_answer(asked, self.files[name])
            case ["files", name] if self.metadata and name.removesuffix(".metadata") in self.files:
                return Said(200, self.files[name.removesuffix(".metadata")].metadata)
        return Said(404)

    def file_answer(self, asked, file):
        size = len(file.content)
        headers = {"Content-Type": "application/octet-stream"}
        headers |= {"ETag": f'"{file.sha256[:16]}"'} if self.etags else {}
        headers |= {"Accept-Ranges": "bytes"} if self.ranges else {}
        if not self.ranges or "range" not in asked.headers:
            return Said(200, file.content, headers)
        first, _, last = asked.headers["range"].removeprefix("bytes=").partition("-")
        if not first:
            return Said(501)
        start, end = int(first), min(int(last or size) + 1, size)
        if start >= size:
            return Said(416, headers={"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        return Said(206, file.content[start:end], headers)

    def _project(self, asked, project):
        files = [file for file in self.files.values() if file.project == project]
        if not files:
            return Said(self.unknown)
        if self.html or JSON not in asked.headers.get("accept", ""):
            return self._page(asked, "text/html", _html(map(self._anchor, files)))
        document = {
            "meta": {"api-version": "1.0"},
            "name": project,
            "files": [self._entry(file) for file in files],
        }
        return self._page(asked, JSON, json.dumps(document))

    def _page(self, asked, media_type, text):
        body, headers = text.encode(), {"Content-Type": media_type}
        if self.etags:
            headers["ETag"] = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
            if asked.headers.get("if-none-match") == headers["ETag"]:
                return Said(304, headers=headers)
        if self.compress and "gzip" in asked.headers.get("accept-encoding", ""):
            return Said(200, gzip.compress(body), {**headers, "Content-Encoding": "gzip"})
        return Said(200, body, headers)

    def _entry(self, file):
        entry = {
            "filename": file.name,
            "url": f"../../files/{quote(file.name)}",
            "hashes": {"sha256": file.sha256} if self.hashes else {},
            "size": len(file.content),
            "requires-python": file.requires_python,
            "yanked": False if file.yanked is None else file.yanked or True,
        }
        if file.uploaded:
            entry["upload-time"] = file.uploaded
        if self.metadata and file.metadata:
            entry["core-metadata"] = {"sha256": hashlib.sha256(file.metadata).hexdigest()}
        return entry

    def _anchor(self, file):
        fragment = f"#sha256={file.sha256}" if self.hashes else ""
        attributes = {
            "href": f"/files/{quote(file.name)}{fragment}",
            "data-requires-python": file.requires_python,
            "data-yanked": file.yanked,
        }
        if self.metadata and file.metadata:
            attributes["data-core-metadata"] = f"sha256={hashlib.sha256(file.metadata).hexdigest()}"
        text = " ".join(f'{k}="{html.escape(v)}"' for k, v in attributes.items() if v is not None)
        return f"<a {text}>{file.name}</a>"


def _html(anchors):
    return "<!DOCTYPE html>\n<html><body>\n{}\n</body></html>\n".format("<br>\n".join(anchors))

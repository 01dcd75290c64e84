"""Real conda packages, and channels on loopback that conda's own alias leads to."""

import hashlib
import io
import json
import re
import tarfile
import zipfile

import zstandard

from tests.kit.loopback import Said, Server
from tests.kit.native import shared_object

SITE = "lib/python3.12/site-packages"


def _tar(files, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def _info(index, files):
    paths = [
        {
            "_path": path,
            "path_type": "hardlink",
            "sha256": hashlib.sha256(content).hexdigest(),
            "size_in_bytes": len(content),
        }
        for path, content in files.items()
    ]
    return {
        "info/index.json": json.dumps(index).encode(),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}).encode(),
    }


def info_tar(index, files):
    return _tar(_info(index, files))


def package(index, files, suffix=".conda"):
    if suffix == ".tar.bz2":
        return _tar(_info(index, files) | files, "w:bz2")
    buffer, stem = io.BytesIO(), "{name}-{version}-{build}".format_map(index)
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
        archive.writestr(f"pkg-{stem}.tar.zst", zstandard.compress(_tar(files)))
        archive.writestr(f"info-{stem}.tar.zst", zstandard.compress(info_tar(index, files)))
    return buffer.getvalue()


def libraries(*sonames):
    return {f"lib/{soname}": shared_object(soname) for soname in sonames}


def dist_info(name, version):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    return {f"{SITE}/{name}-{version}.dist-info/METADATA": metadata.encode()}


class Channels(Server):
    def __init__(self):
        super().__init__(self._answer)
        self.files = {}
        self.records = {}

    def add(self, name, version, files=None, *depends, channel="conda-forge", build="0", **more):
        """Returns the URL that a lock would give for it."""
        suffix = more.pop("suffix", ".conda")
        index = {"name": name, "version": version, "build": build, "build_number": 0}
        index |= {"depends": depends, "subdir": "linux-64", **more}
        file, content = f"{name}-{version}-{build}{suffix}", package(index, files or {}, suffix)
        self.files[f"/{channel}/linux-64/{file}"] = content
        digests = {kind: hashlib.new(kind, content).hexdigest() for kind in ("md5", "sha256")}
        key = "packages.conda" if suffix == ".conda" else "packages"
        records = self.records.setdefault(channel, {"packages": {}, "packages.conda": {}})
        records[key][file] = index | digests | {"size": len(content)}
        for subdir, listed in (("linux-64", records), ("noarch", {"packages": {}})):
            repodata = json.dumps({"info": {"subdir": subdir}, **listed})
            self.files[f"/{channel}/{subdir}/repodata.json"] = repodata.encode()
        return f"https://conda.anaconda.org/{channel}/linux-64/{file}"

    def _answer(self, asked):
        body = self.files.get(re.sub(r"^/t/[^/]+", "", asked.path))
        if body is None:
            return Said(404)
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", asked.headers.get("range", "")):
            start, end = int(span[1]), min(int(span[2]), len(body) - 1)
            return Said(
                206, body[start : end + 1], {"Content-Range": f"bytes {start}-{end}/{len(body)}"}
            )
        return Said(200, body)

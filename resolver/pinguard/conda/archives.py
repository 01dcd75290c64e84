"""What a conda package holds, from its `info` folder. The rest of it is not downloaded."""

import bz2
import hashlib
import json
import re
import tarfile
from collections.abc import Sequence
from typing import IO, Any

import zstandard

from pinguard.model.conda import CondaPackage, CondaSpec
from pinguard.model.errors import LimitError, PinguardError
from pinguard.net.client import Client
from pinguard.net.errors import refusal
from pinguard.net.remote import RemoteFile
from pinguard.tar import ForwardFile, read_members
from pinguard.wheels.cache.store import Cache
from pinguard.wheels.zip.archive import Archive
from pinguard.wheels.zip.directory import InvalidArchiveError

MAX_INFO_BYTES = 64 << 20
"""How far into a package's unpacked tar file the list of its files may end."""

_FORMAT = 1
_CHUNK = 64 << 10
_KEPT = re.compile(
    r".*\.so(\.\d[\w.]*)?|bin/nvcc"
    r"|(lib/python[^/]+/)?site-packages/[^/]+\.(dist|egg)-info"
)
_MODULE = re.compile(r"(?:lib/python[^/]+/)?site-packages/(\w+)(?:[/.].*)?\.(?:py|so)")


def read_package(client: Client, cache: Cache, url: str) -> CondaPackage:
    """A channel never changes a file, so the result is kept for good."""
    key = f"conda/{_FORMAT}/{hashlib.sha256(url.encode(errors='replace')).hexdigest()}"
    if stored := cache.get(key):
        name, version, *lists = json.loads(stored)
        return CondaPackage(name, version, *map(tuple, lists))
    try:
        package = _download(client, url)
    except (InvalidArchiveError, LimitError) as error:
        raise PinguardError(f"{url} is not a sound conda package: {error.message}") from error
    cache.put(key, json.dumps(package).encode())
    return package


def _download(client: Client, url: str) -> CondaPackage:
    if url.endswith(".conda"):
        archive = Archive(RemoteFile(client, url))
        info = next((name for name in archive.names if name.startswith("info-")), None)
        if info is None:
            raise InvalidArchiveError("it has no `info` part")
        return read_info(zstandard.ZstdDecompressor().stream_reader(archive.read(info)))
    # conda-build puts `info` first, so the download can stop early.
    with client.stream(url, login=True) as stream:
        if not stream.ok:
            raise refusal(url, stream)
        compressed: Any = ForwardFile(stream.chunks)
        return read_info(bz2.BZ2File(compressed))


def read_info(unpacked: IO[bytes]) -> CondaPackage:
    try:
        return _first_listing(unpacked)
    except (tarfile.TarError, zstandard.ZstdError, OSError, EOFError) as error:
        raise InvalidArchiveError(str(error)) from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InvalidArchiveError("it has no valid index.json and list of files") from error


def _first_listing(unpacked: IO[bytes]) -> CondaPackage:
    index, paths = None, None
    for tar, member in read_members(ForwardFile(iter(lambda: unpacked.read(_CHUNK), b""))):
        if member.offset_data + member.size > MAX_INFO_BYTES:
            raise LimitError(f"it lists no files in its first {MAX_INFO_BYTES >> 20} MB")
        name = member.name.removeprefix("./")
        file = tar.extractfile(member) if member.isfile() and name.startswith("info/") else None
        if file and name == "info/index.json":
            index = json.load(file)
        elif file and name == "info/paths.json":
            paths = [each["_path"] for each in json.load(file)["paths"]]
        elif file and name == "info/files":
            paths = file.read().decode(errors="replace").splitlines()
        if index and paths is not None:
            return _package(index, paths)
    raise LookupError


def _package(index: Any, paths: Sequence[str]) -> CondaPackage:
    folders = (re.sub(r"(?<=-info)/(METADATA|PKG-INFO)$", "", path) for path in paths)
    return CondaPackage(
        index["name"].lower(),
        str(index["version"]),
        tuple(CondaSpec(each).name for each in index.get("depends") or ()),
        tuple(sorted(filter(_KEPT.fullmatch, folders))),
        tuple(sorted({found[1] for found in map(_MODULE.fullmatch, paths) if found})),
    )

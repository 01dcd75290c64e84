"""Layers, ld.so.cache and snapshots."""

import gzip
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import zstandard

import pinguard
from pinguard.model.errors import PinguardError
from pinguard.targets.exact.ld_cache import InvalidCacheError, parse_ld_cache
from pinguard.targets.oci.stream import inflated
from pinguard.targets.snapshot.layers import read_changes
from pinguard.targets.tree.memory import MemoryTree
from tests.kit import fatbins, roots
from tests.kit.harnesses.harness import Harness, with_tar_checksums
from tests.kit.harnesses.wheels import library
from tests.kit.images import FOLDER, HardLink, tar_of
from tests.kit.native import shared_object
from tests.kit.roots import LIB, Symlink

_CACHED = [("libz.so.1", f"{LIB}/libz.so.1"), ("libz.so.1", "/v3/libz.so.1", 0x303, 1 << 62)]


def _ld_cache(data):
    with suppress(InvalidCacheError):
        parse_ld_cache(data, "x86_64")


def _ld_cache_seeds():
    forms = ((False, True), (True, True), (True, False))
    return [roots.ld_cache(_CACHED, old=old, new=new) for old, new in forms]


def _layers(data):
    with suppress(PinguardError):
        changes = list(read_changes(inflated([with_tar_checksums(data)])))
        assert not any(".." in path.split("/") for path, _ in changes)
        tree = MemoryTree()
        for _ in range(2):  # The second time, its removals and links meet files.
            tree.remove(changes)
            tree.add(changes)


def _layers_seeds():
    links = {
        "usr/lib": FOLDER,
        "lib": Symlink("usr/lib"),
        "lib/liba.so.1": library(),
        "usr/lib/liba.so": HardLink("usr/lib/liba.so.1"),
        "usr/é": Symlink("../.."),
    }
    texts = {"etc/.wh..wh..opq": "", "etc/.wh.a": "", "etc/os-release": "ID=debian"}
    texts |= roots.installed("a", "1") | {"etc/ld.so.cache": roots.ld_cache(_CACHED)}
    tars = [tar_of(files).rstrip(b"\0") + bytes(1536) for files in (links, texts)]
    return [*tars, gzip.compress(tars[1]), zstandard.compress(tars[1])]


def _snapshot(data):
    """All the way to a verdict, since a value of the wrong kind may only show there."""
    with tempfile.TemporaryDirectory() as folder, suppress(PinguardError):
        path = Path(folder, "image.json")
        path.write_bytes(data)
        pinguard.check([], pinguard.Options(snapshot=path, offline=True, gpus=["sm_90"]))


def _snapshot_seeds():
    files = roots.base() | roots.installed("a", "1", {"a/a.so": library()}, requires=["b"])
    files |= {
        "/etc/ld.so.cache": roots.ld_cache(_CACHED),
        "/etc/ld.so.conf": "include /etc/ld.so.conf.d/*.conf\n/opt/lib\n",
        f"{LIB}/libb.so": shared_object("libb.so", defines=("g@B_1",)),
        f"{LIB}/libb-0123abcd.so.2": fatbins.library(fatbins.container("sm_80")),
        "/opt/lib/libc.so": Symlink(f"{LIB}/libb.so"),
        "/usr/local/cuda/version.json": '{"cuda": {"version": "12.9.0"}}',
    }
    with tempfile.TemporaryDirectory() as folder:
        return [pinguard.snapshot(roots.write_root(Path(folder, "root"), files)).content]


HARNESSES = {
    "ld-cache": Harness(_ld_cache, _ld_cache_seeds, "targets/exact/ld_cache.py"),
    "layers": Harness(
        _layers,
        _layers_seeds,
        "targets/snapshot/layers.py tar.py targets/oci/stream.py",
    ),
    "snapshot": Harness(
        _snapshot,
        _snapshot_seeds,
        "targets/snapshot/file.py targets/snapshot/stored.py model/codec.py",
        json,
    ),
}

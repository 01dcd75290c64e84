"""Turn image layers into facts, and stack those into a tree. Nothing is unpacked."""

import json
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from pinguard.elf.excerpt import read_excerpt
from pinguard.elf.layout import IDENT_SIZE, MAGIC
from pinguard.elf.source import MemoryBytes
from pinguard.model.elf import UnreadableFileError
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.progress import Progress
from pinguard.model.text import one_line
from pinguard.tar import ForwardFile, read_members
from pinguard.targets.oci.documents import Layer, LayerCache, OciImage
from pinguard.targets.oci.stream import CHUNK, DamagedError, ahead, inflated, verified
from pinguard.targets.snapshot.stored import (
    NAME_ONLY,
    StoredFile,
    change_from_data,
    change_to_data,
    has_stored_facts,
    store,
    stored_facts,
)
from pinguard.targets.snapshot.texts import is_wanted_text
from pinguard.targets.tree.base import MAX_SMALL_FILE, TOO_LARGE, Directory, SymbolicLink
from pinguard.targets.tree.byte_file import ByteFile
from pinguard.targets.tree.memory import Change, HardLink, MemoryTree, Whiteout

FORMAT = 1
"""Of a layer's cached facts. Raise it when `texts.py` or its table keeps other content."""

_FIRST_KEYS = {"elf", "release", "gpu", "symbols"}
_WHITEOUT = ".wh."
_OPAQUE_WHITEOUT = ".wh..wh..opq"


def stack_layers(image: OciImage, cache: LayerCache, progress: Progress) -> MemoryTree:
    facts = {layer.digest: cache.get(_key(layer)) for layer in image.layers}
    # A compressed archive can only be read forwards.
    new = sorted({la.digest: la for la in image.layers if facts[la.digest] is None}.values())
    meter = _LayerProgress(progress, sum(layer.size for layer in new))
    for number, layer in enumerate(new, 1):
        meter.activity = f"Reading layer {number} of {len(new)}"
        facts[layer.digest] = packed = _read_layer(image, layer, meter)
        cache.put(_key(layer), packed)
    tree = MemoryTree()
    for layer in image.layers:
        packed = facts[layer.digest] or b""
        tree.remove(_unpack(packed, files=False))
        tree.add(_unpack(packed, files=True))
    return tree


def _key(layer: Layer) -> str:
    # With the facts that release 0.1.0 stored, this is the key that it used.
    changed = sorted(stored_facts().keys() ^ _FIRST_KEYS)
    return "/".join((f"layer/{layer.digest}/{FORMAT}/0.1.0", *changed))


class _LayerProgress:
    def __init__(self, progress: Progress, total: int) -> None:
        self._progress, self._total, self._done = progress, total, 0
        self.activity = ""

    def counted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._done += len(chunk)
            self._progress(self.activity, self._done, self._total)
            yield chunk


def _read_layer(image: OciImage, layer: Layer, meter: _LayerProgress) -> bytes:
    stored = meter.counted(image.chunks(layer))
    if layer.digest_of_tar:
        content = verified(inflated(stored), layer.digest)
    else:
        content = inflated(ahead(verified(stored, layer.digest, layer.size)))
    name = f"layer {layer.digest} of {one_line(image.name)}"
    try:
        with closing(ahead(content)) as chunks:
            return _pack(read_changes(chunks))
    except DamagedError as error:
        hint = "try again; if it stays so, the image must be pushed or saved anew"
        raise PinguardError(f"{name} {error.message}", hint=hint) from error
    except UnreachableError as error:
        message = f"{name} did not arrive whole: {error.message}"
        raise UnreachableError(message, hint=error.hint) from error


def read_changes(chunks: Iterable[bytes]) -> Iterator[tuple[str, Change]]:
    source = ForwardFile(chunks)
    try:
        for tar, member in read_members(source):
            path = _absolute(member.name)
            if "/__pycache__/" not in path and (change := _change(tar, member, path)):
                yield change
    except (tarfile.TarError, ValueError) as error:
        source.drain()  # A wrong digest is the better explanation.
        raise DamagedError(f"is not a whole tar archive: {error}") from error
    source.drain()


def _absolute(name: str) -> str:
    return posixpath.normpath("/" + name.lstrip("/"))


def _change(tar: tarfile.TarFile, member: tarfile.TarInfo, path: str) -> tuple[str, Change] | None:
    folder, name = posixpath.split(path)
    if name == _OPAQUE_WHITEOUT:
        return folder, Whiteout(inside=True)
    if name.startswith(_WHITEOUT):
        return posixpath.join(folder, name.removeprefix(_WHITEOUT)), Whiteout(inside=False)
    if member.isdir():
        return path, Directory()
    if member.issym():
        return path, SymbolicLink(member.linkname)
    if member.islnk():
        return path, HardLink(_absolute(member.linkname))
    if not member.isreg():
        return path, Whiteout(inside=False)  # A device or a pipe only hides what was there.
    stream: Any = tar.extractfile(member) if member.issparse() else tar.fileobj
    return path, _read_file(path, stream.read, member.size)


def _read_file(path: str, read: Callable[[int], bytes], size: int) -> StoredFile:
    start = read(min(size, IDENT_SIZE))
    if start.startswith(MAGIC):
        source = read_excerpt(read, size, start)
    elif not (is_wanted_text(path) or has_stored_facts(path)):
        return NAME_ONLY
    elif size > MAX_SMALL_FILE:
        source = _TooLarge(size, start)
    else:
        source = MemoryBytes(start + read(size - len(start)))
    return store(path, ByteFile(posixpath.basename(path), lambda: source))


class _TooLarge(NamedTuple):
    """A file that is not ELF, as its `start` shows, and whose other bytes were skipped."""

    size: int
    start: bytes

    def read(self, offset: int, length: int) -> bytes:
        if offset + length > len(self.start):
            raise UnreadableFileError(TOO_LARGE)
        return self.start[offset : offset + length]


def _pack(changes: Iterable[tuple[str, Change]]) -> bytes:
    """One line of JSON for each, so that a layer of a million files is never whole in memory."""
    deflater, packed = zlib.compressobj(1), bytearray()
    for path, change in changes:
        packed += deflater.compress(f"{json.dumps([path, change_to_data(change)])}\n".encode())
    return bytes(packed + deflater.flush())


def _unpack(packed: bytes, *, files: bool) -> Iterator[tuple[str, Change]]:
    inflater, rest = zlib.decompressobj(), b""
    for start in range(0, len(packed), CHUNK // 8):
        *lines, rest = (rest + inflater.decompress(packed[start : start + CHUNK // 8])).split(b"\n")
        for path, data in map(json.loads, lines):
            if files or not isinstance(data, dict) or "removed" in data:
                yield path, change_from_data(data)

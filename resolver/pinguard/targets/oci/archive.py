"""An image in a file of `docker save`, an OCI archive, or an OCI layout folder."""

import hashlib
import os
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.tar import BoundedTar
from pinguard.targets.oci.documents import (
    MAX_DOCUMENT,
    Layer,
    OciImage,
    checked_digest,
    choose_manifest,
    parse_config,
    parse_document,
)
from pinguard.targets.oci.stream import CHUNK
from pinguard.targets.reference import DIGEST
from pinguard.targets.tree.base import MAX_LINKS

MAX_LISTING = 16 << 20
"""The headers of 30,000 members. An image has a few for each layer."""

_UNPACK_AN_EXPORT = "unpack the output of `docker export`, and give the folder"
_NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
_READ_ERRORS: tuple[type[Exception], ...] = (OSError, EOFError, tarfile.TarError, zlib.error)
with suppress(ImportError):  # Some Pythons are built without it.
    from lzma import LZMAError

    _READ_ERRORS += (LZMAError,)


class _StoredFile(NamedTuple):
    position: int
    size: int
    open: Callable[[], Any]


def _list_members(tar: BoundedTar) -> dict[str, tarfile.TarInfo]:
    members = {}
    for member in iter(tar.next, None):
        if tar.header_bytes > MAX_LISTING:
            message = f"the archive has over {MAX_LISTING >> 20} MB of tar headers"
            raise LimitError(message, hint=_UNPACK_AN_EXPORT)
        members[posixpath.normpath(member.name)] = member
    return members


def _in_tar(tar: BoundedTar, members: dict[str, tarfile.TarInfo], name: str) -> _StoredFile | None:
    # Docker stores a repeated layer as a link.
    for _ in range(MAX_LINKS):
        member = members.get(posixpath.normpath(name))
        if member and member.isreg():
            return _StoredFile(member.offset, member.size, partial(tar.extractfile, member))
        if member is None or not (member.issym() or member.islnk()):
            break
        name = posixpath.join(posixpath.dirname(name) * member.issym(), member.linkname)
    return None


def _in_folder(folder: Path, name: str) -> _StoredFile | None:
    path = Path(os.path.realpath(folder / name))
    inside = path.is_relative_to(folder) and path.is_file()
    return _StoredFile(0, path.stat().st_size, partial(path.open, "rb")) if inside else None


def is_layout(path: Path) -> bool:
    return os.path.isfile(path / "oci-layout")


@contextmanager
def open_archive(path: Path, arch: str | None) -> Iterator[OciImage]:
    with ExitStack() as stack:
        try:
            if path.is_dir():
                lookup = partial(_in_folder, path.resolve())
            else:
                tar = stack.enter_context(_open_tar(path))
                lookup = partial(_in_tar, tar, _list_members(tar))
        except _READ_ERRORS as error:
            raise _unreadable(path, error) from error
        yield _ImageArchive(path, lookup).image(arch)


def _open_tar(path: Path) -> BoundedTar:
    if not path.is_file():
        raise PinguardError(
            f"{path} is not a regular file, and an archive is not read in order",
            hint="save it first: docker save IMAGE -o image.tar",
        )
    try:
        return BoundedTar.open(path)
    except tarfile.ReadError:
        raise PinguardError(
            f"{path} is not a tar archive (plain, gzip, bzip2 or xz)",
            hint="make one with: docker save IMAGE -o image.tar",
        ) from None


def _unreadable(path: Path, error: Exception) -> PinguardError:
    if isinstance(error, OSError) and error.strerror:
        return PinguardError(f"cannot read {path}: {error.strerror}")
    return PinguardError(f"{path} is cut short or damaged: {error}", hint="save the image anew")


class _ImageArchive:
    def __init__(self, path: Path, lookup: Callable[[str], _StoredFile | None]) -> None:
        self._path, self._lookup = path, lookup

    def image(self, arch: str | None) -> OciImage:
        if self._lookup("index.json"):
            return self._oci_image(self._document("index.json"), arch)
        if self._lookup("manifest.json"):
            return self._docker_image(self._document("manifest.json"), arch)
        raise PinguardError(
            f"{self._path} is not an image: it has neither index.json nor manifest.json",
            hint=_UNPACK_AN_EXPORT,
        )

    def _oci_image(self, index: Any, arch: str | None) -> OciImage:
        where = str(self._path)
        entries = index.get("manifests") if isinstance(index, dict) else None
        entries = [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []
        digests = {checked_digest(entry.get("digest"), where) for entry in entries}
        names = sorted({name for entry in entries if (name := _annotated_name(entry))})
        if len(digests) > 1 and len(names) > 1:
            raise self._several(names)
        manifest = choose_manifest(index, lambda digest: self._small(_blob(digest)), where, arch)
        config = parse_config(self._document(_blob(manifest.config), manifest.config), where, arch)
        layers = [
            la._replace(position=self._find(_blob(la.digest)).position) for la in manifest.layers
        ]
        # A bare tag, such as `latest`, does not say which image it is.
        name = next((name for name in names if "/" in name or ":" in name), self._path.name)
        digest = min(digests) if len(digests) == 1 else manifest.config
        return OciImage(name, digest, config, layers, lambda la: self._chunks(_blob(la.digest)))

    def _docker_image(self, manifest: Any, arch: str | None) -> OciImage:
        where = str(self._path)
        match manifest:
            case [{"Config": str(member), "Layers": list(members)} as entry]:
                content = self._small(member)
            case [_, _, *_]:
                raise self._several([_repo_tag(entry) or "one without a tag" for entry in manifest])
            case _:
                raise PinguardError(f"manifest.json in {where} lists no image")
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        document = parse_document(content, f"the configuration in {where}", _named_digest(member))
        config = parse_config(document, where, arch)
        match document:
            case {"rootfs": {"diff_ids": list(ids)}} if len(ids) == len(members):
                paths = {
                    checked_digest(i, where): str(m) for i, m in zip(ids, members, strict=True)
                }
            case _:
                raise PinguardError(f"the configuration in {where} does not list its layers")
        files = {digest: self._find(path) for digest, path in paths.items()}
        layers = [Layer(files[i].position, i, files[i].size, digest_of_tar=True) for i in ids]
        name = _repo_tag(entry) or self._path.name
        return OciImage(name, digest, config, layers, lambda la: self._chunks(paths[la.digest]))

    def _several(self, names: list[str]) -> PinguardError:
        return PinguardError(
            f"{self._path} holds several images: {one_line(', '.join(names))}",
            hint="save only one: docker save IMAGE -o image.tar",
        )

    def _find(self, name: str) -> _StoredFile:
        if found := self._lookup(name):
            return found
        raise PinguardError(
            f"{self._path} lacks {one_line(name)}: it is cut short, or holds another platform",
            hint="save the image anew, or name its platform with --arch",
        )

    def _chunks(self, name: str) -> Iterator[bytes]:
        try:
            with self._find(name).open() as stream:
                yield from iter(lambda: stream.read(CHUNK), b"")
        except _READ_ERRORS as error:
            raise _unreadable(self._path, error) from error

    def _small(self, name: str) -> bytes:
        if self._find(name).size > MAX_DOCUMENT:
            raise PinguardError(f"{one_line(name)} in {self._path} is too large for a manifest")
        return b"".join(self._chunks(name))

    def _document(self, name: str, digest: str | None = None) -> Any:
        return parse_document(self._small(name), f"{name} in {self._path}", digest)


def _blob(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"


def _named_digest(member: str) -> str | None:
    digest = "sha256:" + posixpath.basename(member).removeprefix("sha256:").removesuffix(".json")
    return digest if DIGEST.fullmatch(digest) else None


def _annotated_name(entry: dict[str, Any]) -> str | None:
    notes = entry.get("annotations")
    names = [notes.get(key) for key in _NAME_ANNOTATIONS] if isinstance(notes, dict) else []
    return next((name for name in names if isinstance(name, str)), None)


def _repo_tag(entry: Any) -> str | None:
    match entry:
        case {"RepoTags": [str(tag), *_]}:
            return tag
    return None

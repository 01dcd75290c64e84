"""Read an artifact itself. A warm run never imports this."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from packaging.utils import canonicalize_name

from pinguard.elf.layout import load_parsers
from pinguard.facts.metadata import RawMetadata, read_fields
from pinguard.facts.table import Fact
from pinguard.model.artifact import Artifact
from pinguard.model.elf import Elf, Unread
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.net.client import Client
from pinguard.net.errors import ChangedError
from pinguard.net.remote import RemoteFile
from pinguard.net.urls import is_remote
from pinguard.wheels.contents import WheelFiles, read_libraries
from pinguard.wheels.deflate.inflate import BrokenMemberError
from pinguard.wheels.files import OPEN_AT_ONCE, ArtifactFiles
from pinguard.wheels.metadata import MAX_METADATA, contradiction, describes
from pinguard.wheels.once import Once
from pinguard.wheels.ranges import RangeFile
from pinguard.wheels.zip.archive import Archive
from pinguard.wheels.zip.directory import InvalidArchiveError

MEMBERS_AT_ONCE = 32

T = TypeVar("T")


class WheelReader:
    def __init__(self, client: Client, files: ArtifactFiles) -> None:
        self._client = client
        self._files = files
        self._archives: Once[Artifact, tuple[RangeFile, Archive]] = Once(keep=OPEN_AT_ONCE)
        self._members = ThreadPoolExecutor(MEMBERS_AT_ONCE, "pinguard-member")
        self._members.submit(load_parsers)

    def close(self) -> None:
        self._members.shutdown(wait=False, cancel_futures=True)
        self._archives.clear()

    def metadata(self, artifact: Artifact) -> RawMetadata:
        with self._reading(artifact):
            if not artifact.is_wheel:
                from pinguard.wheels.sdist import read_sdist  # Few runs need tarfile.

                check_hash = partial(self._files.check_hash, artifact)
                return read_sdist(self._files.open(artifact), artifact, check_hash)
            return self._served(artifact) or self._read(
                artifact, lambda archive: _metadata_inside(archive, artifact)
            )

    def libraries(self, artifact: Artifact) -> dict[str, Elf | Unread]:
        def read(archive: Archive) -> dict[str, Elf | Unread]:
            # The metadata may have come from the index's own copy, which says nothing of the file.
            if wrong := _contradiction(archive, artifact):
                raise ChangedError(artifact.url, wrong)
            return read_libraries(archive, self._members)

        with self._reading(artifact):
            return self._read(artifact, read)

    def fact(self, artifact: Artifact, path: str, fact: Fact[T]) -> T | Unread:
        with self._reading(artifact):
            return self._read(artifact, lambda archive: fact.read(WheelFiles(archive), path))

    def holds(self, artifact: Artifact, path: str) -> bool:
        return any(archive.holds(path) for _, archive in self._archives.known([artifact]).values())

    def _read(self, artifact: Artifact, reader: Callable[[Archive], T]) -> T:
        def open_archive() -> tuple[RangeFile, Archive]:
            file = self._files.open(artifact)
            archive = Archive(file)
            if _contradiction(archive, artifact):
                self._files.check_hash(artifact)
            return file, archive

        file, archive = self._archives.get(artifact, open_archive)
        result = reader(archive)
        if isinstance(file, RemoteFile):
            if archive.ranges.is_whole:
                file.verify(archive.ranges.read)
            # Where a server sends no validator, a member that seems broken is the only sign
            # that the file changed.
            may_have_changed = file.digest is None and _has_unread(result)
            if may_have_changed and reader(Archive(self._files.reopen(artifact))) != result:
                raise ChangedError(artifact.url)
        return result

    @contextmanager
    def _reading(self, artifact: Artifact) -> Iterator[None]:
        name = one_line(artifact.filename)
        try:
            yield
        except ChangedError:
            self._files.invalidate(artifact)
            raise
        except (InvalidArchiveError, BrokenMemberError) as error:
            self._files.invalidate(artifact)
            raise type(error)(f"{name}: {error.message}", hint=error.hint) from error
        except LimitError as error:
            raise LimitError(f"{name}: {error.message}", hint=error.hint) from error
        except OSError as error:
            raise PinguardError(f"cannot read {name}: {error.strerror or error}") from error

    def _served(self, artifact: Artifact) -> RawMetadata | None:
        """The index's copy of METADATA. None if it is missing or may be wrong."""
        if not (artifact.serves_metadata and is_remote(artifact.url)):
            return None
        path, mark, query = artifact.url.partition("?")
        try:
            url = f"{path}.metadata{mark}{query}"
            reply = self._client.request("GET", url, login=True, limit=MAX_METADATA)
        except PinguardError:
            return None
        if artifact.metadata_sha256:
            sound = artifact.metadata_sha256 == hashlib.sha256(reply.body).hexdigest()
        else:
            sound = reply.status == 200 and reply.is_framed
        declared = RawMetadata.of(read_fields(reply.body)) if sound else None
        return declared if declared and describes(declared, artifact) else None


def _contradiction(archive: Archive, artifact: Artifact) -> str | None:
    """A `.dist-info` folder with the expected name saves the request for METADATA."""
    folders = (path.split("/")[0] for path in archive.names if path.endswith(".dist-info/METADATA"))
    named = (folder.removesuffix(".dist-info").rpartition("-")[::2] for folder in folders)
    if any(describes(RawMetadata(name, version), artifact) for name, version in named):
        return None
    return contradiction(_metadata_inside(archive, artifact), artifact)


def _metadata_inside(archive: Archive, artifact: Artifact) -> RawMetadata:
    paths = [
        path
        for path in archive.names
        if path.endswith(".dist-info/METADATA") and path.count("/") == 1
    ]
    own = [path for path in paths if canonicalize_name(path.partition("-")[0]) == artifact.name]
    if not paths:
        return RawMetadata()
    return RawMetadata.of(read_fields(archive.read((own or paths)[0], limit=MAX_METADATA)))


def _has_unread(result: object) -> bool:
    facts = result.values() if isinstance(result, dict) else [result]
    return any(isinstance(each, Unread) for each in facts)

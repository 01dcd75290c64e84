"""What an sdist says about its dependencies, without building it."""

import io
import re
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from typing import IO, Any, cast

from packaging.utils import canonicalize_name

from pinguard.data import tomllib
from pinguard.model.artifact import Artifact
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import one_line
from pinguard.wheels.archive import Archive, InvalidArchiveError
from pinguard.wheels.metadata import MAX_METADATA, Declared, declared_in, read_headers
from pinguard.wheels.ranges import RangeFile

MAX_UNPACKED = 8 << 30
MAX_MEMBERS = 500_000
WORTH_A_BETTER_GUESS = 16 << 20
"""How much more is fetched in search of requires.txt, once PKG-INFO has been read."""
READ_WHOLE = 1 << 20
"""An sdist up to this size comes in one request, and has its hash checked."""

_FIRST_RANGE = 64 * 1024
_LONGEST_RANGE = 16 << 20
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_WANTED = re.compile(
    r"(?:\./)?[^/]+/(?:(?P<top>PKG-INFO|pyproject\.toml)"
    r"|(?:[^/]+/){0,2}(?P<egg>[^/]+)\.egg-info/requires\.txt)"
)


def read_sdist(file: RangeFile, artifact: Artifact) -> Declared:
    if artifact.filename.lower().endswith(".zip"):
        archive = Archive(file)
        roles = {_role(name, artifact): name for name in archive.names}
        found = {
            role: archive.read(name, limit=MAX_METADATA) for role, name in roles.items() if role
        }
    else:
        try:
            found = _search_tar(_Forward(file), artifact)
        except (tarfile.TarError, ValueError, RecursionError) as error:
            raise InvalidArchiveError(
                f"it is not a sound tar file: {one_line(str(error))}"
            ) from error
    # An sdist's own idea of its name is only settled by a build.
    return replace(_conclude(found), name=artifact.name, version=str(artifact.version))


def _role(path: str, artifact: Artifact) -> str | None:
    match = _WANTED.fullmatch(path)
    if match and match["egg"]:
        return "requires.txt" if canonicalize_name(match["egg"]) == artifact.name else None
    return match["top"] if match else None


def _search_tar(source: "_Forward", artifact: Artifact) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    give_up_at = None
    unpacked = cast(IO[bytes], _Bounded(_decompressed(source)))
    with tarfile.open(fileobj=unpacked, mode="r:") as tar:
        for count, member in enumerate(iter(tar.next, None)):
            tar.members.clear()  # type: ignore[attr-defined]
            if count > MAX_MEMBERS:
                raise LimitError(f"it has over {MAX_MEMBERS:,} members")
            role = _role(member.name, artifact)
            if role and member.isreg() and (content := tar.extractfile(member)):
                found.setdefault(role, content.read(min(member.size, MAX_METADATA)))
                so_far = _conclude(found)
                if not so_far.guessed or (so_far.requires and source.is_partial):
                    break
                if role == "PKG-INFO":
                    give_up_at = source.fetched + WORTH_A_BETTER_GUESS
            if give_up_at is not None and source.fetched > give_up_at:
                break
    return found


def _conclude(found: Mapping[str, bytes]) -> Declared:
    fields = read_headers(found.get("PKG-INFO", b""))
    declared = declared_in(fields)
    if _promises(fields):
        return declared
    if project := _static_project(found.get("pyproject.toml", b"")):
        return project
    if not declared.requires and "requires.txt" in found:
        requires, extras = _egg_requirements(found["requires.txt"].decode(errors="replace"))
        declared = replace(declared, requires=requires, extras=[*declared.extras, *extras])
    return replace(declared, guessed=True)


def _promises(fields: Mapping[str, list[str]]) -> bool:
    """From metadata 2.2 on, a field that is not marked dynamic holds for every build (PEP 643)."""
    version = re.fullmatch(r"([0-9]{1,3})\.([0-9]{1,3})", fields.get("metadata-version", [""])[0])
    dynamic = {name.lower() for name in fields.get("dynamic", ())}
    modern = version is not None and (int(version[1]), int(version[2])) >= (2, 2)
    return modern and "requires-dist" not in dynamic


def _static_project(data: bytes) -> Declared | None:
    try:
        document = tomllib.loads(data.decode())
        project = document["project"]
        if {"dependencies", "optional-dependencies"} & set(project.get("dynamic", ())):
            return None
        # Some back ends take dependencies from elsewhere when the table does not list them.
        requires = _texts(project["dependencies"])
        extras = project.get("optional-dependencies", {})
        for extra, texts in extras.items():
            requires += [_conditional(text, f'extra == "{extra}"') for text in _texts(texts)]
        python = project.get("requires-python")
        return Declared(None, None, requires, list(extras), python and str(python))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _texts(value: Any) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise TypeError
    return list(value)


def _egg_requirements(text: str) -> tuple[list[str], list[str]]:
    """setuptools' form: a requirement a line, under headings such as `[extra:marker]`."""
    requires, extras = [], []
    extra = marker = ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("[") and line.endswith("]"):
            extra, _, marker = line[1:-1].partition(":")
            extras.append(extra)
        elif line and not line.startswith("#"):
            line = _conditional(line, f"({marker})") if marker else line
            requires.append(_conditional(line, f'extra == "{extra}"') if extra else line)
    return requires, extras


def _conditional(requirement: str, condition: str) -> str:
    # After a URL, only a semicolon with a space before it starts the marker.
    separator = " ;" if "://" in requirement else ";"
    head, _, marker = requirement.partition(separator)
    return f"{head} ; ({marker}) and {condition}" if marker else f"{head} ; {condition}"


class _Forward(io.RawIOBase):
    """A file from its start, in ranges that grow, so that stopping early wastes little."""

    def __init__(self, file: RangeFile) -> None:
        self._file = file
        self.is_partial = file.size > READ_WHOLE
        self.fetched = 0
        self._chunks = self._ranges()
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._held = self._held or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._held))
        buffer[:count], self._held = self._held[:count], self._held[count:]
        return count

    def _ranges(self) -> Iterator[bytes]:
        length = _FIRST_RANGE if self.is_partial else READ_WHOLE
        while chunk := self._file.read(self.fetched, length):
            self.fetched += len(chunk)
            length = min(length * 4, _LONGEST_RANGE)
            yield chunk


def _decompressed(source: _Forward) -> io.BufferedIOBase:
    stream = io.BufferedReader(source)
    magic = stream.peek(6)
    module = next((name for start, name in _COMPRESSIONS.items() if magic.startswith(start)), None)
    try:
        return import_module(module).open(stream) if module else stream
    except ImportError as error:
        raise PinguardError(
            f"this Python was built without {module}, which an sdist needs"
        ) from error


class _Bounded:
    """What tarfile needs of a file. It believes any size in a header, so the limits are here."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._position = 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_METADATA:
            raise LimitError(f"it has a header of over {MAX_METADATA >> 20} MB")
        try:
            data = self._stream.read(size)
        except PinguardError:
            raise
        except Exception as error:  # Each decompressor has errors of its own.
            raise tarfile.ReadError(str(error)) from error
        self._position += len(data)
        return data

    def seek(self, position: int) -> int:
        if position > MAX_UNPACKED:
            raise LimitError(f"it unpacks to over {MAX_UNPACKED >> 30} GB")
        if position < self._position:
            raise tarfile.ReadError("a header points backwards")
        while self._position < position and self.read(min(position - self._position, 1 << 20)):
            pass
        return self._position

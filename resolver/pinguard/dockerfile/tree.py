"""The files of an image, as far as its Dockerfile shows them."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pinguard.dockerfile.context import Context
from pinguard.dockerfile.paths import absolute, has_wildcard, is_within, rebased
from pinguard.dockerfile.text import Text, is_known
from pinguard.model.errors import LimitError, PinguardError
from pinguard.project.reading import Reading
from pinguard.project.text import read_text, shown

MAX_FILES = 2000
MAX_LINKS = 20
MAX_READ_SIZE = 1 << 20
WHEELS = "*.whl"
"""The one name under which a folder holds all the wheels that the build has made in it."""


@dataclass(frozen=True)
class Hosted:
    """A file of the repository, or several of its folders laid over each other, topmost first."""

    paths: tuple[Path, ...]


@dataclass(frozen=True)
class Written:
    text: Text


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Downloaded:
    url: str


@dataclass(frozen=True)
class Exported:
    """What `pip wheel` or `uv export` made: installing it installs what it was made from."""

    readings: tuple[Reading, ...]


@dataclass(frozen=True)
class Opaque:
    """A file that exists, with unknown contents."""

    origin: str = ""


@dataclass(frozen=True)
class MadeFolder:
    """Made by `mkdir` or WORKDIR. The base image may have files in it."""


@dataclass(frozen=True)
class Removed:
    """A whiteout: it hides what the entries above it would put there."""


StageFile = Hosted | Written | Symlink | Downloaded | Exported | Opaque | MadeFolder | Removed


def _upwards(path: str) -> Iterator[tuple[str, list[str]]]:
    parts = re.findall("[^/]+", path)
    for length in range(len(parts), -1, -1):
        yield "/" + "/".join(parts[:length]), parts[length:]


@dataclass
class StageTree:
    context: Context
    files: dict[str, StageFile] = field(default_factory=dict)
    """By absolute path. A path without an entry falls under the nearest entry above it."""
    unpacked: dict[str, str] = field(default_factory=dict)
    """Folders that hold more than `files` says, and where that came from."""

    def link_chain(self, path: str) -> list[str]:
        """`path`, and each path to which links lead from it."""
        paths = [path]
        for _ in range(MAX_LINKS):
            for above, rest in _upwards(paths[-1]):
                if isinstance(link := self.files.get(above), Symlink):
                    paths.append(absolute(link.target, "/".join(rest)))
                    break
            else:
                break
        return paths

    def get(self, path: str) -> StageFile | None:
        """None if unknown: the base image or an unchecked step may have made it."""
        hosted: list[Path] = []
        for above, rest in _upwards(self.link_chain(path)[-1]):
            file = self.files.get(above)
            if isinstance(file, Hosted):
                paths = (folder.joinpath(*rest) for folder in file.paths)
                hosted += [path for path in paths if self.context.has(path)]
            elif isinstance(file, MadeFolder):
                continue
            elif file is not None:
                if hosted or (rest and isinstance(file, Written | Downloaded | Exported | Removed)):
                    break
                return file
        return Hosted(tuple(hosted)) if hosted else self._folder(path)

    def _folder(self, path: str) -> MadeFolder | None:
        start = f"{path.rstrip('/')}/"
        made = self.files.get(path) == MadeFolder() or any(p.startswith(start) for p in self.files)
        return MadeFolder() if made else None

    def host_path(self, path: str) -> Path | None:
        file = self.get(path) if is_known(path) else None
        return file.paths[0] if isinstance(file, Hosted) else None

    def _intended(self, path: str) -> Path | None:
        """The path in the repository that maps to `path`, whether it exists or not."""
        for above, rest in _upwards(path):
            if isinstance(file := self.files.get(above), Hosted):
                # Only some files of a clone are fetched, so it does not show what is missing.
                return None if self.context.url_of(file.paths[0]) else file.paths[0].joinpath(*rest)
        return None

    def clone(self, path: str, url: str, ref: str | None) -> None:
        origin = f"in a clone of {url}"
        self.files.pop(path, None)
        if not (self.context.clone and is_known(url)):
            self.put(path, Opaque(origin))
            return
        try:
            folder = self.context.clone(url, ref)
        except PinguardError as error:
            self.put(path, Opaque(f"{origin}, which was not read: {error.message}"))
        else:
            self.context.cloned[folder] = url
            self.put(path, Hosted((folder,)))

    def clone_around(self, path: str) -> tuple[str, str] | None:
        """The top folder and the URL of the clone in which `path` lies."""
        for above, _ in _upwards(path):
            file = self.files.get(above)
            if isinstance(file, Hosted) and (url := self.context.url_of(file.paths[0])):
                return above, url
        return None

    def future_file(self, path: str) -> Path | None:
        """A missing file of the repository that the build would copy to `path` if it existed."""
        file = self._intended(path) if is_known(path) and not self.get(path) else None
        return file if file and not (os.path.lexists(file) or self.context.ignores(file)) else None

    def origin(self, path: str) -> str:
        file = self.get(path)
        if isinstance(file, Opaque):
            return file.origin
        if clone := self.clone_around(path):
            return f"in a clone of {clone[1]}"
        above = (self.unpacked.get(folder) for folder, _ in _upwards(path) if folder != "/")
        return "" if isinstance(file, Hosted) else next(filter(None, above), "")

    def is_folder(self, path: str) -> bool:
        file = self.get(path)
        return os.path.isdir(file.paths[0]) if isinstance(file, Hosted) else file == MadeFolder()

    def exists(self, path: str) -> bool | None:
        """None where that cannot be told."""
        file = self.get(path) if is_known(path) else Opaque()
        if isinstance(file, Opaque | Exported):
            return True if path in self.files else None
        if file is None:
            # Absence is certain only in a folder whose files all come from the repository.
            shared = posixpath.dirname(path) == "/" or re.match("/(usr|etc|opt|lib|bin)/", path)
            return False if self._intended(path) and not shared and not self.origin(path) else None
        return file != Removed()

    def read(self, path: str) -> Text | None:
        file = self.get(path)
        if isinstance(file, Written):
            return file.text
        if isinstance(file, Hosted) and _is_small_text(file.paths[0]):
            return Text.of_file(read_text(file.paths[0]), shown(file.paths[0]))
        return None

    def children(self, folder: str) -> list[str]:
        folder = self.link_chain(folder)[-1]
        below = (path for path in self.files if path != folder and is_within(path, folder))
        names = {path[len(folder) :].lstrip("/").partition("/")[0] for path in below}
        if isinstance(file := self.get(folder), Hosted):
            names.update(name for path in file.paths for name in self.context.children(path))
        return sorted(name for name in names if self.files.get(absolute(folder, name)) != Removed())

    def glob(self, pattern: str) -> list[str]:
        paths = ["/"]
        for segment in re.findall("[^/]+", pattern):
            if has_wildcard(segment):
                names = ((path, name) for path in paths for name in self.children(path))
                paths = [absolute(path, name) for path, name in names if fnmatchcase(name, segment)]
            else:
                paths = [absolute(path, segment) for path in paths]
        return [path for path in paths if self.exists(path)]

    def put(self, path: str, file: StageFile) -> None:
        if len(self.files) >= MAX_FILES:
            raise LimitError(f"the build names more than {MAX_FILES:,} files")
        old = self.files.get(path)
        if isinstance(file, MadeFolder) and old not in (None, Removed()):
            return
        if isinstance(file, Hosted) and os.path.isdir(file.paths[0]):
            for other in [other for other in self.files if is_within(other, path)]:
                twin = file.paths[0] / other[len(path) :].lstrip("/")
                if os.path.isfile(twin) and self.context.has(twin):
                    del self.files[other]
                elif isinstance(under := self.files[other], Hosted) and self.context.has(twin):
                    self.files[other] = Hosted(tuple(dict.fromkeys((twin, *under.paths))))
            if isinstance(old, Hosted):
                file = Hosted(tuple(dict.fromkeys((*file.paths, *old.paths))))
        self.files[path] = file

    def remove(self, path: str) -> None:
        self.files = {other: f for other, f in self.files.items() if not is_within(other, path)}
        self.put(path, Removed())

    def copy(self, tree: "StageTree", source: str, destination: str, origin: str) -> None:
        """Lay what `tree` has at `source` over `destination`."""
        source = tree.link_chain(source)[-1]
        below = {p: f for p, f in tree.files.items() if p != source and is_within(p, source)}
        top = tree.get(source)
        if top is not None and top != Removed():
            self.put(destination, top)
        elif not self.is_folder(destination):
            self.put(destination, Opaque(origin))
        for path, file in sorted(below.items()):
            new = rebased(path, source, destination)
            if file != Removed() or new not in self.files:
                self.put(new, file)


def _is_small_text(path: Path) -> bool:
    try:
        if not path.is_file() or path.stat().st_size > MAX_READ_SIZE:
            return False
        data = path.read_bytes()
    except OSError:
        return False
    return b"\0" not in data or data.startswith((b"\xff\xfe", b"\xfe\xff"))

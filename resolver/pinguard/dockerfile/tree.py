"""The files of an image, as far as its Dockerfile tells them."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pinguard.dockerfile.context import Context
from pinguard.dockerfile.text import Text, is_known
from pinguard.model.errors import LimitError
from pinguard.project.reading import Reading
from pinguard.project.text import read_text, shown

MAX_FILES = 2000
MAX_LINKS = 20
MAX_READ_SIZE = 1 << 20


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
class Download:
    url: str


@dataclass(frozen=True)
class Listed:
    """What `pip wheel` or `uv export` made: installing it installs what it was made from."""

    readings: tuple[Reading, ...]


@dataclass(frozen=True)
class Opaque:
    """It is there, and nothing is known of what it holds."""

    origin: str = ""


@dataclass(frozen=True)
class Folder:
    pass


@dataclass(frozen=True)
class Removed:
    pass


File = Hosted | Written | Symlink | Download | Listed | Opaque | Folder | Removed


def is_within(path: str, folder: str) -> bool:
    return folder == "/" or path == folder or path.startswith(f"{folder}/")


def rebased(path: str, old: str, new: str) -> str:
    return absolute(new, path[len(old) :].lstrip("/"))


def absolute(folder: str, name: str) -> str:
    return "/" + posixpath.normpath(posixpath.join("/", folder, name)).lstrip("/")


def has_wildcard(path: str) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", path))


def url_name(url: str) -> str:
    return posixpath.basename(re.split("[?#]", url)[0].rstrip("/")) or "index.html"


def _upwards(path: str) -> Iterator[tuple[str, list[str]]]:
    parts = re.findall("[^/]+", path)
    for length in range(len(parts), -1, -1):
        yield "/" + "/".join(parts[:length]), parts[length:]


@dataclass
class Tree:
    context: Context
    files: dict[str, File] = field(default_factory=dict)
    """By absolute path. The nearest entry above a path speaks for it."""
    unpacked: dict[str, str] = field(default_factory=dict)
    """Folders that hold more than `files` says, and where that came from."""

    def fork(self) -> "Tree":
        return Tree(self.context, dict(self.files), dict(self.unpacked))

    def trail(self, path: str) -> list[str]:
        """`path`, and each path to which links lead from it."""
        trail = [path]
        for _ in range(MAX_LINKS):
            for above, rest in _upwards(trail[-1]):
                if isinstance(link := self.files.get(above), Symlink):
                    trail.append(absolute(link.target, "/".join(rest)))
                    break
            else:
                break
        return trail

    def get(self, path: str) -> File | None:
        """None where only the base image, or a step that was not understood, could say."""
        hosted: list[Path] = []
        for above, rest in _upwards(self.trail(path)[-1]):
            file = self.files.get(above)
            if isinstance(file, Hosted):
                paths = (folder.joinpath(*rest) for folder in file.paths)
                hosted += [path for path in paths if self.context.has(path)]
            elif isinstance(file, Folder):
                continue
            elif file is not None:
                if hosted or (rest and isinstance(file, Written | Download | Listed | Removed)):
                    break
                return file
        return Hosted(tuple(hosted)) if hosted else self._folder(path)

    def _folder(self, path: str) -> Folder | None:
        start = f"{path.rstrip('/')}/"
        made = self.files.get(path) == Folder() or any(p.startswith(start) for p in self.files)
        return Folder() if made else None

    def host_path(self, path: str) -> Path | None:
        file = self.get(path) if is_known(path) else None
        return file.paths[0] if isinstance(file, Hosted) else None

    def _intended(self, path: str) -> Path | None:
        """The repository's file that would be at `path`, were it there."""
        for above, rest in _upwards(path):
            if isinstance(file := self.files.get(above), Hosted):
                return file.paths[0].joinpath(*rest)
        return None

    def awaited(self, path: str) -> Path | None:
        """A file that the repository lacks so far, and that would reach `path` once written."""
        file = self._intended(path) if is_known(path) and not self.get(path) else None
        return file if file and not (os.path.lexists(file) or self.context.ignores(file)) else None

    def origin(self, path: str) -> str:
        file = self.get(path)
        if isinstance(file, Opaque):
            return file.origin
        above = (self.unpacked.get(folder) for folder, _ in _upwards(path) if folder != "/")
        return "" if isinstance(file, Hosted) else next(filter(None, above), "")

    def is_folder(self, path: str) -> bool:
        file = self.get(path)
        return os.path.isdir(file.paths[0]) if isinstance(file, Hosted) else file == Folder()

    def exists(self, path: str) -> bool | None:
        """None where that cannot be told."""
        file = self.get(path) if is_known(path) else Opaque()
        if isinstance(file, Opaque | Listed):
            return True if path in self.files else None
        if file is None:
            # Only a folder that the repository alone has filled is known to lack a file.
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
        folder = self.trail(folder)[-1]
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

    def put(self, path: str, file: File) -> None:
        if len(self.files) >= MAX_FILES:
            raise LimitError(f"the build names more than {MAX_FILES:,} files")
        old = self.files.get(path)
        if isinstance(file, Folder) and old not in (None, Removed()):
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

    def unpack(self, folder: str, origin: str) -> None:
        """Files of unknown names join whatever is there."""
        self.unpacked[folder] = origin

    def remove(self, path: str) -> None:
        self.files = {other: f for other, f in self.files.items() if not is_within(other, path)}
        self.put(path, Removed())

    def copy(self, tree: "Tree", source: str, destination: str, origin: str) -> None:
        """Lay what `tree` has at `source` over `destination`."""
        source = tree.trail(source)[-1]
        below = [
            (p, file) for p, file in tree.files.items() if p != source and is_within(p, source)
        ]
        top = tree.get(source)
        if top is not None and top != Removed():
            self.put(destination, top)
        elif not self.is_folder(destination):
            self.put(destination, Opaque(origin))
        for path, file in sorted(below, key=lambda entry: entry[0]):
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

"""The distributions that are installed in a tree, read from their metadata folders."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, Unread
from pinguard.model.errors import PinguardError
from pinguard.model.sonames import is_shared_object
from pinguard.targets.exact.installed_metadata import is_editable, read_metadata, record_paths
from pinguard.targets.exact.installed_sources import package_files, source_files
from pinguard.targets.tree.base import Tree, join

GONE = Unread("it is listed as installed, but is not there")


@dataclass(frozen=True)
class Installed:
    distribution: Distribution
    paths: tuple[str, ...]
    """Relative to the distribution's location."""


class _Libraries(Mapping[str, Elf | Unread]):
    """Read on first use: most runs judge only a few of the installed distributions."""

    def __init__(self, tree: Tree, location: str, paths: Sequence[str]) -> None:
        self._tree, self._location, self._all = tree, location, paths

    @cached_property
    def _paths(self) -> dict[str, str]:
        libraries = filter(is_shared_object, self._all)
        return {path: posixpath.join(self._location, path) for path in libraries}

    def __getitem__(self, path: str) -> Elf | Unread:
        file = self._tree.file(self._paths[path])
        return file.elf if file else GONE

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def read_installed(tree: Tree, sites: Sequence[str]) -> list[Installed]:
    """Of two with one name, the first on the import path hides the other."""
    found: dict[NormalizedName, Installed] = {}
    for site in sites:
        here = [_read(tree, info) for info in _metadata_folders(tree, site)]
        for installed in sorted(here, key=_likelihood, reverse=True):
            found.setdefault(installed.distribution.name, installed)
    return [found[name] for name in sorted(found)]


def _likelihood(installed: Installed) -> tuple[bool, Version]:
    """An upgrade by COPY or in a later layer can leave the old release's folder, empty or whole."""
    return not installed.distribution.unread, installed.distribution.version


def _metadata_folders(tree: Tree, site: str) -> Iterator[str]:
    names = tree.listing(site)
    if isinstance(names, Unread):
        raise PinguardError(f"cannot list the packages in {site}: {names.reason}")
    # pip renames to "~ame" what it is about to delete, and leaves it there if it is interrupted.
    names = [name for name in names if name[0].isalnum()]
    for suffix in (".dist-info", ".egg-info"):
        yield from (join(site, name) for name in names if name.endswith(suffix))
    if site.endswith(".egg") and "EGG-INFO" in names:
        yield join(site, "EGG-INFO")


def _read(tree: Tree, info: str) -> Installed:
    location = posixpath.dirname(info)
    text = tree.text(join(info, "METADATA")) or tree.text(join(info, "PKG-INFO")) or tree.text(info)
    metadata = read_metadata(tree, info, text if isinstance(text, str) else "")
    paths = _listed_files(tree, info, metadata.name)
    if not isinstance(text, str):
        paths = Unread(f"its metadata is of no use: {text.reason if text else 'it is not there'}")
    if not isinstance(paths, Unread):
        location, paths = _with_sources(tree, info, paths)
    if isinstance(paths, Unread):
        return Installed(Distribution(info, metadata, location=location, unread=paths.reason), ())
    libraries = _Libraries(tree, location, paths)
    return Installed(Distribution(info, metadata, libraries, location=location), tuple(paths))


def _listed_files(tree: Tree, info: str, name: str) -> list[str] | Unread:
    record = tree.text(join(info, "RECORD"))
    if isinstance(record, Unread):
        return Unread(f"its RECORD is of no use: {record.reason}")
    if record and record.strip():
        return record_paths(record)
    if lines := tree.lines(join(info, "installed-files.txt")):
        return [posixpath.normpath(f"{posixpath.basename(info)}/{line}") for line in lines]
    # Debian, Fedora and `setup.py develop` leave no list.
    names = tree.lines(join(info, "top_level.txt")) or _likely_packages(info, name)
    return package_files(tree, posixpath.dirname(info), names) or Unread(
        "it has no RECORD, and its files could not be found by name"
    )


def _likely_packages(info: str, name: str) -> list[str]:
    return [posixpath.basename(info).partition("-")[0], name.replace("-", "_")]


def _with_sources(tree: Tree, info: str, paths: list[str]) -> tuple[str, list[str] | Unread]:
    """An editable install keeps its code, compiled extensions too, in the project's folder."""
    site = posixpath.dirname(info)
    if not is_editable(" ".join(tree.lines(join(info, "direct_url.json")))):
        return site, paths
    if any(map(is_shared_object, paths)):
        return site, paths
    sources = source_files(tree, info, paths)
    if not sources:
        return site, Unread("it is an editable install whose source folder was not found")
    native = (folder for folder, files in sources.items() if any(map(is_shared_object, files)))
    location = next(native, next(iter(sources)))
    every = (join(folder, path) for folder, files in sources.items() for path in files)
    return location, [posixpath.relpath(path, location) for path in every]

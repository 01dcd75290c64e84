"""The distributions that are installed in a tree, read from their metadata folders."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version

from pinguard.facts.metadata import RawMetadata, egg_requirements, read_fields, valid_requirement
from pinguard.facts.table import ELF
from pinguard.model.artifact import Metadata
from pinguard.model.distribution import Distribution
from pinguard.model.elf import GONE, Elf, Unread
from pinguard.model.errors import PinguardError
from pinguard.model.sonames import is_shared_object
from pinguard.targets.exact.installed_files import (
    is_editable,
    package_files,
    record_paths,
    source_files,
)
from pinguard.targets.tree.base import FileTree, join


@dataclass(frozen=True)
class InstalledDistribution:
    distribution: Distribution
    paths: tuple[str, ...]
    """Relative to the distribution's location."""


class _Libraries(Mapping[str, Elf | Unread]):
    """Read on first use: most runs judge only a few of the installed distributions."""

    def __init__(self, tree: FileTree, location: str, paths: Sequence[str]) -> None:
        self._tree, self._location, self._all = tree, location, paths

    @cached_property
    def _paths(self) -> dict[str, str]:
        return {p: posixpath.join(self._location, p) for p in self._all if is_shared_object(p)}

    def __getitem__(self, path: str) -> Elf | Unread:
        file = self._tree.file(self._paths[path])
        return file.fact(ELF) if file else GONE

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def read_installed(tree: FileTree, sites: Sequence[str]) -> list[InstalledDistribution]:
    """Of two with one name, the first on the import path hides the other."""
    found: dict[NormalizedName, InstalledDistribution] = {}
    for site in sites:
        here = [_read(tree, info) for info in _metadata_folders(tree, site)]
        for installed in sorted(here, key=_precedence, reverse=True):
            found.setdefault(installed.distribution.name, installed)
    return [found[name] for name in sorted(found)]


def _precedence(installed: InstalledDistribution) -> tuple[bool, Version]:
    """An upgrade by COPY or in a later layer can leave the old release's folder, empty or whole."""
    return not installed.distribution.unread, installed.distribution.version


def _metadata_folders(tree: FileTree, site: str) -> Iterator[str]:
    names = tree.listing(site)
    if isinstance(names, Unread):
        raise PinguardError(f"cannot list the packages in {site}: {names.reason}")
    # pip renames to "~ame" what it is about to delete, and leaves it there if it is interrupted.
    names = [name for name in names if name[0].isalnum()]
    for suffix in (".dist-info", ".egg-info"):
        yield from (join(site, name) for name in names if name.endswith(suffix))
    if site.endswith(".egg") and "EGG-INFO" in names:
        yield join(site, "EGG-INFO")


def _read(tree: FileTree, info: str) -> InstalledDistribution:
    location = posixpath.dirname(info)
    text = tree.text(join(info, "METADATA")) or tree.text(join(info, "PKG-INFO")) or tree.text(info)
    metadata = _metadata(tree, info, text if isinstance(text, str) else "")
    paths = _listed_files(tree, info, metadata.name)
    if not isinstance(text, str):
        paths = Unread(f"its metadata is of no use: {text.reason if text else 'it is not there'}")
    if not isinstance(paths, Unread):
        location, paths = _with_sources(tree, info, paths)
    if isinstance(paths, Unread):
        return InstalledDistribution(
            Distribution(info, metadata, location=location, unread=paths.reason), ()
        )
    libraries = _Libraries(tree, location, paths)
    return InstalledDistribution(
        Distribution(info, metadata, libraries, location=location), tuple(paths)
    )


def _metadata(tree: FileTree, info: str, text: str) -> Metadata:
    """As lenient as pip. The name of the folder `info` supplies what `text` lacks."""
    raw = RawMetadata.of(read_fields(text))
    if not raw.requires:
        raw = raw._replace(requires=egg_requirements(tree.lines(join(info, "requires.txt")))[0])
    name, _, rest = posixpath.basename(info).rpartition(".")[0].partition("-")
    version = _version(raw.version or rest.partition("-")[0])
    return raw.parse(canonicalize_name(raw.name or name), version, _requirement)


def _version(text: str) -> Version:
    try:
        return Version(text)
    except ValueError:
        # Distributions ship versions such as 0.23ubuntu1, and pip once accepted them.
        match = re.match(r"[0-9]{1,18}(\.[0-9]{1,18})*", text)
        return Version(match[0] if match else "0")


def _requirement(line: str) -> Requirement | None:
    if requirement := valid_requirement(line):
        return requirement
    # Old releases have specifiers such as ">=3.*". Keep the dependency, without its versions.
    name = re.match(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", line)
    return valid_requirement(name[0]) if name and ";" not in line else None


def _listed_files(tree: FileTree, info: str, name: str) -> list[str] | Unread:
    record = tree.text(join(info, "RECORD"))
    if isinstance(record, Unread):
        return Unread(f"its RECORD is of no use: {record.reason}")
    if record and record.strip():
        return record_paths(record)
    if lines := tree.lines(join(info, "installed-files.txt")):
        return [posixpath.normpath(f"{posixpath.basename(info)}/{line}") for line in lines]
    # Debian, Fedora and `setup.py develop` leave no list.
    guesses = [posixpath.basename(info).partition("-")[0], name.replace("-", "_")]
    names = tree.lines(join(info, "top_level.txt")) or guesses
    return package_files(tree, posixpath.dirname(info), names) or Unread(
        "it has no RECORD, and its files could not be found by name"
    )


def _with_sources(tree: FileTree, info: str, paths: list[str]) -> tuple[str, list[str] | Unread]:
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

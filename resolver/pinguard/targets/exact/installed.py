"""The distributions that are installed in a tree, read from their metadata folders."""

import csv
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import InvalidVersion, Version

from pinguard.model.artifact import Metadata, set_extras_aside
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Elf, Unread
from pinguard.model.errors import PinguardError
from pinguard.model.sonames import is_shared_object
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
        # An upgrade in a later image layer can leave the old release's folder behind, empty.
        for installed in sorted(here, key=lambda each: bool(each.distribution.unread)):
            found.setdefault(installed.distribution.name, installed)
    return [found[name] for name in sorted(found)]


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
    metadata = _metadata(tree, info, text if isinstance(text, str) else "")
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


def record_paths(record: str) -> list[str]:
    paths = (_first_field(line) for line in record.splitlines() if "__pycache__/" not in line)
    return [path.removeprefix("./") for path in paths if path]


def _first_field(line: str) -> str:
    if line.startswith('"'):
        with suppress(csv.Error):
            return next(csv.reader([line]))[0]
    return line.partition(",")[0]


def is_editable(direct_url: str) -> bool:
    return bool(re.search(r'"editable"\s*:\s*true', direct_url))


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


def _metadata(tree: Tree, info: str, text: str) -> Metadata:
    fields = header_fields(text)
    name, _, rest = posixpath.basename(info).rpartition(".")[0].partition("-")
    requires, optional = set_extras_aside(
        fields.get("requires-dist") or _egg_requirements(tree, info)
    )
    python = None
    with suppress(InvalidSpecifier, KeyError):
        python = SpecifierSet(fields["requires-python"][0])
    return Metadata(
        name=canonicalize_name(fields.get("name", [name])[0]),
        version=_version(fields.get("version", [rest.partition("-")[0]])[0]),
        requires=tuple(_requirements(requires)),
        extras=frozenset(map(canonicalize_name, fields.get("provides-extra", ()))),
        requires_python=python,
        optional=optional,
    )


def header_fields(text: str) -> dict[str, list[str]]:
    head = re.split(r"\r?\n\r?\n", text, maxsplit=1)[0]
    fields: dict[str, list[str]] = {}
    for key, value in re.findall(r"^([A-Za-z-]+):(.*(?:\n[ \t].*)*)", head, re.MULTILINE):
        fields.setdefault(key.lower(), []).append(" ".join(value.split()))
    return fields


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        # Distributions ship versions such as 0.23ubuntu1, and pip once accepted them.
        match = re.match(r"[0-9]{1,18}(\.[0-9]{1,18})*", text)
        return Version(match[0] if match else "0")


def _requirements(lines: Sequence[str]) -> Iterator[Requirement]:
    for line in lines:
        try:
            yield Requirement(line)
        except InvalidRequirement:
            # Old releases have specifiers such as ">=3.*". The name alone keeps the edge.
            match = re.match(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", line)
            if match and ";" not in line:
                yield Requirement(match[0])


def _egg_requirements(tree: Tree, info: str) -> list[str]:
    """requires.txt has a `[extra:marker]` heading over each conditional group."""
    requirements, condition = [], ""
    for line in filter(None, map(str.strip, tree.lines(join(info, "requires.txt")))):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            parts = filter(None, (marker and f"({marker})", extra and f'extra == "{extra}"'))
            condition = " and ".join(parts)
        else:
            requirements.append(f"{line} ; {condition}" if condition else line)
    return requirements

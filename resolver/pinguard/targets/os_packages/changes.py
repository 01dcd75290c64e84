"""Apply a build's installs and removals of OS packages, in order."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pinguard.data import table
from pinguard.model.build import OsPackage, RemovedFiles
from pinguard.model.sonames import gpu_vendor, stem
from pinguard.model.target import Target
from pinguard.targets.described.files import DescribedFiles, files_of, remove_libraries
from pinguard.targets.described.notes import record
from pinguard.targets.os_packages import debian
from pinguard.targets.os_packages.install import install_package, install_vendor_package


def install_packages(
    target: Target, packages: Sequence[OsPackage], removed_files: Sequence[RemovedFiles] = ()
) -> Target:
    system = _System(target, target)
    changes: list[tuple[int, RemovedFiles | OsPackage]] = [(f.after, f) for f in removed_files]
    for _, change in sorted((*changes, *enumerate(packages)), key=lambda pair: pair[0]):
        if isinstance(change, RemovedFiles):
            system.target = _without_files(system.target, change)
        else:
            # apt also takes `name:amd64` and `name/suite`.
            plain = replace(change, name=re.sub(r"(?<=[\w+])(:\w+|/[\w-]+)$", "", change.name))
            (system.remove if change.removed else system.install)(plain)
    first = next((package for package in packages if not package.removed), None)
    if first is None:
        return system.target
    origin = first.source.path if first.source else "as asked"
    return record(system.target, "OS packages", " ".join(system.kept), origin)


@dataclass
class _System:
    base: Target
    target: Target
    kept: dict[str, OsPackage] = field(default_factory=dict)
    """The packages that the build has asked for by name and still has."""
    orphans: set[str] = field(default_factory=set)
    """The paths of libraries that came with a package which has gone since."""
    _brought: dict[OsPackage, set[str]] = field(default_factory=dict)

    def install(self, package: OsPackage) -> None:
        self.target = install_package(self.target, package)
        self.kept[package.name] = package

    def remove(self, removal: OsPackage) -> None:
        for package in [each for each in self.kept.values() if self._takes(removal, each)]:
            self.orphans |= self._libraries(package, recommends=package.recommends)
            if removal.certain:
                del self.kept[package.name]
        reason = f"{removal.source or 'the build'} may remove it with {removal.name}"
        if removal.autoremoved:
            self._autoremove(removal, reason)
            return
        own, likely = _own_sonames(self.target, removal), _vendor_paths(self.target, removal)
        paths = [path for path in _paths(self.target) if path.rpartition("/")[2] in own]
        self.target = remove_libraries(self.target, paths, reason, certain=removal.certain)
        self.target = remove_libraries(self.target, likely, reason, certain=False)

    def _takes(self, removal: OsPackage, package: OsPackage) -> bool:
        """Removing a package by name also removes those that depend on it."""
        names: Iterable[str] = [package.name]
        if removal.installer == "apt" and not removal.autoremoved:
            names = debian.dependencies(self.base, package.name)
        return any(fnmatchcase(name, removal.name) for name in names)

    def _autoremove(self, removal: OsPackage, reason: str) -> None:
        kept = [each for each in self.kept.values() if not self._takes(removal, each)]
        needed = {path for each in kept for path in self._libraries(each, recommends=False)}
        # apt keeps what is recommended, even where it would not have installed it.
        wanted = {path for each in kept for path in self._libraries(each, recommends=True)}
        unused = self.orphans - needed - _paths(self.base)
        target = remove_libraries(self.target, unused - wanted, reason, certain=removal.certain)
        self.target = remove_libraries(target, unused & wanted, reason, certain=False)

    def _libraries(self, package: OsPackage, *, recommends: bool) -> set[str]:
        package = replace(package, recommends=recommends)
        if package not in self._brought:
            self._brought[package] = _paths(install_package(_bare(self.base), package))
        return self._brought[package]


def _bare(target: Target) -> Target:
    return replace(target, files=DescribedFiles(links=files_of(target).links), ld_cache={})


def _paths(target: Target) -> set[str]:
    files = files_of(target)
    return {*files.libraries, *map(files.resolve, target.ld_cache.values())}


def _own_sonames(target: Target, removal: OsPackage) -> set[str]:
    if removal.installer == "apt":
        return debian.own_sonames(target, removal.name)
    listed = table("os-packages").get(removal.installer, {})
    return {listed[name].partition(" ")[0] for name in listed if fnmatchcase(name, removal.name)}


def _vendor_paths(target: Target, removal: OsPackage) -> set[str]:
    """NVIDIA's and AMD's libraries that the package, or the glob, is named after."""
    known = "*" in removal.name or install_vendor_package(_bare(target), removal, "")
    if not known or re.search("-(dev|static|headers|samples)", removal.name):
        return set()
    name = re.sub(r"^cuda-(?=\w)", "lib", removal.name)
    pattern = re.sub(r"[\d-][^*]*$", "*", name)
    return {
        path
        for path in _paths(target)
        if gpu_vendor(path.rpartition("/")[2]) and fnmatchcase(stem(path), pattern)
    }


def _without_files(target: Target, removed: RemovedFiles) -> Target:
    # `rm` follows the links on the way to a file, but not one that it is asked to remove.
    folder, _, name = re.sub("^/lib", "/usr/lib", removed.pattern).rpartition("/")
    pattern = f"{files_of(target).resolve(folder).rstrip('/')}/{name}"
    depth = pattern.count("/") + 1
    paths = [
        p for p in _paths(target) if PurePosixPath("/".join(p.split("/")[:depth])).match(pattern)
    ]
    reason = f"{removed.source} may remove it"
    return remove_libraries(target, paths, reason, certain=removed.certain)

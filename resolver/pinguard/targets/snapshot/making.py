"""Make a snapshot of an image or a root folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pinguard.model.progress import Progress
from pinguard.targets.exact.installed import read_installed
from pinguard.targets.exact.interpreter_search import find_pythons
from pinguard.targets.exact.platform import read_platform
from pinguard.targets.exact.toolkits import find_toolkits
from pinguard.targets.oci.documents import LayerCache, OciImage
from pinguard.targets.snapshot.file import Snapshot, compact, dump_snapshot
from pinguard.targets.snapshot.layers import stack_layers
from pinguard.targets.snapshot.selection import select_files
from pinguard.targets.tree.base import FileTree
from pinguard.targets.tree.disk import DiskTree


@dataclass(frozen=True)
class SnapshotResult:
    image: str
    digest: str | None
    facts: Mapping[str, str]
    """The architecture, the C library and the toolkits."""
    pythons: Mapping[str, str]
    """The version for each interpreter's path."""
    packages: int
    content: bytes = field(repr=False)


Taken = SnapshotResult  # A released name.


def snapshot_of_image(
    image: OciImage, source: str, cache: LayerCache, progress: Progress
) -> SnapshotResult:
    tree, config = stack_layers(image, cache, progress), image.config
    return _make(
        tree, Snapshot(image.name, source, image.digest, config.arch, config.env, {}), progress
    )


def snapshot_of_folder(folder: Path, arch: str | None, progress: Progress) -> SnapshotResult:
    root = folder.resolve()
    tree = DiskTree(root)
    found = read_platform(tree, str(folder), arch).arch
    # Only the last part of the path: the file must not depend on where the folder lies.
    return _make(tree, Snapshot(root.name or "/", "folder", None, found, {}, {}), progress)


def _make(tree: FileTree, bare: Snapshot, progress: Progress) -> SnapshotResult:
    files = select_files(tree, bare.image, bare.env, bare.arch, progress)
    snapshot = replace(bare, files=compact(files))
    kept = snapshot.tree()
    platform = read_platform(kept, bare.image, bare.arch)
    facts = {"arch": platform.arch, platform.libc.family: str(platform.libc.version)}
    facts.update((k, str(v.version)) for k, v in find_toolkits(kept, platform, bare.env).items())
    pythons, packages = {}, {}
    for python in find_pythons(kept, bare.env):
        path = str(python.command)
        installed = (each.distribution for each in read_installed(kept, python.site_packages))
        pythons[path] = str(python.version)
        packages[path] = sorted(f"{each.name}=={each.version}" for each in installed)
    content = dump_snapshot(snapshot, {**facts, "pythons": pythons, "packages": packages})
    count = sum(map(len, packages.values()))
    return SnapshotResult(bare.image, bare.digest, facts, pythons, count, content)

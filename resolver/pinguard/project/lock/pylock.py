"""pylock.toml (PEP 751), in which each package carries its own marker."""

from collections.abc import Iterator

from pinguard.model.build import Indexes
from pinguard.project.conditions import Condition
from pinguard.project.document import Node
from pinguard.project.lock.entries import LockFile, check_version, from_index
from pinguard.project.pyproject.declared import condition_in
from pinguard.project.pyproject.uv import link_page
from pinguard.project.reading import Reading, choose
from pinguard.project.spec_syntax import digests, is_url, local_path


def read_pylock(lock: LockFile) -> Iterator[Reading]:
    root = lock.root
    check_version(root["lock-version"], 1)
    extras = choose("extra", lock.extras, root["extras"].texts(), lock.source)
    default = root["default-groups"].texts()
    asked = choose("group", lock.groups, root["dependency-groups"].texts() + default, lock.source)
    groups = lock.selection.groups(asked, default)
    for package in root["packages"]:
        if when := condition_in(package["marker"], extras, groups):
            yield _package(lock, package, when)


def _package(lock: LockFile, package: Node, when: Condition) -> Reading:
    if vcs := package["vcs"]:
        return lock.from_place(package, f"{vcs['type'].required()}+{_place(vcs)}", when)
    if package["directory"]:
        return lock.from_place(package, _place(package["directory"]), when)
    if archive := package["archive"]:
        return lock.from_place(package, _place(archive), when, _hashes([archive]))
    files = [*package["wheels"], *package["sdist"].several()]
    index, hashes = package["index"].text(), _hashes(files)
    if is_url(index):
        return from_index(package, when, hashes, Indexes(index, first_match=True))
    if len(files) == 1:
        return lock.from_place(package, _place(files[0]), when, hashes)
    # With no index named, the files themselves are the only places to look.
    places = tuple(link_page(_place(file), lock.folder, lock.view) for file in files)
    indexes = Indexes(find_links=places, no_index=True) if places else None
    return from_index(package, when, hashes, indexes)


def _place(file: Node) -> str:
    return local_path(file["path"].text() or file["url"].required())


def _hashes(files: list[Node]) -> frozenset[str]:
    return digests(f"sha256:{file['hashes']['sha256'].text()}" for file in files)

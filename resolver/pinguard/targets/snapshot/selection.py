"""Which of an image's files a snapshot keeps.

It keeps every library, and whatever else the reading of an exact target looks at. So a snapshot
is read by the same code as a root folder, with the same result.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from pinguard.data import table
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.patterns import matches
from pinguard.model.progress import Progress
from pinguard.model.sonames import is_shared_object
from pinguard.model.target import Python
from pinguard.targets.exact.installed import InstalledDistribution, read_installed
from pinguard.targets.exact.interpreter import is_interpreter_name, read_python
from pinguard.targets.exact.interpreter_search import find_pythons
from pinguard.targets.exact.platform import Platform, read_platform
from pinguard.targets.exact.tk import lacks_tk
from pinguard.targets.exact.toolkits import find_toolkits
from pinguard.targets.snapshot.stored import CONTENT, StoredFile, has_stored_facts, store
from pinguard.targets.tree.base import (
    Directory,
    Entry,
    FileTree,
    SymbolicLink,
    TreeFile,
    any_of,
    join,
)

_VIRTUAL_FOLDERS = ("/proc", "/sys", "/dev")


class _RecordingTree(FileTree):
    """Notes each path that is looked at."""

    def __init__(self, tree: FileTree) -> None:
        super().__init__()
        self._tree = tree
        self.seen: set[str] = set()
        self.read: set[str | None] = set()

    def entry(self, real: str) -> Entry | None:
        entry = self._tree.entry(real)
        if entry is not None:
            self.seen.add(real)
        return entry

    def children(self, real: str) -> Sequence[str] | Unread:
        return self._tree.children(real)

    def text(self, path: str) -> str | Unread | None:
        self.read.add(self.resolve(path))
        return super().text(path)


def select_files(
    tree: FileTree, name: str, env: Mapping[str, str], arch: str | None, progress: Progress
) -> dict[str, Entry]:
    recorder = _RecordingTree(tree)
    platform = read_platform(recorder, name, arch)
    find_toolkits(recorder, platform, env)
    progress("Looking for libraries", 0, None)
    starts, links = _visit_everything(tree, recorder)
    _visit_search_path(recorder, platform, env)
    for path in env.get("PIP_CONSTRAINT", "").split():
        recorder.text(path)
    pythons = find_pythons(recorder, env)
    for python in dict.fromkeys([*pythons, *(read_python(recorder, path, env) for path in starts)]):
        if python:
            lacks_tk(recorder, python, platform, env)
            _visit_packages(recorder, python)
    # A link can make the folder that holds it worth keeping, and so a link to that folder.
    while useful := {link for link in links - recorder.seen if tree.resolve(link) in recorder.seen}:
        for link in useful:
            recorder.resolve(link)
        links -= useful
    selected = {}
    for done, path in enumerate(sorted(recorder.seen - {"/"})):
        progress("Reading libraries", done, len(recorder.seen))
        if entry := _kept(tree.entry(path), path, was_read=path in recorder.read):
            selected[path] = entry
    return selected


def _visit_everything(tree: FileTree, recorder: _RecordingTree) -> tuple[list[str], set[str]]:
    """Returns the interpreters, and the links that may lead to a folder."""
    names = table("roots")["snapshot"]
    left_out, texts = any_of(names["left-out"]), any_of(names["texts-anywhere"])

    def enter(path: str) -> bool:
        name = posixpath.basename(path)
        return path not in _VIRTUAL_FOLDERS and name != "__pycache__" and not left_out.match(name)

    interpreters, links = [], set()
    for path, entry in tree.walk("/", enter):
        folder, name = posixpath.split(path)
        if isinstance(entry, Directory):
            continue
        if is_shared_object(name) or texts.match(name):
            recorder.resolve(path)
        elif folder.endswith("/bin") and is_interpreter_name(name):
            interpreters.append(path)
        elif isinstance(entry, SymbolicLink):
            links.add(path)
    return interpreters, links


def _visit_search_path(
    recorder: _RecordingTree, platform: Platform, env: Mapping[str, str]
) -> None:
    for path in (*platform.ld_cache.values(), *re.split("[: ]", env.get("LD_PRELOAD", ""))):
        recorder.resolve(path)
    for folder in (*env.get("LD_LIBRARY_PATH", "").split(":"), *platform.default_folders):
        for name in filter(is_shared_object, recorder.names(folder)):
            recorder.resolve(join(folder, name))


def _visit_packages(recorder: _RecordingTree, python: Python) -> None:
    # A module that no distribution lists can be imported all the same.
    for site in python.site_packages:
        for name in set(recorder.names(site)) - {"__pycache__"}:
            recorder.resolve(join(site, name))
    for installed in read_installed(recorder, python.site_packages):
        distribution = installed.distribution
        location = distribution.location or "/"
        for path in installed.paths:
            full = posixpath.join(location, path)
            if path in distribution.libraries or has_stored_facts(full):
                recorder.resolve(full)
        for path in (*_importers(distribution, installed.paths), *_read_by_rules(installed)):
            recorder.text(posixpath.join(location, path))


def _read_by_rules(installed: InstalledDistribution) -> list[str]:
    name = installed.distribution.name
    patterns = tuple(
        rule["read-file"]
        for rule in table("rules")["rules"]
        if "read-file" in rule and "read-pattern" in rule
        if rule.get("read-package") == name or matches(name, tuple(rule["packages"]))
    )
    return [path for path in installed.paths if matches(path, patterns)] if patterns else []


def _importers(distribution: Distribution, paths: Sequence[str]) -> Iterator[str]:
    """The Python files that run first when a package with native code is imported."""
    if distribution.libraries:
        above = {posixpath.dirname(path) + "/" for path in distribution.libraries}
        for path in paths:
            folder = path.removesuffix("__init__.py")
            top_level = path.endswith(".py") and folder.count("/") == (folder != path)
            if top_level or (folder != path and any(each.startswith(folder) for each in above)):
                yield path


def _kept(entry: Entry | None, path: str, *, was_read: bool) -> Entry | None:
    if not isinstance(entry, TreeFile):
        return entry
    file = entry if isinstance(entry, StoredFile) else store(path, entry)
    # Source code is bulky, and nobody expects it in a snapshot.
    if path.endswith(".py") and not was_read:
        return StoredFile({key: value for key, value in file.values.items() if key != CONTENT})
    return file

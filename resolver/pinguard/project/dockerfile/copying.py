"""COPY and ADD: files, and the Python environments and libraries among them."""

import posixpath
import re
from dataclasses import replace

from pinguard.model.source import Source
from pinguard.project.dockerfile.image import Drop, Environment, Image, Install, gap
from pinguard.project.dockerfile.knowledge import is_one_of, mentions
from pinguard.project.dockerfile.libraries import is_about_gpus, is_library
from pinguard.project.dockerfile.pythons import choice_of, minor_in, system_environment
from pinguard.project.dockerfile.text import is_known
from pinguard.project.dockerfile.tree import (
    Download,
    Hosted,
    Listed,
    Opaque,
    Tree,
    Written,
    absolute,
    has_wildcard,
    is_within,
    rebased,
    url_name,
)

_ARCHIVE = re.compile(r"\.(tar|tgz|tbz2?|txz)(\.\w+)?$")
_PACKAGES = re.compile(r"(.*?)/lib(?:64)?(?:/python[^/]*(?:/(?:site|dist)-packages)?)?(?:/\*)?")
_SYSTEM_PREFIX = re.compile(r"/|/usr(/local)?|/opt(/conda|/venv)?")


def context_tree(tree: Tree) -> Tree:
    return Tree(tree.context, {"/": Hosted((tree.context.folder,))})


def _targets(
    tree: Tree, name: str, destination: str, into: bool, is_folder: bool = False
) -> list[tuple[str, str]]:
    """Each path that `name` matches, and where it goes. Of a folder, the contents go there."""
    pattern = absolute("/", name)
    pairs = []
    for path in (tree.glob(pattern) if has_wildcard(pattern) else []) or [pattern]:
        inside = into and not is_folder and not tree.is_folder(path)
        pairs.append((path, absolute(destination, posixpath.basename(path) if inside else "")))
    return pairs


def add_url(image: Image, url: str, destination: str, into: bool, source: Source) -> None:
    if re.search(r"\.git(#.*)?$|^git@", url):
        image.tree.put(destination, Opaque(f"in a clone of {url}"))
        return
    path = absolute(destination, url_name(url)) if into else destination
    image.tree.put(path, Download(url))
    if is_library(path):
        _drop(image, path, f"{url} is saved as {path}", source)


def copy_from_context(
    image: Image, name: str, destination: str, into: bool, source: Source, *, unpacks: bool
) -> None:
    tree, context = context_tree(image.tree), image.tree.context
    for path, target in _targets(tree, name, destination, into):
        if unpacks and _ARCHIVE.search(path):
            image.tree.unpack(destination, f"from {name}")
            _drop(image, destination, f"{name} is unpacked into {destination}", source)
        elif hosted := tree.host_path(path):
            image.tree.put(target, Hosted((hosted,)))
            _drop(image, target, f"{name} is copied to {target}", source, listed=True)
        else:
            if not has_wildcard(path):
                context.missed.add(path)
                image.tree.put(
                    target, Hosted((context.path(path),)) if is_known(path) else Opaque()
                )
            # A folder of libraries is often kept out of version control.
            if is_library(path) or "." not in posixpath.basename(path):
                place = target if is_library(path) else destination
                if place != "/":
                    _drop(image, place, f"{name}, which is not here, is copied to {place}", source)


def copy_with_parents(image: Image, name: str, destination: str) -> None:
    tree = context_tree(image.tree)
    for path in tree.glob(absolute("/", name)):
        image.tree.copy(tree, path, rebased(path, "/", destination), "")


def _drop(image: Image, path: str, reason: str, source: Source, *, listed: bool = False) -> None:
    unread = gap(reason, source, system=True, gpu=is_about_gpus(reason))
    image.drops.append(Drop(path, unread, listed))


def copy_from_image(
    image: Image, other: Image, name: str, destination: str, into: bool, source: Source
) -> None:
    """`other` is an earlier stage, or an image of which only the name is known."""
    if image.base == "scratch" and absolute("/", name) == destination == "/":
        _flatten(image, other)
        return
    last = posixpath.basename(name.rstrip("/"))
    is_file = is_library(last) or bool(re.search(r"\.[a-z]\w*$", last[1:])) or "/bin/" in name
    is_folder = other.tree.get(absolute("/", name)) is None and not is_file
    for path, target in _targets(other.tree, name, destination, into, is_folder):
        image.tree.copy(other.tree, path, target, f"copied from {other.base}")
        carried = _carry(image, other, path, target, source)
        for drop in other.drops:
            if is_within(drop.path, path):
                image.drops.append(replace(drop, path=rebased(drop.path, path, target)))
        if isinstance(other.tree.get(path), Hosted | Written | Listed):
            continue
        if mentions("installers.without_libraries", f"{other.base} {path}"):
            continue
        if "-packages" in path or (carried and not _SYSTEM_PREFIX.fullmatch(path)):
            continue
        whole = re.fullmatch(r"/|/usr(/local|/lib(64|/\w+-linux-gnu)?)?|/opt", path)
        gpu = is_about_gpus(f"{path} {target}") or bool(whole and _has_gpu_libraries(other))
        reason = f"{path} is copied from a stage or image on {other.base}"
        image.drops.append(Drop(target, gap(reason, source, system=True, gpu=gpu)))


def _flatten(image: Image, other: Image) -> None:
    """All of another image's files, and none of its settings."""
    kept = {name: getattr(image, name) for name in ("variables", "env", "workdir", "user", "shell")}
    vars(image).update(vars(other.fork()) | kept)


def _has_gpu_libraries(image: Image) -> bool:
    names = " ".join((image.base, *(package.name for package in image.os_packages)))
    return is_about_gpus(names) or any(gap.gpu_libraries for gap in image.gaps)


def _carry(image: Image, other: Image, path: str, target: str, source: Source) -> bool:
    """Bring along the installs whose files lie under `path`, and say whether there were any."""
    homes: dict[str, str] = {}
    for prefix, environment in other.environments.items():
        if is_within(prefix, path):
            homes[prefix] = moved = rebased(prefix, path, target)
            python = environment.python
            python = replace(python, version=python.version or other.base_python, prefix=moved)
            image.environments[moved] = Environment(python)
    carried = False
    for install in other.installs:
        home = homes.get(install.environment) if not install.folder else None
        if home is None and _lies_under(other, install, path):
            home = _destination(image, other, install, target)
        if home is not None:
            carried = True
            folder = None if _SYSTEM_PREFIX.fullmatch(_prefix_in(target)) else target
            copied = replace(install, environment=home, folder=None if home[0] == "/" else folder)
            if not any(_same(copied, present) for present in image.installs):
                image.installs.append(copied)
    if carried or homes or is_one_of("python.environment_folders", path):
        image.gaps += [
            replace(unread, system_libraries=False, gpu_libraries=False)
            for unread in other.gaps
            if (unread.gpu_libraries or not unread.system_libraries) and unread not in image.gaps
        ]
        if not carried and not homes:
            image.gaps.append(gap(f"the packages in {path} come with {other.base}", source))
    return carried or bool(homes)


def _same(one: Install, other: Install) -> bool:
    return (one.environment, one.step, one.gaps) == (other.environment, other.step, other.gaps)


def _prefix_in(path: str) -> str:
    packages = _PACKAGES.fullmatch(path)
    return (packages[1] or "/") if packages else path.removesuffix("/*") or "/"


def _lies_under(image: Image, install: Install, path: str) -> bool:
    if install.folder:
        return is_within(install.folder, path) or is_within(_prefix_in(path), install.folder)
    if install.environment.startswith("/"):
        return _prefix_in(path) == install.environment
    if _prefix_in(path) in image.environments or re.fullmatch(r"(/usr)?/lib(64)?(/\*)?", path):
        return False
    return bool(_SYSTEM_PREFIX.fullmatch(_prefix_in(path)))


def _destination(image: Image, other: Image, install: Install, target: str) -> str:
    if _prefix_in(target) in image.environments:
        return _prefix_in(target)
    python = choice_of(other, install.environment)
    return system_environment(image, minor_in(target) or python.version or other.base_python)

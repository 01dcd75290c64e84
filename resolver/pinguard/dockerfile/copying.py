"""COPY and ADD: files, and the libraries that may be among them."""

import posixpath
import re
from dataclasses import replace

from pinguard.dockerfile.carrying import carry, is_system_prefix
from pinguard.dockerfile.image import Drop, Image, gap
from pinguard.dockerfile.knowledge import mentions
from pinguard.dockerfile.libraries import is_about_gpus, is_library
from pinguard.dockerfile.text import is_known
from pinguard.dockerfile.tree import (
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
from pinguard.model.source import Source

_ARCHIVE = re.compile(r"\.(tar|tgz|tbz2?|txz)(\.\w+)?$")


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
        carried = carry(image, other, path, target, source)
        for drop in other.drops:
            if is_within(drop.path, path):
                image.drops.append(replace(drop, path=rebased(drop.path, path, target)))
        if isinstance(other.tree.get(path), Hosted | Written | Listed):
            continue
        if mentions("installers.without_libraries", f"{other.base} {path}"):
            continue
        if "-packages" in path or (carried and not is_system_prefix(path)):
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

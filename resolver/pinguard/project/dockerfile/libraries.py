"""Where the loader looks in a finished image, and what the build left there unread."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from pinguard.model.build import Gap
from pinguard.project.dockerfile.image import Drop, Image, gap
from pinguard.project.dockerfile.knowledge import is_one_of, known, mentions
from pinguard.project.dockerfile.text import is_known, known_parts
from pinguard.project.dockerfile.tree import Removed, absolute, has_wildcard, is_within

_LIBRARY = re.compile(r"\.so(\.|\*|$)")


def is_about_gpus(text: str) -> bool:
    """Whether a command, path or URL suggests CUDA or ROCm libraries, other than the driver's."""
    return mentions("libraries.gpu_words", re.sub("|".join(known("libraries.driver")), "", text))


def is_library(path: str) -> bool:
    return bool(_LIBRARY.search(posixpath.basename(path)))


def is_usual_folder(path: str) -> bool:
    """Whether every image has a folder there."""
    return is_one_of("base.folders", path)


def configured_folders(image: Image) -> list[str]:
    lines = [line for _, content in _configuration(image) for line in (content or "").split()]
    named = [absolute("/", line) for line in lines if line.startswith("/") and is_known(line)]
    folders = (*named, *image.library_folders)
    return [folder for folder in dict.fromkeys(folders) if not has_wildcard(folder)]


def _configuration(image: Image) -> Iterator[tuple[str, str | None]]:
    for path in "/etc/ld.so.conf", *image.tree.glob("/etc/ld.so.conf.d/*.conf"):
        if image.tree.exists(path):
            text = image.tree.read(path)
            yield path, None if text is None else re.sub("#.*", "", text.value)


def library_gaps(image: Image) -> Iterator[Gap]:
    named = [*configured_folders(image), *image.env.get("LD_LIBRARY_PATH", "").split(":")]
    # Wheels are read, so their folders hide nothing. An unknown start stands for any folder.
    added = [
        absolute("/", folder)
        for folder in named
        if known_parts(folder)[0].startswith("/") and "-packages" not in folder
    ]
    usual = known("libraries.folders")
    own = [f for f in added if f not in usual and not is_one_of("libraries.toolkits", f)]
    if "..." in (search_path := image.env.get("LD_LIBRARY_PATH", "")):
        yield gap(
            "only the build knows LD_LIBRARY_PATH",
            None,
            gpu=is_about_gpus(search_path),
            system=True,
        )
    for drop in image.drops:
        if found := _in_reach(image, drop, own if drop.loose else [*added, *usual]):
            yield found
    for path, content in _configuration(image):
        if content is None or not is_known(content):
            reason = f"{path} names folders that only the build knows"
            yield gap(reason, None, system=True, gpu=is_about_gpus(f"{path} {content}"))
    for name in ".bashrc", ".bash_profile", ".profile":
        script = image.tree.read(f"{image.home}/{name}")
        for line in script.matches(r"LD_LIBRARY_PATH=.*") if script else ():
            reason = f"~/{name} changes LD_LIBRARY_PATH, which only some ways of starting see"
            yield gap(reason, line.source, system=True, gpu=is_about_gpus(line.value))


def _in_reach(image: Image, drop: Drop, folders: list[str]) -> Gap | None:
    if image.tree.files.get(drop.path) == Removed():
        return None
    if is_one_of("libraries.toolkits", drop.path) and not drop.loose:
        folders = [*folders, posixpath.dirname(drop.path) if is_library(drop.path) else drop.path]
    if is_library(drop.path) and posixpath.dirname(drop.path) in folders:
        name = posixpath.basename(drop.path)
        return replace(drop.gap, library=name if is_known(name) else None)
    below = [folder for folder in folders if is_within(folder, drop.path)]
    if not drop.listed:
        return drop.gap if below else None
    names = [name for folder in below for name in image.tree.children(folder) if is_library(name)]
    return replace(drop.gap, gpu_libraries=any(map(is_about_gpus, names))) if names else None

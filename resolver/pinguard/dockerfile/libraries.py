"""The folders that ld.so searches in the final image, and the unchecked files in them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from pinguard.dockerfile.knowledge import is_one_of, known, mentions
from pinguard.dockerfile.paths import absolute, has_wildcard, is_within
from pinguard.dockerfile.state import PlacedFiles, StageState, unchecked_step
from pinguard.dockerfile.text import Text, is_derived, is_known, known_parts, unknown
from pinguard.dockerfile.tree import Removed
from pinguard.model.build import UncheckedStep

_LIBRARY = re.compile(r"\.so(\.|\*|$)")


def is_about_gpus(text: str) -> bool:
    """Whether a command, path or URL suggests CUDA or ROCm libraries, other than the driver's."""
    return mentions("libraries.gpu_words", re.sub("|".join(known("libraries.driver")), "", text))


def is_library(path: str) -> bool:
    return bool(_LIBRARY.search(posixpath.basename(path)))


def configured_folders(image: StageState) -> list[str]:
    words = [word.value for text in _configuration(image) for word in text.matches(r"#.*|\S+")]
    named = [absolute("/", word) for word in words if word.startswith("/") and is_known(word)]
    folders = (*named, *image.library_folders)
    return [folder for folder in dict.fromkeys(folders) if not has_wildcard(folder)]


def _configuration(image: StageState) -> Iterator[Text]:
    for path in "/etc/ld.so.conf", *image.tree.glob("/etc/ld.so.conf.d/*.conf"):
        if image.tree.exists(path):
            text = image.tree.read(path)
            yield Text.at(unknown(), image.source) if text is None else text


def unchecked_libraries(image: StageState) -> Iterator[UncheckedStep]:
    return (replace(step, python_packages=False) for step in _library_steps(image))


def _library_steps(image: StageState) -> Iterator[UncheckedStep]:
    named = [*configured_folders(image), *image.env.get("LD_LIBRARY_PATH", "").split(":")]
    # Skip the folders of wheels, which are read anyway, and paths whose start is unknown.
    added = [
        absolute("/", folder)
        for folder in named
        if known_parts(folder)[0].startswith("/") and "-packages" not in folder
    ]
    usual = known("libraries.folders")
    own = [f for f in added if f not in usual and not is_one_of("libraries.toolkits", f)]
    if is_derived(image.env.get("LD_LIBRARY_PATH", "")):
        reason = "only the build knows a folder in LD_LIBRARY_PATH"
        yield unchecked_step(reason, image.source, gpu=True)
    for placed in image.placed_files:
        if found := _if_searched(image, placed, own if placed.loose else [*added, *usual]):
            yield found
    for text in _configuration(image):
        if not is_known(text.value):
            reason = "only the build knows a folder in ld.so.conf"
            yield unchecked_step(reason, text.source, gpu=True)
    for name in ".bashrc", ".bash_profile", ".profile":
        script = image.tree.read(f"{image.home}/{name}")
        for line in script.matches(r"LD_LIBRARY_PATH=.*") if script else ():
            reason = f"~/{name} changes LD_LIBRARY_PATH, which only some ways of starting see"
            gpu = is_about_gpus(line.value) or "conda" in line.value.lower()
            yield unchecked_step(reason, line.source, system=True, gpu=gpu)
    for path in filter(lambda path: "/etc/conda/activate.d/" in path, image.tree.files):
        script = image.tree.read(path)
        for line in script.matches(r"LD_LIBRARY_PATH=.*") if script else ():
            reason = "activating the environment changes LD_LIBRARY_PATH"
            yield unchecked_step(reason, line.source, gpu=True)


def _if_searched(
    image: StageState, placed: PlacedFiles, folders: list[str]
) -> UncheckedStep | None:
    """Its unchecked step, if it may have put a library into one of the loader's `folders`."""
    path, step = placed.path, placed.unchecked
    parent, name = posixpath.split(path)
    if image.tree.files.get(path) == Removed():
        return None
    if is_one_of("libraries.toolkits", path) and not placed.loose:
        folders = [*folders, parent if is_library(path) else path]
    if is_library(path) and parent in folders:
        return replace(step, library=name if is_known(name) else None)
    below = [folder for folder in folders if is_within(folder, path)]
    if not placed.listed:
        return step if below else None
    names = [name for folder in below for name in image.tree.children(folder) if is_library(name)]
    return replace(step, gpu_libraries=any(map(is_about_gpus, names))) if names else None

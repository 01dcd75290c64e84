"""From a Dockerfile to builds: one for each Python environment in the final image."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from pinguard.dockerfile.context import Context
from pinguard.dockerfile.instructions import Dockerfile, parse_dockerfile
from pinguard.dockerfile.knowledge import is_one_of
from pinguard.dockerfile.libraries import configured_folders, unchecked_libraries
from pinguard.dockerfile.paths import has_wildcard
from pinguard.dockerfile.pythons import (
    choice_of,
    environment_of,
    may_have_other_pythons,
    minor_in,
    which,
)
from pinguard.dockerfile.running import unchecked_at_start
from pinguard.dockerfile.stages import Stages
from pinguard.dockerfile.state import SYSTEM, Install, StageState, only_tools
from pinguard.dockerfile.text import printable
from pinguard.dockerfile.tree import Removed
from pinguard.model.build import BUILD_MACHINE, Build, Installer, Step
from pinguard.model.clones import Clone
from pinguard.model.conda import CondaEnvironment
from pinguard.model.errors import PinguardError
from pinguard.project.git_root import git_root
from pinguard.project.names import is_input
from pinguard.project.reading import unique
from pinguard.project.text import read_text, shown

MAX_IMAGE_CHAIN = 4


class ImageRecipe(NamedTuple):
    """The arguments of a `docker build`."""

    path: Path
    build_args: Mapping[str, str]
    stage: str | None
    context: Path | None


def read_dockerfile(
    path: Path,
    *,
    build_args: Mapping[str, str] | None = None,
    stage: str | None = None,
    context: Path | None = None,
    clone: Clone | None = None,
    own_images: Mapping[str, ImageRecipe] | None = None,
) -> list[Build]:
    """TARGETARCH or TARGETPLATFORM among the `build_args` chooses the platform.

    `own_images` are those that the repository builds, by `full_name`.
    """
    recipe = ImageRecipe(path, build_args or {}, stage, context)
    image = _final_image(recipe, clone, own_images or {}, ())
    return [_build(path, image, *each) for each in _environments(image).items()]


def full_name(image: str) -> str:
    name = re.sub(r"^(docker\.io/)?(library/)?", "", image)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def _final_image(
    recipe: ImageRecipe,
    clone: Clone | None,
    own_images: Mapping[str, ImageRecipe],
    children: tuple[ImageRecipe, ...],
) -> StageState:
    path, build_args, stage, context = recipe
    own_image = cache(partial(_own_image, clone, own_images, (*children, recipe)))
    if context and not os.path.isdir(context):
        raise PinguardError(f"the build context {shown(context)} is not a folder")
    dockerfile = parse_dockerfile(read_text(path), shown(path))
    images = []
    for folder in [context] if context else _possible_contexts(path, dockerfile):
        stages = Stages(
            dockerfile, shown(path), Context.at(folder, path, clone), build_args, own_image
        )
        images.append(stages.build(stage))
        if not images[-1].tree.context.missed:
            break
    return min(images, key=lambda image: len(image.tree.context.missed))


def _own_image(
    clone: Clone | None,
    own_images: Mapping[str, ImageRecipe],
    children: tuple[ImageRecipe, ...],
    name: str,
) -> StageState | None:
    recipe = own_images.get(full_name(name))
    if not recipe or len(children) > MAX_IMAGE_CHAIN:
        return None
    if any(child.path.resolve() == recipe.path.resolve() for child in children):
        return None
    platform = {k: v for k, v in children[-1].build_args.items() if k.startswith("TARGET")}
    recipe = recipe._replace(build_args={**recipe.build_args, **platform})
    try:
        image = _final_image(recipe, clone, own_images, children)
    except PinguardError:
        return None  # Its own build reports that.
    # A build that takes over the name of its base does not say which of the two is meant.
    if not image.base or full_name(image.base) == full_name(name):
        return None
    # Its RUN lines are in another Dockerfile, so they must not be edited in this one.
    image.installs = [replace(i, step=i.step and replace(i.step, run=None)) for i in image.installs]
    return image


def _possible_contexts(path: Path, dockerfile: Dockerfile) -> Iterator[Path]:
    """Its own folder, those above it in the repository, then others with a file that it copies."""
    parents, top = Path(os.path.abspath(path)).parents, git_root(path) or Path.cwd()
    above = [each for each in parents if each.is_relative_to(top)] or [parents[0]]
    copies = (i for i in dockerfile.instructions if i.keyword == "COPY" and not i.flag("from"))
    names = {n for copy in copies for n in copy.arguments.value.split()[:-1] if n[0] not in "/$"}
    # `COPY .` in docker/Dockerfile means the project, though docker/ may have files of like names.
    start = int(bool(names & {".", "./"}) and parents[0].name.lower().startswith("docker"))
    yield from (Path(shown(each)) for each in (*above[start:], *above[:start]))
    inputs = [name for name in names if is_input(Path(name))]
    if not above[1:] or all(any(os.path.exists(f / name) for f in above) for name in inputs):
        return
    fitting = [
        each
        for each in (*above[-1].glob("[!.]*/"), *above[-1].glob("[!.]*/[!.]*/"))
        if not is_one_of("base.no_contexts", each.relative_to(above[-1]).parts[0])
        and all(has_wildcard(name) or os.path.exists(each / name) for name in names)
    ]
    # Of several, any may be another service's.
    if len(fitting) == 1:
        yield Path(shown(fitting[0]))


def _environments(image: StageState) -> dict[str, list[Install]]:
    """For each environment to check, the installs that it can import."""
    names = list(unique(install.environment for install in image.installs))
    joins = {name: {name} for name in names}
    # The version of the base image's python3 is unknown. If the Dockerfile calls both `python3`
    # and one `python3.N`, assume that they are the same interpreter.
    versioned = [name for name in names if name != SYSTEM and not name.startswith("/")]
    if SYSTEM in names and len(versioned) == 1 and not image.base_python:
        joins[versioned[0]] |= joins.pop(SYSTEM)
    for name in names:
        seen = image.environments[name].system_site if name in image.environments else None
        for owner in [owner for owner in joins if seen in joins[owner] and name in joins]:
            if owner != name:
                joins[name] |= joins.pop(owner)
    found = {
        name: [install for install in image.installs if install.environment in members]
        for name, members in joins.items()
    }
    default = environment_of(image, which(image, "python3", image.env.get("PATH"), "/"))
    with_packages = {name: installs for name, installs in found.items() if not only_tools(installs)}
    return with_packages or found or {default: []}


def _without_repeats(steps: list[Step]) -> tuple[Step, ...]:
    """A lock is often installed twice, before and after the sources are copied."""
    return tuple(
        step
        for step, following in zip_longest(steps, steps[1:])
        if not (following and following.sync and step.sync and step.demands == following.demands)
    )


def _steps(image: StageState, installs: list[Install]) -> Iterator[Step]:
    """A step keeps its builder only if that is another system than the final image."""
    steps = [install.step for install in installs if install.step]
    pythons = _added_pythons(image, steps)
    for step in steps:
        builder = step.builder
        if not builder or not builder.chooses or _is_like(image, step):
            yield replace(step, builder=None)
            continue
        there = replace(step, builder=replace(builder, final_pythons=pythons))
        if builder.only_named:
            yield from (replace(there, no_deps=True), replace(step, builder=None))
        else:
            yield there


def _is_like(image: StageState, step: Step) -> bool:
    builder = step.builder
    return not builder or (builder.image, builder.arch or image.arch) == (image.base, image.arch)


def _added_pythons(image: StageState, steps: list[Step]) -> frozenset[str] | None:
    """None if there may be any. uv makes an environment anew whose interpreter is gone."""
    synced = any(step.installer is Installer.UV_SYNC and _is_like(image, step) for step in steps)
    at_start = any(command.value.split()[:1] == ["uv"] for command in image.starts.values())
    on_path = minor_in(image.env.get("PYTHONPATH", ""))
    if synced or at_start or on_path or may_have_other_pythons(image):
        return None
    named = (minor_in(each.name) for each in image.os_packages if "python" in each.name)
    return frozenset((*image.providers, *filter(None, named)))


def _build(path: Path, image: StageState, environment: str, installs: list[Install]) -> Build:
    builders = [install.image for install in installs if install.image not in ("", image.base)]
    of_installs = (each for install in installs for each in install.unchecked)
    at_the_end = (*unchecked_libraries(image), *unchecked_at_start(image))
    conda = tuple(install.conda for install in installs if install.conda)
    return Build(
        steps=_without_repeats(list(_steps(image, installs))),
        dockerfile=path,
        context=image.tree.context.folder,
        image=image.base or None,
        image_source=image.source,
        builder_image=builders[-1] if builders else None,
        arch=None if image.arch == BUILD_MACHINE else image.arch,
        python=choice_of(image, environment),
        env={name: printable(value) for name, value in image.env.items()},
        os_packages=unique(image.os_packages),
        # A removed file that a later step puts back, mostly as a link, is not missing.
        removed_files=tuple(
            each
            for each in image.removed_files
            if image.tree.files.get(each.pattern) in (None, Removed())
        ),
        library_folders=tuple(configured_folders(image)),
        gaps=unique((*image.unchecked, *of_installs, *at_the_end)),
        conda=CondaEnvironment(conda) if conda else None,
    )

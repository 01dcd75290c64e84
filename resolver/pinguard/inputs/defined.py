"""From compose files, bake files and workflows to the builds that they define."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from pinguard.definitions.definition import MAX_BUILDS, Definition, Read
from pinguard.dockerfile.builds import ImageRecipe, full_name
from pinguard.dockerfile.discovery import find_files
from pinguard.dockerfile.text import is_known, printable
from pinguard.inputs.reader import InputReader
from pinguard.model.architecture import FROM_DOCKER
from pinguard.model.build import Build, UncheckedStep
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.text import listed, one_line
from pinguard.project.git_root import git_root, leaves_repository
from pinguard.project.names import BUILD_ACTION, is_bake, is_compose, is_workflow
from pinguard.project.text import read_text, shown, source_of


def read_defined(path: Path, reader: InputReader) -> list[Build]:
    builds, skipped = builds_of(_definitions(path), reader)
    if builds:
        return with_skipped(builds, skipped)
    if skipped:
        raise PinguardError(skipped[0].reason, source=skipped[0].source)
    raise PinguardError("builds no image", hint="name a Dockerfile", source=source_of(path))


def find_definitions(folder: Path) -> Iterator[Read]:
    workflows = sorted(filter(is_workflow, folder.glob(".github/workflows/*")))
    for path in (*find_files(folder, lambda p: is_compose(p) or is_bake(p)), *workflows):
        try:
            # Most workflows, and many compose files, build nothing and need no parsing.
            sign = BUILD_ACTION if path in workflows else "build" if is_compose(path) else ""
            if ".override." not in path.name and sign in read_text(path):
                yield from _definitions(path)
        except PinguardError as error:
            yield error


def with_defined_args(path: Path, builds: list[Build], reader: InputReader) -> list[Build]:
    """For a Dockerfile whose FROM has no default, the builds that give it arguments."""
    found = find_definitions(git_root(path) or path.parent)
    with_args = (each for each in found if isinstance(each, Definition) and each.args)
    own = (each for each in with_args if each.dockerfile.resolve() == path.resolve())
    return builds_of(own, reader)[0] or builds


def builds_of(read: Iterable[Read], reader: InputReader) -> tuple[list[Build], list[UncheckedStep]]:
    """Builds that come out the same are kept once, under all their names."""
    builds: list[tuple[Build, list[str]]] = []
    errors, read = [], list(read)
    reader.own_images |= _own_images(read, reader)
    for each in read:
        if isinstance(each, PinguardError):
            errors.append(each)
            continue
        for name, platform in _platforms(each, reader):
            try:
                found = _read(each, platform, reader)
            except PinguardError as error:
                errors.append(
                    PinguardError(f"{name}: {error.message}", source=error.source or each.source)
                )
                continue
            for build in found:
                same = next((names for other, names in builds if other == build), None)
                if same is None:
                    builds.append((build, [name]))
                elif name not in same:
                    same.append(name)
    skipped = (UncheckedStep(one_line(e.message), e.source, python_packages=False) for e in errors)
    named = [replace(build, name=one_line(listed(names, limit=3))) for build, names in builds]
    return [_told_apart(build, named) for build in named], list(dict.fromkeys(skipped))


def _told_apart(build: Build, builds: Sequence[Build]) -> Build:
    """Services of several compose files often have one name."""
    if any(each.name == build.name and each.dockerfile != build.dockerfile for each in builds):
        return replace(build, name=f"{build.name} ({shown(build.dockerfile or Path())})")
    return build


def _own_images(read: Iterable[Read], reader: InputReader) -> dict[str, ImageRecipe]:
    """A name that two different builds claim stands for neither."""
    claims: dict[str, list[ImageRecipe]] = {}
    for each in (each for each in read if isinstance(each, Definition)):
        args = {name: value for name, value in each.args.items() if is_known(value)}
        recipe = ImageRecipe(
            each.dockerfile, {**args, **reader.build_args}, each.stage, each.context
        )
        for tag in filter(is_known, each.tags):
            claims.setdefault(full_name(tag), []).append(recipe)
    return {name: first for name, (first, *rest) in claims.items() if all(r == first for r in rest)}


def with_skipped(builds: list[Build], skipped: Sequence[UncheckedStep]) -> list[Build]:
    """The first build that installs something reports them."""
    first = next((each for each in builds if each.steps), builds[0])
    return [replace(b, gaps=(*b.gaps, *skipped)) if b is first else b for b in builds]


def _definitions(path: Path) -> list[Read]:
    # Each reader is imported when a file needs it, to keep the start fast.
    if path.suffix.lower() in (".hcl", ".json"):
        from pinguard.definitions.bake import read_bake as read
    elif is_workflow(path):
        from pinguard.definitions.workflow import read_workflow as read
    else:
        from pinguard.definitions.compose import read_compose as read
    found = list(islice(read(path), MAX_BUILDS + 1))
    if len(found) > MAX_BUILDS:
        raise LimitError(f"defines more than {MAX_BUILDS} builds", source=source_of(path))
    return [_checked(each, path) if isinstance(each, Definition) else each for each in found]


def _checked(definition: Definition, path: Path) -> Read:
    dockerfile, context = definition.dockerfile, definition.context
    texts = (dockerfile.name, *context.parts, *dockerfile.parts, definition.stage or "")
    if unevaluated := [printable(text) for text in texts if not is_known(text)]:
        problem = f"{unevaluated[0]} cannot be evaluated"
    elif not os.path.isdir(context):
        problem = "its context is not a folder of the project"
    elif leaves_repository(context, path) or leaves_repository(dockerfile, path):
        problem = "its context or Dockerfile lies outside the repository"
    elif not os.path.isfile(dockerfile):
        problem = f"there is no {shown(dockerfile)}"
    else:
        return replace(definition, dockerfile=Path(shown(dockerfile)), context=Path(shown(context)))
    return PinguardError(f"{definition.name}: {problem}", source=definition.source)


def _platforms(definition: Definition, reader: InputReader) -> list[tuple[str, str | None]]:
    """With the name of the build for each. `--arch` replaces them."""
    platforms = definition.platforms
    if "TARGETPLATFORM" in reader.build_args or not platforms:
        return [(definition.name, None)]
    return [(f"{definition.name} {p}" if platforms[1:] else definition.name, p) for p in platforms]


def _read(definition: Definition, platform: str | None, reader: InputReader) -> list[Build]:
    args, arch = dict(definition.args), None
    if platform:
        system, _, machine = platform.lower().partition("/")
        machine = machine.partition("/")[0]
        arch = FROM_DOCKER.get(machine, machine)
        if system != "linux" or arch not in FROM_DOCKER.values():
            raise PinguardError(f"pinguard does not check {platform}")
        args["TARGETPLATFORM"] = f"linux/{machine}"
    args |= reader.build_args

    stage, context = reader.stage or definition.stage, reader.context or definition.context

    def read(build_args: dict[str, str]) -> list[Build]:
        chosen = replace(reader, build_args=build_args, stage=stage, context=context)
        return chosen.dockerfile(definition.dockerfile)

    known = {name: value for name, value in args.items() if is_known(value)}
    builds = read(known)

    def matters(name: str) -> bool:
        """Most such values are a commit or a date, which change no install."""
        with suppress(PinguardError):
            others = read(known | {name: args[name]})
            return [replace(b, env={}) for b in others] != [replace(b, env={}) for b in builds]
        return True

    gaps = tuple(
        UncheckedStep(
            one_line(f"{name}={printable(value)} cannot be evaluated, so it is taken as not given"),
            definition.source,
            hint=f"give --build-arg {name}=VALUE",
        )
        for name, value in args.items()
        if name not in known and matters(name)
    )
    # x86_64 is what a build with no platform gets, and the two must compare equal.
    arch = None if arch == "x86_64" else arch
    return [replace(b, arch=b.arch or arch, gaps=(*b.gaps, *gaps)) for b in builds]

"""From options and a build to the target that is meant."""

from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from pinguard.api.hardware import named_hardware
from pinguard.api.options import Options
from pinguard.model.architecture import DOCKER_NAMES
from pinguard.model.build import Build, PythonChoice
from pinguard.model.config import Config
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.target import Target
from pinguard.targets.mpi import find_mpi

if TYPE_CHECKING:
    from pinguard.net.client import Client


def find_target(
    options: Options,
    config: Config,
    build: Build | None = None,
    client: "Client | None" = None,
    *,
    assume: bool = False,
) -> Target:
    """With `assume`, an image that cannot be seen gives a target that is `unseen`, not an error."""
    build = build or Build()
    if options.python and "/" not in options.python:
        build = replace(build, python=replace(build.python, version=options.python))
    options = replace(options, arch=options.arch or build.arch)
    target = _named(options, config, build, client)
    if target and target.unseen and not assume:
        raise target.unseen
    hardware = named_hardware(options, detect=target is None)
    target = target or _this_system(options)
    if build.dockerfile or build.conda:
        from pinguard.targets.extend import extend

        target = extend(target, build)
        if build.builder_image is not None:
            # Source builds use the compiler of the stage in which they run.
            nvcc = None
            with suppress(PinguardError):
                nvcc = _image(build.builder_image, options, config, build.python, client).nvcc
            target = replace(target, nvcc=nvcc, nvcc_known=nvcc is not None)
    target = replace(target, hardware=hardware)
    return replace(target, mpi=find_mpi(target))


def _named(
    options: Options, config: Config, build: Build, client: "Client | None"
) -> Target | None:
    # The Python of an environment file is yet to be installed, so no file system has it.
    python = options.python or (build.python.version if build.dockerfile else None)
    if options.root is not None:
        from pinguard.targets.root import read_root

        return read_root(options.root, python=python, arch=options.arch)
    if options.snapshot is not None:
        from pinguard.targets.snapshot.file import load_snapshot

        return load_snapshot(options.snapshot, python=python, arch=options.arch)
    if options.image is not None:
        return _image(options.image, options, config, build.python, client)
    if build.image is None:
        if build.dockerfile is None:
            return None
        return _unseen("an unnamed image", _unnamed(build), options, build.python)
    try:
        target = _image(build.image, options, config, build.python, client)
    except PinguardError as error:
        raise _at_from(error, build) from error
    return replace(target, unseen=target.unseen and _at_from(target.unseen, build))


def _at_from(error: PinguardError, build: Build) -> PinguardError:
    return error.at(error.source or build.image_source)


def _unnamed(build: Build) -> PinguardError:
    reasons = (step.reason for step in build.gaps if step.source == build.image_source)
    return PinguardError(
        next(reasons, "the Dockerfile names no base image"),
        hint="name the image with --image, or give its ARG with --build-arg",
        source=build.image_source,
    )


def _unseen(image: str, why: PinguardError, options: Options, python: PythonChoice) -> Target:
    from pinguard.targets.catalogue import assume

    return assume(image, why, arch=options.arch, python=python)


def _this_system(options: Options) -> Target:
    from pinguard.targets.system import read_system

    target = read_system(python=options.python)
    if options.arch and options.arch not in (target.arch, DOCKER_NAMES.get(target.arch)):
        message = f"this system is {target.arch}, not {options.arch}"
        raise PinguardError(message, hint="name an image of that architecture with --image")
    return target


def _image(
    image: str, options: Options, config: Config, python: PythonChoice, client: "Client | None"
) -> Target:
    from pinguard.targets.catalogue import UnknownImageError, describe, facts_for
    from pinguard.targets.described.pythons import choose_python

    facts = facts_for(image, config.images)
    if facts and facts.snapshot:
        from pinguard.targets.snapshot.file import load_snapshot

        version = options.python or python.version
        return load_snapshot(facts.snapshot, python=version, arch=options.arch)
    if options.python and "/" in options.python:
        message = f"--python {options.python} is a path, and the files of {image} are not read"
        raise PinguardError(message, hint="give a version, such as --python 3.12")
    try:
        return describe(image, arch=options.arch, python=python, facts=config.images)
    except UnknownImageError as unknown:
        try:
            return _from_registry(image, options, python, client)
        except UnknownImageError as error:
            why: PinguardError = error
        except PinguardError as error:
            message = f"{unknown.message}, and its registry did not help: {error.message}"
            why = error.reworded(message, hint=unknown.hint)
        unanswered = isinstance(why, UnreachableError | UnknownImageError)
        if unknown.closest and unanswered:
            return choose_python(unknown.closest, python)
        # An --image that its registry denies, or that is nearly a known one, may be misspelt.
        if image == options.image and (unknown.suspect or not unanswered):
            raise why from None
        return _unseen(image, why, options, python)


def _from_registry(
    image: str, options: Options, python: PythonChoice, client: "Client | None"
) -> Target:
    from pinguard.net.client import Client
    from pinguard.targets.catalogue import describe_config
    from pinguard.targets.oci.registry import read_config
    from pinguard.wheels.cache.store import Cache

    opened = nullcontext(client) if client else Client(offline=options.offline)
    with opened as client, closing(Cache()) as cache:
        found = read_config(client, image, options.arch, cache=cache, max_age=options.max_age)
    return describe_config(
        image, found.env, found.history, found.labels, arch=found.arch, python=python
    )

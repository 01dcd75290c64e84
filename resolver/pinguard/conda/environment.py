"""Give a build the packages of its conda environment, or say why they are not known."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib.util import find_spec

from pinguard.conda.archives import read_package
from pinguard.conda.channels import MIRROR_HINT, mirrored, own_settings, without_token
from pinguard.data import table
from pinguard.dockerfile.knowledge import is_one_of
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.dockerfile.state import unchecked_step
from pinguard.model.build import Build
from pinguard.model.conda import (
    SUBDIRS,
    CondaEnvironment,
    CondaPackage,
    CondaSpec,
    CondaStep,
)
from pinguard.model.errors import LimitError, PinguardError, UnreachableError
from pinguard.model.target import Target
from pinguard.model.text import listed, one_line
from pinguard.net.client import Client
from pinguard.project.reading import unique
from pinguard.wheels.cache.store import Cache

MAX_PACKAGES = 5000
PACKAGES_AT_ONCE = 16
EXTRA_HINT = "install pinguard[conda], which solves it with py-rattler"

_RELEASE = re.compile(r"\d+(\.\d+)*")


def with_packages(build: Build, target: Target, client: Client, before: datetime | None) -> Build:
    """`target` is the build's own, before its conda packages are known."""
    conda = build.conda
    assert conda
    steps = [_for_target(step, target) for step in conda.steps]
    try:
        packages = _read_all(_urls(steps, target, client, before), client)
    except PinguardError as error:
        return _unsolved(build, conda, target, error)
    python = next(
        (_RELEASE.match(each.version) for each in packages if each.name == "python"), None
    )
    choice = build.python
    if python and steps[0].creates and not (choice.version or "").endswith("t"):
        choice = replace(choice, version=python[0])
    notes = () if steps[-1].is_locked else (_note(steps[-1], len(packages)),)
    return replace(build, python=choice, conda=replace(conda, packages=packages, notes=notes))


def _for_target(step: CondaStep, target: Target) -> CondaStep:
    """This machine's settings say where the channels are, since it is the one that asks them."""
    own = own_settings()
    settings = step.settings | replace(own, channels=None, strict=None)
    settings = replace(settings, channels=settings.channels or own.channels or ("conda-forge",))
    specs = step.specs
    # conda keeps the minor release of a Python that is there.
    if not step.creates and not any(spec.name == "python" for spec in specs):
        specs += (CondaSpec(f"python={target.python.minor}"),) * (not step.is_locked)
    cuda = step.cuda
    if cuda is None:
        newest = list(table("drivers")["toolkits"])[-1]
        usual = target.hardware.driver_cuda or target.cuda or newest
        cuda = os.environ.get("CONDA_OVERRIDE_CUDA", ".".join(str(usual).split(".")[:2]))
    return replace(step, specs=specs, settings=settings, cuda=cuda)


def _urls(
    steps: list[CondaStep], target: Target, client: Client, before: datetime | None
) -> list[str]:
    if not target.python.rpath:
        raise PinguardError("the image's own conda is not known")
    for step in steps:
        if step.unknown:
            raise PinguardError(step.unknown)
        if target.arch not in SUBDIRS or (step.specs and not step.specs_for(target.arch)):
            raise PinguardError(f"it has no package for {SUBDIRS.get(target.arch, target.arch)}")
        if step.cuda and not _RELEASE.fullmatch(step.cuda):
            raise PinguardError(f"{step.cuda!r} is not a release of CUDA")
    specs = [(spec, step) for step in steps for spec in step.specs_for(target.arch)]
    if len(specs) > MAX_PACKAGES:
        raise LimitError(f"it names more than {MAX_PACKAGES:,} packages")
    if all(spec.is_file for spec, _ in specs):
        return list({s.name: mirrored(s.text, step.settings) for s, step in specs}.values())
    if any(spec.is_file or "/" in spec.name or spec.name[:1] == "." for spec, _ in specs):
        raise PinguardError("a solve beside packages that are given as files is not followed")
    if not find_spec("rattler"):
        raise PinguardError("pinguard is installed without its `conda` extra", hint=EXTRA_HINT)
    from pinguard.conda.solver import solve

    return solve(steps, target, client, before)


def _read_all(urls: list[str], client: Client) -> tuple[CondaPackage, ...]:
    with Cache() as cache, ThreadPoolExecutor(PACKAGES_AT_ONCE, "pinguard-conda") as pool:
        # At the first error, `map` cancels what has not begun.
        return tuple(pool.map(partial(read_package, client, cache), urls))


def _note(step: CondaStep, count: int) -> str:
    driver = f"a driver for CUDA {step.cuda}" if step.cuda else "no GPU driver"
    return f"conda's {count} packages were solved with {driver} (`__cuda`), and are not judged"


def _unsolved(build: Build, conda: CondaEnvironment, target: Target, error: PinguardError) -> Build:
    """Python and its tools alone change nothing about the wheels, so they need no finding."""
    cause = one_line(without_token(error.message))
    unreachable = isinstance(error, UnreachableError)
    hint = error.hint or (MIRROR_HINT if unreachable else None)
    gaps = []
    for step in conda.steps:
        names = unique(spec.name for spec in step.specs_for(target.arch) or step.specs)
        others = [name for name in names if not is_one_of("conda.own_packages", name)]
        if others or step.unknown:
            gpu = any(is_about_gpus(n) or is_one_of("conda.gpu_packages", n) for n in others)
            what = f" ({listed(others, limit=4)})" if others else ""
            gap = unchecked_step(
                f"conda's packages{what} are not known: {cause}",
                error.source or step.source,
                system=True,
                gpu=gpu or bool(step.unknown),
            )
            gaps.append(replace(gap, unreachable=unreachable, hint=hint))
    outage = UnreachableError(cause, hint=hint) if unreachable and gaps else None
    specs = [spec for step in conda.steps for spec in step.specs_for(target.arch)]
    locked = (s.version for s in specs if s.name == "python" and s.is_file)
    python = replace(build.python, version=next(locked, build.python.version))
    conda = replace(conda, outage=outage)
    return replace(build, python=python, gaps=(*build.gaps, *gaps), conda=conda)

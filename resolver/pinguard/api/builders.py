"""Look up the images of the stages that choose wheels for a later stage."""

from dataclasses import replace

from pinguard.api.options import Options
from pinguard.model.build import (
    BUILD_MACHINE,
    Build,
    Builder,
    PythonChoice,
    Transfer,
    UncheckedStep,
)
from pinguard.model.config import Config
from pinguard.model.errors import PinguardError
from pinguard.model.target import Target


def with_builders(build: Build, options: Options, config: Config) -> Build:
    builders = dict.fromkeys(step.builder for step in build.steps if step.builder)
    if not builders:
        return build
    found = {each: _looked_up(each, build, options, config) for each in builders}
    python, gaps = build.python, list(build.gaps)
    for each in found.values():
        if each.target is None and each.image:
            reason = (
                f"{each.image} is unknown, so its stage's wheels were chosen for the final image"
            )
            gaps.append(UncheckedStep(reason, each.source))
        elif each.target and each.python and each.transfer is Transfer.PREFIX:
            is_exact = options.root or options.snapshot
            if not (python.version or is_exact):
                python = replace(python, version=each.target.python.minor)
    steps = (replace(s, builder=found[s.builder]) if s.builder else s for s in build.steps)
    return replace(build, steps=tuple(steps), python=python, gaps=tuple(dict.fromkeys(gaps)))


def _looked_up(builder: Builder, build: Build, options: Options, config: Config) -> Builder:
    arch = options.arch or build.arch
    if builder.arch:
        # Most build machines are x86_64, which the catalogue takes by default.
        arch = None if builder.arch == BUILD_MACHINE else builder.arch
    python = None if options.python else builder.python
    target = _described(builder.image, arch, python or PythonChoice(), config)
    pythons = None
    if target and python and not (options.root or options.snapshot):
        final = _described(options.image or build.image or "", arch, PythonChoice(), config)
        pythons = _pythons(build, final, builder, target) if final else None
    return replace(builder, target=target, python=python, final_pythons=pythons)


def _described(image: str, arch: str | None, python: PythonChoice, config: Config) -> Target | None:
    from pinguard.targets.catalogue import describe

    try:
        return describe(image, arch=arch, python=python, facts=config.images)
    except PinguardError:
        return None


def _pythons(build: Build, final: Target, builder: Builder, there: Target) -> frozenset[str] | None:
    from pinguard.targets.described.pythons import distribution_python

    if builder.final_pythons is None or final.distro is None:
        return None
    versions = {final.python.minor, *builder.final_pythons}
    # The final image may also have its distribution's Python, in /usr/bin.
    own = distribution_python(final).release[:2]
    has_it = any("python" in package.name for package in build.os_packages)
    from_os = not (builder.python and builder.python.version and builder.python.provider == "image")
    if there.python.version.release[:2] == own and (has_it or from_os):
        versions.add(there.python.minor)
    return frozenset(versions)

"""What the libraries of one wheel need and offer."""

import re
from contextlib import suppress
from dataclasses import replace

from packaging.version import Version

from pinguard.api.options import Options
from pinguard.api.run import open_repository
from pinguard.api.single import Single, gpu_architectures, single
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.inspection import Inspection
from pinguard.solve.explain import UnresolvableError
from pinguard.verdict.checker import CheckResult
from pinguard.verdict.loading.linker import linker_for
from pinguard.verdict.loading.tree import library_trees


def inspect(what: str, options: Options | None = None) -> Inspection:
    """`what` is a wheel's path or URL, or a requirement."""
    options = options or Options()
    with open_repository(options, go_on=False) as repository:
        one = _retargeted(single(what, options, repository))
        result = _checked(one)
        if not result.packages:
            raise PinguardError(result.findings[0].message)
        distribution, package = result.distributions[one.name], result.packages[0]
        if distribution.unread:
            message = f"{package.name} {package.version} has no wheel to read"
            raise PinguardError(f"{message}: {distribution.unread}")
        libraries = library_trees(distribution, linker_for(result.environment, result.facts))
        is_local = distribution.artifact and distribution.artifact.url.startswith("file:")
        if one.target.hardware.gpus or is_local:
            package = replace(package, architectures=gpu_architectures(result, distribution))
            libraries = [
                replace(each, architectures=gpu_architectures(result, distribution, each.path))
                for each in libraries
            ]
        return Inspection(one.target, package, tuple(libraries), repository.bytes_downloaded)


def _checked(one: Single) -> CheckResult:
    """A wheel's own libraries can be shown even where its dependencies cannot be had."""
    with suppress(UnresolvableError, UnreachableError):
        return one.solver().solve(only=[one.name]).result
    return one.solver(no_deps=True).solve().result


def _retargeted(one: Single) -> Single:
    """A wheel that is named by file is checked for its own Python, unless the user chose one."""
    url, target = one.line.requirement.url, one.target
    abis = {tag.abi for tag in one.repository.direct(url).tags} if url else ()
    minors = {f"3.{found[1]}" for abi in abis if (found := re.fullmatch(r"cp3([0-9]+)m?", abi))}
    if one.options.python or not minors or target.python.minor in minors:
        return one
    python = replace(target.python, version=max(map(Version, minors)))
    note = f"the wheel is for Python {python.minor}, and the target has {target.python.minor}"
    return replace(one, target=replace(target, python=python, notes=(*target.notes, note)))

"""What the libraries of one wheel need and offer."""

from dataclasses import replace

from pinguard.api.options import Options
from pinguard.api.run import open_repository
from pinguard.api.single import gpu_architectures, single
from pinguard.model.errors import PinguardError
from pinguard.model.inspection import Inspection
from pinguard.verdict.tree import library_trees


def inspect(what: str, options: Options | None = None) -> Inspection:
    """`what` is a wheel's path or URL, or a requirement."""
    options = options or Options()
    with open_repository(options) as repository:
        wanted = single(what, options, repository)
        solver = wanted.solver()
        outcome = solver.solve(only=[wanted.name]).outcome
        if not outcome.packages:
            raise PinguardError(f"{what} names no wheel for this target")
        distribution, package = outcome.distributions[wanted.name], outcome.packages[0]
        if distribution.unread:
            raise PinguardError(f"{package.name} {package.version} has no wheel for this target")
        libraries = library_trees(distribution, outcome.trial.linkage)
        is_local = distribution.artifact and distribution.artifact.url.startswith("file:")
        if wanted.target.hardware.gpus or is_local:
            judge = solver.judge
            package = replace(package, architectures=gpu_architectures(judge, distribution))
            libraries = [
                replace(each, architectures=gpu_architectures(judge, distribution, each.path))
                for each in libraries
            ]
        return Inspection(wanted.target, package, tuple(libraries), repository.bytes_downloaded)

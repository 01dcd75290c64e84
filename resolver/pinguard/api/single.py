"""What `releases` and `inspect` share: one requirement, checked one release at a time."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.api.options import Options
from pinguard.api.results import checker_for
from pinguard.api.settings import chosen_targets, find_config, over, with_index_options
from pinguard.api.target import find_target
from pinguard.model.build import RequirementLine, Step
from pinguard.model.config import Config
from pinguard.model.distribution import Distribution
from pinguard.model.errors import PinguardError
from pinguard.model.markers import Markers
from pinguard.model.target import Target
from pinguard.project.requirements import read_requirements
from pinguard.project.specs import parse_requirement
from pinguard.solve.solver import Solver
from pinguard.verdict.checker import CheckResult
from pinguard.verdict.checks.gpu_code import architectures
from pinguard.wheels.repository import Repository


@dataclass(frozen=True)
class Single:
    repository: Repository
    options: Options
    config: Config
    target: Target
    step: Step

    @property
    def line(self) -> RequirementLine:
        return self.step.demands[0]

    @property
    def name(self) -> NormalizedName:
        return canonicalize_name(self.line.requirement.name)

    def solver(self, *, no_deps: bool = False) -> Solver:
        no_deps = no_deps or self.step.no_deps
        checker = checker_for(self.target, self.options, self.config, self.repository)
        return Solver(
            self.repository,
            checker,
            [replace(self.step, no_deps=no_deps)],
            offline_ok=self.options.offline_ok,
            partial=no_deps,
            fresh=self.name,
        )


def single(text: str, options: Options, repository: Repository) -> Single:
    config = find_config((), options)
    named = chosen_targets(config, options.targets)[0] if options.targets else config.defaults
    options = over(options, named)
    reading = parse_requirement(text)
    if len(reading.step.demands) != 1 or reading.step.projects:
        reason = f": {reading.gaps[0].reason}" if reading.gaps else ""
        raise PinguardError(f"{text} does not name one package on an index, or a wheel{reason}")
    files = (
        read_requirements(Path(path), constraints=True, env=os.environ)
        for path in options.constraint_files
    )
    constraints = tuple(each for file in files for each in file.step.constraints)
    step = with_index_options(replace(reading.step, constraints=constraints), options)
    target = find_target(options, config, client=repository.client)
    if not Markers(target).applies(step.demands[0].requirement):
        raise PinguardError(f"{text} does not apply to this target")
    return Single(repository, options, config, target, step)


def gpu_architectures(
    result: CheckResult, distribution: Distribution, path: str | None = None
) -> tuple[str, ...]:
    return result.facts.complete(lambda: architectures(distribution, result.facts, path))

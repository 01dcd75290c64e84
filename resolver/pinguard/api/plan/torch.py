"""Choose torch's build by the shipped table, since reading one that fails costs most of a wheel."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version

from pinguard.data import table
from pinguard.model.build import RequirementLine, Step
from pinguard.model.finding import Finding
from pinguard.model.gpu import AMD, NVIDIA
from pinguard.model.patterns import matches
from pinguard.model.torch_builds import (
    TorchBuild,
    is_torch_family,
    torch_build,
    torch_builds,
    torch_index,
)
from pinguard.solve.candidates import Choice
from pinguard.solve.install import Installation
from pinguard.solve.solver import Solver
from pinguard.verdict.checks import driver, gpu_code, gpu_vendor
from pinguard.verdict.gpu.builds import toolkit_named_in
from pinguard.wheels.metadata import InvalidMetadataError


@dataclass
class TorchChoice:
    solver: Solver
    installation: Installation
    """What the requirements give as they stand."""

    @property
    def name(self) -> NormalizedName:
        return NormalizedName(table("plan")["torch"]["name"])

    @cached_property
    def failures(self) -> list[Finding]:
        """Why the build that an installer takes will not do. Empty if it may, or there is none."""
        choice = self.installation.choices.get(self.name)
        if choice is None or choice.step is None:
            return []
        return [replace(each, version=choice.version) for each in self._failures_of(choice)]

    @cached_property
    def fallback(self) -> Version | None:
        """The newest release on the user's own indexes that may run on the machines."""
        newest = self.installation.choices[self.name].version
        if any(gpu.vendor == AMD for gpu in self.solver.checker.target.hardware.gpus):
            return None
        dry_run = self.solver.dry_run
        for version in dry_run.offered(self.name, self.installation, allowed=True):
            builds = [b for b in torch_builds(self.name) if b.version.public == version.public]
            if version < newest and not (builds and all(map(self._check, builds))):
                choices = dry_run.finders[0].choices(self.name, SpecifierSet(f"==={version}"))
                with suppress(InvalidMetadataError):
                    if not self._failures_of(next(choices)):
                        return version
        return None

    def capped(self, step: Step) -> Step:
        cap = RequirementLine(Requirement(f"{self.name}<={self.fallback and self.fallback.public}"))
        return replace(step, constraints=(*step.constraints, cap))

    def from_its_own_index(self, step: Step) -> Iterator[tuple[Version, str, Step]]:
        """For each release that is newer than `fallback`, the build with the oldest toolkit that
        serves, its index, and the step that installs it.
        """
        target = self.solver.checker.target
        if step.indexes.no_index or target.arch != "x86_64":
            return
        newest = Version(self.installation.choices[self.name].version.public)
        before, finder = step.indexes.exclude_newer, self.solver.dry_run.finders[0]
        step = replace(step, demands=tuple(map(_any_build, step.demands)))
        step = replace(step, constraints=tuple(map(_any_build, step.constraints)))
        lines = finder.applying((*step.demands, *step.constraints), [self.name])
        tag = f"cp{target.python.minor.replace('.', '')}"
        for release, builds in groupby(torch_builds(self.name), lambda each: each.version.public):
            if self.fallback and Version(release) <= self.fallback:
                return
            if Version(release) > newest or any(
                release not in r.requirement.specifier for r in lines
            ):
                continue
            usable = (
                b for b in builds if tag in b.wheel_tags and not (before and b.released > before)
            )
            if build := min(filter(self._serves, usable), key=_toolkit_release, default=None):
                yield build.version, *_with_build(step, build)

    def _serves(self, build: TorchBuild) -> bool:
        toolkit = toolkit_named_in(str(build.version.local))
        # The table states no architectures for ROCm, which leaves them to the check.
        is_stated = toolkit and (build.architectures or toolkit.vendor != NVIDIA.toolkit)
        return bool(is_stated) and not self._check(build)

    def _failures_of(self, choice: Choice) -> list[Finding]:
        label = choice.version.local or self._label(choice)
        build = torch_build(self.name, Version(f"{choice.version.public}+{label or 'none'}"))
        return self._check(build) if build else []

    def _label(self, choice: Choice) -> str | None:
        """A build on PyPI has no local version, but pins its CUDA."""
        for wanted in choice.metadata(self.solver.dry_run.repository).requires:
            pinned = re.fullmatch(r"==(\d+)\.(\d+).*", str(wanted.specifier))
            if pinned and matches(wanted.name, tuple(table("plan")["torch"]["cuda-from"])):
                return f"cu{pinned[1]}{pinned[2]}"
        return None

    def _check(self, build: TorchBuild) -> list[Finding]:
        checks = (driver.check, gpu_code.check, gpu_vendor.check)
        stated = build.distribution("it is known from a table")
        return self.solver.checker.check([stated], [self.name], checks=checks).failures


def _toolkit_release(build: TorchBuild) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", str(build.version.local))))


def _any_build(line: RequirementLine) -> RequirementLine:
    """`torch==2.8.0` for `torch==2.8.0+cu128`."""
    wanted = line.requirement
    if wanted.url or not is_torch_family(canonicalize_name(wanted.name)):
        return line
    return replace(line, requirement=Requirement(re.sub(r"\+[\w.]+", "", str(wanted), count=1)))


def _with_build(step: Step, build: TorchBuild) -> tuple[str, Step]:
    """The index takes the place of any other of PyTorch's, and stays on the user's mirror."""
    indexes, label = step.indexes, str(build.version.local)
    url = table("plan")["torch"]["index"].format(label=label)
    for own in filter(None, (indexes.index_url, *indexes.extra_index_urls)):
        if (known := torch_index(own)) and known.label and known.stable:
            url = label.join(own.rsplit(known.label, 1))
    others = (each for each in indexes.extra_index_urls if not torch_index(each))
    main = None if torch_index(indexes.index_url or "") else indexes.index_url
    exactly = RequirementLine(Requirement(f"{build.name}=={build.version}"))
    indexes = replace(indexes, index_url=main, extra_index_urls=(*others, url))
    return url, replace(step, indexes=indexes, constraints=(*step.constraints, exactly))

"""Wheels that the build makes itself. Installing them installs what they were made from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from pinguard.dockerfile.tree import Listed, Tree, absolute
from pinguard.model.build import Step
from pinguard.project.reading import Reading

WHEELS = "*.whl"
"""The one name under which a folder holds all the wheels that the build has made in it."""


@dataclass
class Prebuilt:
    readings: list[Reading] = field(default_factory=list)

    def take(self, tree: Tree, folder: str) -> bool:
        """Add the wheels that an earlier step left there, and say whether there are any."""
        file = tree.get(absolute(folder, WHEELS))
        if isinstance(file, Listed):
            self.readings += [reading for reading in file.readings if reading not in self.readings]
        return isinstance(file, Listed)

    def steps(self, install: Step) -> Iterator[Reading]:
        """Dependencies come along unless both the making and the installing leave them out."""
        for reading in self.readings:
            no_deps = install.no_deps and reading.step.no_deps
            demands = () if no_deps and reading.step.projects else reading.step.demands
            yield replace(reading, step=replace(reading.step, no_deps=no_deps, demands=demands))

    def remainder(self, install: Step) -> Step:
        """What it must find elsewhere. With `--no-index`, everything was resolved back there."""
        if self.readings and install.indexes.no_index:
            return replace(install, demands=())
        steps = [reading.step for reading in self.readings]
        built = {canonicalize_name(d.requirement.name) for step in steps for d in step.demands}
        built.update(name for step in steps for name in step.projects)
        rest = (d for d in install.demands if canonicalize_name(d.requirement.name) not in built)
        return replace(install, demands=tuple(rest))

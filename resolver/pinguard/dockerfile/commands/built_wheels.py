"""Wheels that the build has made. Installing them installs what they were made from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from pinguard.dockerfile.paths import absolute
from pinguard.dockerfile.tree import (
    WHEELS,
    Exported,
    StageTree,
)
from pinguard.model.build import Step
from pinguard.project.reading import Reading


@dataclass
class BuiltWheels:
    readings: list[Reading] = field(default_factory=list)
    named: bool = False
    """They are given by path, so the installer cannot take others from an index."""

    def take(self, tree: StageTree, folder: str) -> bool:
        """Add the wheels that an earlier step left there, and say whether there are any."""
        file = tree.get(absolute(folder, WHEELS))
        if isinstance(file, Exported):
            self.readings += [reading for reading in file.readings if reading not in self.readings]
        return isinstance(file, Exported)

    def steps(self, install: Step) -> Iterator[Reading]:
        """Dependencies come along unless both the making and the installing leave them out."""
        for reading in self.readings:
            no_deps = install.no_deps and reading.step.no_deps
            requirements = () if no_deps and reading.step.projects else reading.step.demands
            maker = None if reading.step.no_deps and reading.step.projects else reading.step.builder
            if maker:
                chooses = maker.chooses and (self.named or install.indexes.no_index)
                only_named = reading.step.no_deps and not (no_deps or install.indexes.no_index)
                maker = replace(maker, chooses=chooses, only_named=only_named)
            step = replace(reading.step, no_deps=no_deps, demands=requirements, builder=maker)
            yield replace(reading, step=step)

    def remainder(self, install: Step) -> Step:
        """The requirements that these wheels do not meet. With `--no-index` there are none."""
        if self.readings and install.indexes.no_index:
            return replace(install, demands=())
        steps = [reading.step for reading in self.readings]
        built = {d.name for step in steps for d in step.demands}
        built.update(name for step in steps for name in step.projects)
        rest = (d for d in install.demands if d.name not in built)
        return replace(install, demands=tuple(rest))

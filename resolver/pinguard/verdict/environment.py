"""A set of packages on a target: what every check is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.build import Step, UncheckedStep
from pinguard.model.distribution import Distribution
from pinguard.model.target import Target
from pinguard.verdict.dependencies import Edge, reachable
from pinguard.verdict.rules import Rules


class StepChange(NamedTuple):
    """A step installs or uninstalls a distribution."""

    distribution: Distribution
    step: Step
    removes: bool
    fits: bool
    """An installer on the target would accept its tags."""


@dataclass(frozen=True)
class Environment:
    target: Target
    distributions: Mapping[NormalizedName, Distribution]
    """In the order of installation: of two that write one path, the later wins."""
    dependencies: Mapping[NormalizedName, frozenset[NormalizedName]]
    """Direct ones, under the target's markers and the extras that were asked for."""
    subjects: frozenset[NormalizedName]
    """The distributions to check. The others only provide libraries to them."""
    rules: Rules
    requested: frozenset[NormalizedName] = frozenset()
    """Named by the user, not brought along as a dependency."""
    imports: tuple[str, ...] = ()
    """Modules that the user relies on."""
    required: tuple[str, ...] = ()
    """Capabilities: `fp8`, `gpu-aware-mpi`."""
    partial: bool = False
    """The subjects' dependencies would be installed, but were left out and not read."""
    replaced: tuple[Distribution, ...] = ()
    """What came with the target and was then removed or upgraded."""
    unchecked_steps: tuple[UncheckedStep, ...] = ()
    """What else the build does, which may install further packages."""
    switches: frozenset[str] = frozenset()
    """The variables that are switched on for an install step."""
    changes: tuple[StepChange, ...] = ()
    """In the order of the steps. There are none for an installed environment."""
    requirements: Mapping[NormalizedName, tuple[Edge, ...]] = field(default_factory=dict)
    """`dependencies`, with their bounds."""
    own_code: Mapping[str, bytes] = field(default_factory=dict)
    """The project's own Python files, by path."""
    _reach: dict[NormalizedName, frozenset[NormalizedName]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @cached_property
    def checked(self) -> list[Distribution]:
        """The distributions of `subjects`, sorted by name."""
        return [self.distributions[name] for name in sorted(self.subjects)]

    @cached_property
    def installed_by(self) -> dict[NormalizedName, StepChange]:
        """For each distribution that a step installed, the last change."""
        last = {change.distribution.name: change for change in self.changes}
        return {n: c for n, c in last.items() if not c.removes and n in self.distributions}

    def reach(self, name: NormalizedName) -> frozenset[NormalizedName]:
        """The package itself and all that it depends on, at any depth."""
        if name not in self._reach:
            found = reachable([name], lambda each: self.dependencies.get(each, ()))
            self._reach[name] = frozenset(found)
        return self._reach[name]

"""The identifiers, requirements and candidates that resolvelib works with."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from resolvelib.structs import RequirementInformation

from pinguard.model.artifact import Artifact
from pinguard.model.build import RequirementLine
from pinguard.model.distribution import may_satisfy
from pinguard.solve.candidates import Choice
from pinguard.verdict.dependencies import is_exact

UNUSABLE = NormalizedName("<unusable>")
"""No package can have this name."""


class Identifier(NamedTuple):
    name: NormalizedName
    extras: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ResolverRequirement:
    key: Identifier
    specifier: SpecifierSet
    direct: Artifact | None = None
    line: RequirementLine | None = field(default=None, compare=False)
    reason: str = ""
    """For `UNUSABLE`: why the release that has this requirement cannot be installed."""
    met_by: list["Candidate | None"] = field(default_factory=lambda: [None], compare=False)
    """The last candidate that met it. resolvelib asks about each one in every round."""

    @cached_property
    def is_exact(self) -> bool:
        return bool(self.direct) or is_exact(self.specifier)


class Candidate(NamedTuple):
    key: Identifier
    choice: Choice | None
    """None where nothing is to be installed for it."""
    side: SpecifierSet | None = None

    def meets(self, requirement: ResolverRequirement) -> bool:
        if self.choice is None:
            return self.side is None or self.side == requirement.specifier
        if requirement.direct and requirement.direct != self.choice.artifact:
            return False
        return may_satisfy(self.choice.version, requirement.specifier)


Information = RequirementInformation[ResolverRequirement, Candidate]

"""One cause for which a package will not, or may not, work on a target."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.remedy import AddOsPackages, Advice, Fix, MoveRelease, Remedy
from pinguard.model.source import Source


class Verdict(str, Enum):
    """From best to worst."""

    OK = "ok"
    WARN = "warn"
    UNCHECKED = "unchecked"
    FAIL = "fail"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Kind(str, Enum):
    MISSING_LIBRARY = "missing-library"
    MISSING_VERSION = "missing-version"
    MISSING_SYMBOL = "missing-symbol"
    EXECUTABLE_STACK = "executable-stack"
    DRIVER_TOO_OLD = "driver-too-old"
    NO_GPU_CODE = "no-gpu-code"
    BUILD_MISMATCH = "build-mismatch"
    MISSING_CAPABILITY = "missing-capability"
    NOT_CHECKED = "not-checked"
    MISSING_MODULE = "missing-module"
    MISSING_NAME = "missing-name"
    ABI_MISMATCH = "abi-mismatch"
    FILE_CONFLICT = "file-conflict"
    BROKEN_REQUIREMENT = "broken-requirement"


class FixKind(Enum):
    """What the search for pins may move to fix a finding."""

    RELEASE = "release"
    """Another release of the package, or of its partner."""
    PARTNER = "partner"
    """Another release of its partner, whatever the release of the package."""
    SYSTEM = "system"
    """A package of the distribution. A pin helps only if the release before did without it."""
    OTHER = "other"
    """No pin helps: an ENV line, another image, another GPU."""


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Verdict
    package: NormalizedName | None
    """None for a finding about the target or about a build step."""
    version: Version | None
    message: str
    """`libfoo.so needs libcublas.so.13`."""
    file: str | None = None
    missing: tuple[str, ...] = ()
    detail: str | None = None
    """What the target has instead: `the image has the .so.12 of each`."""
    hint: str | None = None
    """`remedies` in words, without a `MoveRelease`. Given alone, it becomes their one `Advice`."""
    summary: str | None = None
    """The cause in a few words, for a title: `needs CUDA 13, the image has 12.9`."""
    mend: FixKind = FixKind.OTHER
    partner: NormalizedName | None = None
    """The two fail only together: either release may work beside another."""
    culprit: NormalizedName | None = None
    """The wheel whose library needs what is missing, if that is not the package's own."""
    source: Source | None = None
    chain: tuple[str, ...] = ()
    """From the user's requirement to the package's parent."""
    wheel: str | None = None
    remedies: tuple[Remedy, ...] = ()
    """Alternatives, the best first."""
    incidental: bool = False
    """Though unchecked, it leaves the result complete: an sdist that does not use the GPU, or a
    step that installs no Python package."""
    fixes: tuple[Fix, ...] = ()
    """The remedies that were checked in the user's own files, the best first."""
    machines: tuple[str, ...] = ()
    """Those of a fleet that it is about. Empty if it does not depend on the machine."""

    def __post_init__(self) -> None:
        if self.hint and not self.remedies:
            object.__setattr__(self, "remedies", (Advice(self.hint),))
        elif self.remedies and not self.hint:
            words = (str(each) for each in self.remedies if not isinstance(each, MoveRelease))
            object.__setattr__(self, "hint", "; or ".join(words) or None)

    @property
    def moves(self) -> tuple[MoveRelease, ...]:
        """The pins that together fix it."""
        return tuple(each for each in self.remedies if isinstance(each, MoveRelease))

    @property
    def needs_fix(self) -> bool:
        """It fails, or it runs only until it calls a compiler that the image lacks."""
        lacks_tool = self.kind is Kind.BUILD_MISMATCH and self.severity is Verdict.WARN
        has_package = any(isinstance(each, AddOsPackages) for each in self.remedies)
        return self.severity is Verdict.FAIL or (lacks_tool and has_package)

    def with_remedies(self, *remedies: Remedy | None) -> "Finding":
        return replace(self, hint=None, remedies=tuple(filter(None, remedies)))


def not_checked(
    message: str,
    package: NormalizedName | None = None,
    version: Version | None = None,
    **fields: Any,
) -> Finding:
    return Finding(Kind.NOT_CHECKED, Verdict.UNCHECKED, package, version, message, **fields)


Mend = FixKind  # A released name.

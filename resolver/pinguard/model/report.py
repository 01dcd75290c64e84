"""The results of the public functions."""

from dataclasses import dataclass
from pathlib import Path

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.build import Build
from pinguard.model.finding import Finding, Verdict
from pinguard.model.target import Target

PIN_MARK = "# pinguard:"
"""The line under a comment that starts so is pinguard's."""


@dataclass(frozen=True)
class Package:
    name: NormalizedName
    version: Version
    verdict: Verdict
    reason: str | None = None
    wheel: str | None = None
    architectures: tuple[str, ...] = ()
    """Its GPU code, where that was read."""


@dataclass(frozen=True)
class Pin:
    name: NormalizedName
    specifier: str
    """`!=2.6.0` or `<1.27.0`."""
    reason: str

    def __str__(self) -> str:
        return f"{self.name}{self.specifier}"


@dataclass(frozen=True)
class Move:
    name: NormalizedName
    before: Version | None
    after: Version | None


@dataclass(frozen=True)
class ConstraintFile:
    path: Path
    before: str | None
    """None if there was no file."""
    after: str
    added: tuple[Pin, ...] = ()
    lifted: tuple[Pin, ...] = ()
    """Each with the reason for which it is no longer needed."""

    @property
    def changed(self) -> bool:
        return self.before != self.after


@dataclass(frozen=True)
class TargetReport:
    target: Target
    packages: tuple[Package, ...] = ()
    """For `check`, what would be installed; for `pin`, what is installed under the pins."""
    findings: tuple[Finding, ...] = ()
    optional: tuple[Finding, ...] = ()
    """Parts that cannot load and that their package can do without."""
    avoided: tuple[Finding, ...] = ()
    """For `pin`: the failures that the pins keep out."""
    constraints: tuple[Pin, ...] = ()
    moves: tuple[Move, ...] = ()
    """What the constraints change. For `pin`, against the file as it was."""
    file: ConstraintFile | None = None
    """For `pin` alone."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """About the run, not about a package: an unused ignore, a pin file that is not wired in."""
    unwired: bool = False
    """For `check`: its constraint file holds pins that an install step does not see."""
    label: str | None = None
    """Its name in the configuration, or its Dockerfile."""
    build: Build | None = None

    @property
    def verdict(self) -> Verdict:
        verdicts = [f.severity for f in self.findings] + [p.verdict for p in self.packages]
        return max(verdicts, key=lambda verdict: verdict.rank, default=Verdict.OK)

    @property
    def unjudged(self) -> tuple[Finding, ...]:
        """The unchecked findings that make the result partial."""
        unchecked = (each for each in self.findings if each.severity is Verdict.UNCHECKED)
        return tuple(each for each in unchecked if not each.incidental)

    @property
    def complete(self) -> bool:
        """The image, each install step and index, and each package that uses the GPU was judged."""
        return not self.unjudged


@dataclass(frozen=True)
class Report:
    targets: tuple[TargetReport, ...]
    bytes_downloaded: int = 0
    skipped: tuple[Finding, ...] = ()
    """Whole builds that could not be checked, while the run went on."""
    errors: tuple[Finding, ...] = ()
    """Those of `skipped` that the user named or configured, and an index or URL that did not
    answer. The command exits 2 for them."""

    @property
    def failed(self) -> bool:
        return any(target.verdict is Verdict.FAIL for target in self.targets)

    @property
    def complete(self) -> bool:
        return not self.skipped and all(target.complete for target in self.targets)

    @property
    def clean(self) -> bool:
        """Nothing fails, warns or went unchecked: what `--strict` asks."""
        quiet = all(t.verdict is Verdict.OK and not t.warnings for t in self.targets)
        return quiet and not self.skipped

"""The result of `plan`."""

from dataclasses import dataclass

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.finding import Finding, Verdict
from pinguard.model.report import Move, Package, TargetReport


@dataclass(frozen=True)
class HeldBack:
    """A package whose newest release was not taken."""

    name: NormalizedName
    version: Version
    newest: Version
    reason: str


@dataclass(frozen=True)
class Rename:
    before: str
    """`cupy-cuda12x` or `jax[cuda12]`."""
    after: str


@dataclass(frozen=True)
class Refusal:
    machine: str | None
    """None if no machine was named."""
    findings: tuple[Finding, ...]
    """The failures of the attempt that came nearest."""


@dataclass(frozen=True)
class ImagePlan:
    dockerfile: str
    report: TargetReport
    """The check of `dockerfile` on all of its machines."""
    os_packages: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()
    """Those that the Dockerfile names."""
    held_back: tuple[HeldBack, ...] = ()
    renames: tuple[Rename, ...] = ()
    split: Refusal | None = None
    """Its machine that cannot join the first plan, and why."""

    @property
    def image(self) -> str:
        return self.report.target.name

    @property
    def python(self) -> str:
        return self.report.target.python.minor

    @property
    def machines(self) -> tuple[str, ...]:
        return tuple(machine.name for machine in self.report.target.hardware.machines)

    @property
    def packages(self) -> tuple[Package, ...]:
        return self.report.packages


@dataclass(frozen=True)
class Migration:
    breaks: tuple[Finding, ...]
    """The failures if only the image changes."""
    moves: tuple[Move, ...]
    diff: str
    commands: tuple[str, ...] = ()
    """Those that refresh the locks afterwards."""


@dataclass(frozen=True)
class FleetPlan:
    plans: tuple[ImagePlan, ...]
    unserved: tuple[Refusal, ...] = ()
    migration: Migration | None = None
    bytes_downloaded: int = 0
    errors: tuple[Finding, ...] = ()
    """An index of the user's that did not answer. The command exits 2 for it."""

    @property
    def failed(self) -> bool:
        return bool(self.unserved)

    @property
    def clean(self) -> bool:
        """Nothing fails, warns or went unchecked: what `--strict` asks."""
        return not self.failed and all(each.report.verdict is Verdict.OK for each in self.plans)

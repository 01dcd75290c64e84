"""What a project does to its image: the install steps, in order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.conda import CondaEnvironment
from pinguard.model.source import Source
from pinguard.model.target import Target

BUILD_MACHINE = "$BUILDPLATFORM"
"""In place of an architecture: that of the machine which runs the build."""


class Installer(str, Enum):
    PIP = "pip"
    UV_PIP = "uv pip"
    UV_SYNC = "uv sync"
    POETRY = "poetry"


@dataclass(frozen=True)
class Indexes:
    """Where a step looks. What is left unset comes from pip's own settings."""

    index_url: str | None = field(default=None, repr=False)
    extra_index_urls: tuple[str, ...] = field(default=(), repr=False)
    find_links: tuple[str, ...] = field(default=(), repr=False)
    """URLs, or absolute paths on this machine."""
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    first_match: bool = False
    """uv's way: the extra indexes come first, and the first that has a name is its only one."""
    exclude_newer: datetime | None = None
    strategy: str | None = None
    """uv's `unsafe-first-match` or `unsafe-best-match`, which also look in the later indexes."""
    package_cutoffs: tuple[tuple[str, datetime | None], ...] = ()
    """What stands for `exclude_newer` for single packages. The last for a name counts."""

    @property
    def is_uv(self) -> bool:
        return self.first_match or self.strategy is not None

    def cutoff_for(self, name: str) -> datetime | None:
        return dict(self.package_cutoffs).get(name, self.exclude_newer)


@dataclass(frozen=True)
class RequirementLine:
    """A requirement or a constraint, and where it is written."""

    requirement: Requirement
    """A wheel or sdist that is given by path or URL has that as its `url`."""
    source: Source | None = None
    locked: bool = False
    """From a lock file."""
    hashes: frozenset[str] = frozenset()
    """The sha256 digests that it allows; empty allows any."""
    indexes: Indexes | None = None
    """Where this one package comes from, if not from its step's indexes."""
    fallback: bool = False
    """A constraint from a line that pinguard wrote, which `pin` may therefore lift."""

    @property
    def name(self) -> NormalizedName:
        return canonicalize_name(self.requirement.name)


@dataclass(frozen=True)
class UncheckedStep:
    """Something that a build does and that cannot be known by reading."""

    reason: str
    source: Source | None = None
    package: NormalizedName | None = None
    """The distribution that it installs, where that is known."""
    system_libraries: bool = False
    """It could have installed an ordinary library."""
    gpu_libraries: bool = False
    """It could have installed a CUDA or ROCm library."""
    library: str | None = None
    """The only file name that it can have added, as a link or a copy does. `*` matches any text."""
    python_packages: bool = True
    """It could have installed, replaced or removed a Python package."""
    unreachable: bool = False
    """An index or a page did not answer."""
    hint: str | None = None


@dataclass(frozen=True)
class GitRequirement:
    url: str = field(repr=False)
    """As pip takes it, from `git+` to the fragment."""
    extras: frozenset[str]
    marker: Marker | None
    unchecked: UncheckedStep


@dataclass(frozen=True)
class Run:
    """The RUN instruction that contains a step."""

    line: int
    """Its first line in the Dockerfile."""
    stage: str
    """The name of its stage, or else the stage's number."""
    stage_line: int
    """The line of that stage's FROM."""
    constraint_variable: tuple[str, ...] | None = None
    """The step's PIP_CONSTRAINT (for uv, UV_CONSTRAINT), with `${NAME}` for the base image's
    value. None where the Dockerfile leaves the variable alone."""
    constraint_flag: bool = False
    """The command has a `-c`, which makes uv ignore its variable."""
    variables: frozenset[str] = frozenset()
    """The names of the variables that are switched on for the command, as by `NAME=1`."""


@dataclass(frozen=True)
class Step:
    """One call of an installer."""

    demands: tuple[RequirementLine, ...] = ()
    constraints: tuple[RequirementLine, ...] = ()
    overrides: tuple[RequirementLine, ...] = ()
    """uv's: they replace whatever any package asks of that name."""
    removes: tuple[NormalizedName, ...] = ()
    installer: Installer = Installer.PIP
    indexes: Indexes = field(default_factory=Indexes)
    source: Source | None = None
    constraint_files: tuple[Path, ...] = ()
    """The files on this machine from which it takes constraints."""
    no_deps: bool = False
    pre: bool = False
    upgrade: bool = False
    reinstall: bool = False
    sync: bool = False
    """It removes whatever it does not install."""
    build_isolation: bool = True
    no_binary: frozenset[str] = frozenset()
    """Normalized names, or `:all:`."""
    only_binary: frozenset[str] = frozenset()
    prefer_binary: bool = False
    projects: tuple[NormalizedName, ...] = ()
    """Local projects that it installs: a requirement of that name is met."""
    run: Run | None = None
    all_releases: frozenset[str] = frozenset()
    """`pre`, for these normalized names alone."""
    only_final: frozenset[str] = frozenset()
    """Normalized names, or `:all:`, whose pre-releases are never taken."""
    builder: "Builder | None" = None
    """Where its wheels were chosen, if not on the image that runs them."""
    git_requirements: tuple[GitRequirement, ...] = ()


@dataclass(frozen=True)
class OsPackage:
    name: str
    """As it was typed, without a version."""
    installer: str
    """`apt`, `dnf` or `apk`."""
    source: Source | None = None
    recommends: bool = True
    removed: bool = False
    """The name may then be a glob."""
    autoremoved: bool = False
    """It goes, and all that came with removed packages, as far as no other package needs them."""
    certain: bool = True
    """False for a removal that may not happen."""


@dataclass(frozen=True)
class RemovedFiles:
    pattern: str
    """An absolute path, with the shell's wildcards."""
    source: Source | None = None
    after: int = 0
    """How many of the build's `os_packages` come before it."""
    certain: bool = True


@dataclass(frozen=True)
class PythonChoice:
    """The interpreter into which a build installs."""

    version: str | None = None
    """`3.12`; None for the base image's, or the distribution's `python3`."""
    provider: str = "image"
    """`image`, `os` (deadsnakes too), `uv`, `conda` or `source`."""
    prefix: str | None = None
    """The virtual or conda environment, if there is one."""
    isolated: bool = False
    """The packages that came with the image are not visible to it."""
    source: Source | None = None
    seeded: bool = True
    """Its environment was made with pip in it, which uv does only on request."""


class Transfer(Enum):
    """How packages leave the stage that chose them."""

    PREFIX = "prefix"
    """In a `lib/python3.N` folder, which only that Python reads."""
    PACKAGES = "packages"
    """In a plain folder, as from `--target`."""
    WHEELS = "wheels"
    """As files, for another stage to install."""


@dataclass(frozen=True)
class Builder:
    """A stage in which an installer chooses wheels."""

    image: str
    source: Source
    arch: str | None
    python: PythonChoice | None
    """None if it cannot be told."""
    transfer: Transfer
    chooses: bool = True
    """False if it is told another platform, or its wheels are only offered beside an index."""
    only_named: bool = False
    """It leaves the dependencies to the stage that installs its wheels."""
    final_pythons: frozenset[str] | None = None
    """The Python versions of the final image, or None if some are unknown. Until `target` is
    looked up, only those that the Dockerfile adds."""
    target: Target | None = field(default=None, compare=False, repr=False)
    """None until the image is looked up, and for an unknown one."""


@dataclass(frozen=True)
class Build:
    """One Python environment, and the image in which it finally runs."""

    steps: tuple[Step, ...] = ()
    dockerfile: Path | None = None
    context: Path | None = None
    """The build context, as given or as worked out."""
    image: str | None = None
    image_source: Source | None = None
    builder_image: str | None = None
    """Where the steps ran, if the environment was then copied into `image`."""
    arch: str | None = None
    python: PythonChoice = field(default_factory=PythonChoice)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """ENV lines. `${NAME}` stays in a value where only the base image can know it."""
    os_packages: tuple[OsPackage, ...] = ()
    library_folders: tuple[str, ...] = ()
    """Folders that it adds to ld.so.conf."""
    gaps: tuple[UncheckedStep, ...] = ()
    removed_files: tuple[RemovedFiles, ...] = ()
    name: str | None = None
    """That of the compose service, bake target or workflow job which defines it."""
    conda: CondaEnvironment | None = None
    """What conda or pixi installs below the steps."""
    stage: str | None = None
    """The stage that is built, if one was named."""


# Released names.
Demand = RequirementLine
Gap = UncheckedStep

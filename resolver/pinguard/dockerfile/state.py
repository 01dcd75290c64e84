"""The state of a stage after the instructions so far."""

from copy import copy
from dataclasses import dataclass, field

from pinguard.dockerfile.knowledge import is_one_of
from pinguard.dockerfile.text import Text, printable
from pinguard.dockerfile.tree import StageTree
from pinguard.model.build import OsPackage, PythonChoice, RemovedFiles, Step, UncheckedStep
from pinguard.model.conda import CondaStep
from pinguard.model.source import Source
from pinguard.model.text import one_line

SYSTEM = "python3"
"""The base image's own environment. Others are named `python3.N`, or by their prefix."""

_MAX_REASON = 240


@dataclass(frozen=True)
class PythonEnvironment:
    python: PythonChoice = field(default_factory=PythonChoice)
    system_site: str | None = None
    """The environment whose packages it can import beside its own."""


@dataclass(frozen=True)
class Install:
    environment: str
    step: Step | None
    unchecked: tuple[UncheckedStep, ...]
    image: str
    """The base of the stage in which it ran."""
    folder: str | None = None
    """Where `--user`, `--prefix` or `--target` put it."""
    conda: CondaStep | None = None


@dataclass(frozen=True)
class PlacedFiles:
    """Files that may be libraries. They count as unchecked only if ld.so searches there."""

    path: str
    unchecked: UncheckedStep
    listed: bool = False
    """The tree knows their names."""
    loose: bool = False
    """They are in an unknown subfolder of `path`, as an unpacked source tree is."""


@dataclass
class StageState:
    base: str
    source: Source
    tree: StageTree
    arch: str | None = None
    """What `FROM --platform` fixes, or `BUILD_MACHINE`."""
    base_python: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    """What a RUN sees: ARG, ENV, and the base image's ENV as far as its tag shows it."""
    env: dict[str, str] = field(default_factory=dict)
    unset_args: set[str] = field(default_factory=set)
    """The ARGs that have neither a default nor a --build-arg."""
    workdir: str = "/"
    user: str = "root"
    shell: tuple[str, ...] = ("/bin/sh", "-c")
    environments: dict[str, PythonEnvironment] = field(default_factory=dict)
    providers: dict[str, PythonChoice] = field(default_factory=dict)
    """The interpreters that the build has added, by version."""
    settings: dict[str, str] = field(default_factory=dict)
    """What programs remember from one call to the next, by `program.key`."""
    installs: list[Install] = field(default_factory=list)
    os_packages: list[OsPackage] = field(default_factory=list)
    os_marks: dict[str, str] = field(default_factory=dict)
    """For those asked for by name: `manual`, `auto`, `unsure`, or apk's virtual package."""
    removed_files: list[RemovedFiles] = field(default_factory=list)
    library_folders: list[str] = field(default_factory=list)
    placed_files: list[PlacedFiles] = field(default_factory=list)
    unchecked: list[UncheckedStep] = field(default_factory=list)
    copied_python: bool = False
    """An interpreter may have been copied in from another stage or image."""
    triggers: list[Source] = field(default_factory=list)
    """Its ONBUILD RUN instructions."""
    starts: dict[str, Text] = field(default_factory=dict)
    """The ENTRYPOINT and the CMD that are in force."""

    def fork(self) -> "StageState":
        forked = StageState(**{name: copy(value) for name, value in vars(self).items()})
        forked.tree = StageTree(self.tree.context, dict(self.tree.files), dict(self.tree.unpacked))
        return forked

    @property
    def home(self) -> str:
        return "/root" if self.user in ("root", "0") else f"/home/{self.user}"


def only_tools(installs: list[Install]) -> bool:
    names = (d.requirement.name for each in installs if each.step for d in each.step.demands)
    specs = (spec for each in installs if each.conda for spec in each.conda.specs)
    return (
        not any(each.unchecked or (each.conda and each.conda.unknown) for each in installs)
        and all(is_one_of("python.tools", name) for name in names)
        and all(is_one_of("conda.own_packages", spec.name) for spec in specs)
    )


def unchecked_step(
    reason: str,
    source: Source | None,
    *,
    system: bool = False,
    gpu: bool = False,
    python: bool = True,
) -> UncheckedStep:
    reason = one_line(printable(reason))
    if len(reason) > _MAX_REASON:
        reason = f"{reason[:_MAX_REASON]}..."
    return UncheckedStep(
        reason, source, system_libraries=system or gpu, gpu_libraries=gpu, python_packages=python
    )

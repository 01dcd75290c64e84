"""A stage's image, as the instructions so far have left it."""

import re
from copy import copy
from dataclasses import dataclass, field

from pinguard.dockerfile.knowledge import is_one_of, known
from pinguard.dockerfile.text import Text, spelled
from pinguard.dockerfile.tree import Folder, Tree
from pinguard.model.build import OsPackage, PythonChoice, Step, UncheckedStep
from pinguard.model.source import Source
from pinguard.model.text import one_line

SYSTEM = "python3"
"""The base image's own environment. Others go by `python3.N`, or by their prefix."""

_MAX_REASON = 240


@dataclass(frozen=True)
class Environment:
    python: PythonChoice = field(default_factory=PythonChoice)
    sees: str | None = None
    """The environment whose packages it can import beside its own."""


@dataclass(frozen=True)
class Install:
    environment: str
    step: Step | None
    gaps: tuple[UncheckedStep, ...]
    image: str
    """The base of the stage in which it ran."""
    folder: str | None = None
    """Where `--user`, `--prefix` or `--target` put it."""


@dataclass(frozen=True)
class Drop:
    """Files that were put somewhere. They matter if the loader turns out to look there."""

    path: str
    gap: UncheckedStep
    listed: bool = False
    """The tree knows their names."""
    loose: bool = False
    """They lie in some folder of their own below `path`, as an unpacked source tree does."""


@dataclass
class Image:
    base: str
    source: Source
    tree: Tree
    arch: str | None = None
    """What `FROM --platform` fixes."""
    base_python: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    """What a RUN sees: ARG, ENV, and what the base's tag tells of its ENV."""
    env: dict[str, str] = field(default_factory=dict)
    workdir: str = "/"
    user: str = "root"
    shell: tuple[str, ...] = ("/bin/sh", "-c")
    environments: dict[str, Environment] = field(default_factory=dict)
    providers: dict[str, PythonChoice] = field(default_factory=dict)
    """The interpreters that the build has added, by version."""
    settings: dict[str, str] = field(default_factory=dict)
    """What programs remember from one call to the next, by `program.key`."""
    installs: list[Install] = field(default_factory=list)
    os_packages: list[OsPackage] = field(default_factory=list)
    library_folders: list[str] = field(default_factory=list)
    drops: list[Drop] = field(default_factory=list)
    gaps: list[UncheckedStep] = field(default_factory=list)
    triggers: list[Source] = field(default_factory=list)
    """Its ONBUILD RUN instructions."""
    starts: dict[str, Text] = field(default_factory=dict)
    """The ENTRYPOINT and the CMD that are in force."""

    def fork(self) -> "Image":
        forked = Image(**{name: copy(value) for name, value in vars(self).items()})
        forked.tree = self.tree.fork()
        return forked

    @property
    def home(self) -> str:
        return "/root" if self.user in ("root", "0") else f"/home/{self.user}"


def only_tools(installs: list[Install]) -> bool:
    names = (d.requirement.name for each in installs if each.step for d in each.step.demands)
    has_gaps = any(install.gaps for install in installs)
    return not has_gaps and all(is_one_of("python.tools", name) for name in names)


def base_image(reference: str, source: Source, tree: Tree) -> Image:
    """With the ENV values and the WORKDIR that its reference gives away."""
    image = Image(reference, source, tree)
    for pattern in known("base.variables"):
        if found := re.search(pattern, reference):
            image.variables |= found.groupdict()
    for pattern, folder in known("base.workdirs").items():
        if re.search(pattern, reference):
            image.workdir = folder
            tree.put(folder, Folder())
    if name := known("base.workdir_variables").get(image.workdir):
        image.variables[name] = image.workdir
    return image


def gap(
    reason: str, source: Source | None, *, system: bool = False, gpu: bool = False
) -> UncheckedStep:
    reason = one_line(spelled(reason))
    if len(reason) > _MAX_REASON:
        reason = f"{reason[:_MAX_REASON]}..."
    return UncheckedStep(reason, source, system_libraries=system or gpu, gpu_libraries=gpu)

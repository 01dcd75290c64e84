"""The images that a plan may start from, and the target that a recipe makes of one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinguard.api.options import Options
from pinguard.api.plan.recipe import Recipe, system_lines, takes_system_python
from pinguard.api.target import find_target
from pinguard.data import table
from pinguard.inputs.arguments import read_inputs
from pinguard.model.build import Build, Step
from pinguard.model.config import Config
from pinguard.model.errors import PinguardError
from pinguard.model.gpu import NVIDIA, Hardware
from pinguard.model.target import Target
from pinguard.net.client import Client
from pinguard.verdict.gpu.drivers import runs_cuda, unmet_requirement


class ToolkitImages(NamedTuple):
    vendor: str
    version: Version
    images: tuple[str, ...]
    """From the smallest."""


def toolkits_for(hardware: Hardware) -> Iterator[ToolkitImages]:
    """Those that know each GPU and run on each driver, newest first."""
    first_known = table("drivers")["gpus"]
    drivers = [each.driver for _, each in hardware.machines if each.driver]
    for row in table("plan")["toolkits"]:
        version = Version(row["version"])
        knows = (
            gpu.vendor.toolkit == row["vendor"]
            and gpu.capability >= row.get("oldest", 0)
            and version >= Version(first_known.get(gpu.architecture, "0"))
            for gpu in hardware.gpus
        )
        runs = row["vendor"] != NVIDIA.toolkit or all(runs_cuda(d, version.major) for d in drivers)
        if runs and all(knows):
            yield ToolkitImages(row["vendor"], version, tuple(row["images"]))


def dropped_gpus(target: Target) -> Iterator[str]:
    """No check fails these, since a wheel may bring an older CUDA of its own."""
    cuda, toolkits = target.cuda, table("plan")["toolkits"]
    rows = (r for r in toolkits if cuda and Version(r["version"]).major == cuda.major)
    oldest = min((row.get("oldest", 0) for row in rows), default=0)
    for gpu in dict.fromkeys(target.hardware.gpus):
        if cuda and gpu.vendor == NVIDIA and gpu.capability < oldest:
            yield f"CUDA {cuda.major} has dropped {gpu}: the image's libraries do not run on it"


@dataclass
class Images:
    options: Options
    """Its `image`, if set, is the only one."""
    config: Config
    client: Client

    def __post_init__(self) -> None:
        self.base = cache(self._base)
        self._built = cache(self._target_of)

    def plain(self, allowed: SpecifierSet) -> dict[str, str]:
        """For each Python that may be tried, the image to begin with."""
        image, python = self.options.image, self.options.python
        known: dict[str, str] = table("plan")["plain"]
        if image:
            return {self._python_on(self.base(image)): image}
        if python is None:
            # A tag stands for the newest patch release.
            fitting = {minor: each for minor, each in known.items() if f"{minor}.99" in allowed}
            if fitting:
                return fitting
        minor = ".".join(python.split(".")[:2]) if python else str(allowed)
        if minor not in known:
            hint = f"choose from {', '.join(sorted(known, key=Version))}, or name one with --image"
            raise PinguardError(f"no image is known for Python {minor}", hint=hint)
        return {minor: known[minor]}

    def _python_on(self, base: Target) -> str:
        if not (base.distro and base.distro.installer == "apt"):
            problem = f"plan writes Dockerfiles for Debian and Ubuntu, and {base.name} is neither"
            raise PinguardError(problem, hint="`pinguard pin` finds the releases for any image")
        wanted = ".".join((self.options.python or base.python.minor).split(".")[:2])
        can_add = base.distro.name == "ubuntu" and takes_system_python(base)
        if wanted != base.python.minor and not (can_add and wanted in table("plan")["plain"]):
            raise PinguardError(f"{base.name} has Python {base.python.minor}, not {wanted}")
        return wanted

    def toolkits(self, major: int, hardware: Hardware) -> list[ToolkitImages]:
        """For each cuDNN major, the newest that NVIDIA's container runtime starts everywhere."""
        found: dict[int | None, ToolkitImages] = {}
        for toolkit in (each for each in toolkits_for(hardware) if each.version.major == major):
            base = self.base(toolkit.images[-1])
            hosts = (replace(base, hardware=each) for _, each in hardware.machines)
            if not any(map(unmet_requirement, hosts)):
                found.setdefault(base.cudnn.major if base.cudnn else None, toolkit)
        return list(found.values())

    def _base(self, image: str) -> Target:
        options = Options(image=image, arch=self.options.arch, offline=self.options.offline)
        return find_target(options, self.config, client=self.client)

    def target(self, recipe: Recipe, hardware: Hardware) -> Target:
        return replace(self._built(replace(recipe, step=Step())), hardware=hardware)

    def _target_of(self, recipe: Recipe) -> Target:
        lines = [*system_lines(recipe, self.base(recipe.image)), "RUN pip install pip"]
        return self.read("\n".join(lines))[1]

    def read(self, dockerfile: str) -> tuple[Build, Target]:
        """As `check` would, if the file lay in the working folder."""
        options = Options(arch=self.options.arch, offline=self.options.offline)
        with TemporaryDirectory() as folder:
            path = Path(folder, "Dockerfile")
            path.write_text(dockerfile, encoding="utf-8")
            (build,) = read_inputs([str(path)], context=Path())
        target = find_target(options, self.config, build, self.client)
        return replace(build, dockerfile=None), target

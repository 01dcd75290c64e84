"""The hardware that an image runs on, and the GPU code inside a library."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from packaging.version import Version

from pinguard.data import table

FP8 = "fp8"
GPU_AWARE_MPI = "gpu-aware-mpi"
CAPABILITIES = (FP8, GPU_AWARE_MPI)

_CUDA_TARGET = re.compile(r"(sm|compute|lto)_([0-9]+)([af]?)")


class Vendor(NamedTuple):
    name: str
    toolkit: str


NVIDIA = Vendor("NVIDIA", "CUDA")
AMD = Vendor("AMD", "ROCm")


@dataclass(frozen=True)
class Gpu:
    architecture: str
    """`sm_90` or `gfx942`."""
    name: str | None = None
    """`H100`, where it was not given as an architecture."""
    features: frozenset[str] = frozenset()
    """AMD's modes, such as `xnack-`. A mode that is left out is unknown."""
    data_center: bool | None = None
    """Only such a GPU can use NVIDIA's forward compatibility. None if that is unknown."""

    def __str__(self) -> str:
        return f"{self.name} ({self.architecture})" if self.name else self.architecture

    @property
    def vendor(self) -> Vendor:
        return NVIDIA if self.architecture.startswith("sm_") else AMD

    @property
    def capability(self) -> int:
        """90 for sm_90, and 0 for an AMD GPU."""
        return int(self.architecture[3:]) if self.vendor == NVIDIA else 0

    @property
    def fp8(self) -> str | None:
        """Its FP8 encoding, `OCP` or `FNUZ`, or None if it has no FP8 in hardware."""
        facts = table("gpus")["fp8"]
        if self.vendor == NVIDIA:
            return "OCP" if self.capability >= facts["nvidia-from"] else None
        encodings: dict[str, str] = facts["amd"]
        return encodings.get(self.architecture)


@dataclass(frozen=True)
class Hardware:
    """Named by the user, since an image build sees no GPU, or detected on a running system."""

    driver: str | None = None
    """NVIDIA's: `570.133.20`, or only the branch."""
    gpus: tuple[Gpu, ...] = ()
    detected: bool = False
    """`gpus` was detected on this system, so it may not be what the user will run on."""
    driver_detected: bool = False
    doubt: str | None = None
    """Why detection may have missed a GPU."""
    machines: tuple["Machine", ...] = ()
    """Of a fleet. `gpus` then holds those of all its machines."""

    @property
    def main_gpus(self) -> tuple[Gpu, ...]:
        """If detected, only the first vendor's GPUs: any other usually drives a display."""
        return tuple(g for g in self.gpus if not self.detected or g.vendor == self.gpus[0].vendor)

    @property
    def driver_cuda(self) -> Version | None:
        """The newest known toolkit that the driver runs in full."""
        return native_cuda(self.driver) if self.driver else None


class Machine(NamedTuple):
    name: str
    """`H100@570.133.20`."""
    hardware: Hardware


def native_cuda(driver: str) -> Version | None:
    branch = Version(driver).major
    toolkits = table("drivers")["toolkits"]
    return max((Version(v) for v in toolkits if toolkits[v]["branch"] <= branch), default=None)


class Code(NamedTuple):
    """A source file, compiled for one target."""

    target: str
    """`sm_90a` for a cubin, `compute_90` for PTX, `lto_90`, or `gfx90a:xnack-`."""
    isa: str = ""
    """The PTX version, `8.7`."""

    @property
    def vendor(self) -> Vendor:
        return NVIDIA if self.capability else AMD

    @property
    def capability(self) -> int:
        match = _CUDA_TARGET.fullmatch(self.target)
        return int(match[2]) if match else 0

    @property
    def variant(self) -> str:
        """`a` for one capability alone, `f` for one family, or empty."""
        return self.target[-1] if self.capability and self.target[-1] in "af" else ""

    def runs_on(self, gpu: Gpu) -> bool:
        """Assumes a driver that is new enough."""
        if self.vendor != gpu.vendor:
            return False
        return self._runs_on_nvidia(gpu) if gpu.vendor == NVIDIA else self._runs_on_amd(gpu)

    def _runs_on_nvidia(self, gpu: Gpu) -> bool:
        renamed: dict[str, int] = table("gpus")["renamed"]
        built, has = (renamed.get(str(n), n) for n in (self.capability, gpu.capability))
        if self.variant == "a":
            return built == has
        if self.variant == "f" or self.target.startswith("sm_"):
            return built // 10 == has // 10 and built <= has
        return built <= has

    def _runs_on_amd(self, gpu: Gpu) -> bool:
        processor, *modes = self.target.split(":")
        facts = table("gpus")
        if processor in facts["compiled-at-run-time"]:
            return True
        opposite = {mode[:-1] + ("-" if mode.endswith("+") else "+") for mode in modes}
        members = facts["generic"].get(processor, [processor])
        return gpu.architecture in members and not opposite & gpu.features


class Units(NamedTuple):
    """A number of CUDA containers or HIP bundles that were compiled for the same targets."""

    codes: frozenset[Code]
    number: int


@dataclass(frozen=True)
class GpuCode:
    complete: bool
    """False for a sample."""
    units: tuple[Units, ...] = ()
    size: int = 0
    """Of its sections, in bytes."""
    external: bool = False
    """The section is a placeholder: the kernels come in separate files."""

    @classmethod
    def of(cls, units: Iterable[frozenset[Code]], *, complete: bool, size: int) -> "GpuCode":
        counted = sorted(Counter(filter(None, units)).items(), key=lambda item: sorted(item[0]))
        return cls(complete, tuple(Units(*item) for item in counted), size)

    @property
    def total(self) -> int:
        return sum(units.number for units in self.units)

    @property
    def vendors(self) -> frozenset[Vendor]:
        return frozenset(code.vendor for units in self.units for code in units.codes)

    @property
    def counts(self) -> dict[str, int]:
        """For each target, oldest first, the number of units that have it."""
        counts: Counter[str] = Counter()
        for codes, number in self.units:
            counts.update(dict.fromkeys({code.target for code in codes}, number))
        return {target: counts[target] for target in in_order(counts)}

    @property
    def architectures(self) -> tuple[str, ...]:
        """Every target that it holds, however rarely."""
        return tuple(self.counts)

    def to_data(self) -> dict[str, Any]:
        units = [[sorted(map(list, codes)), number] for codes, number in self.units]
        return {
            "complete": self.complete,
            "units": units,
            "size": self.size,
            "external": self.external,
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "GpuCode":
        units = (Units(frozenset(Code(*c) for c in codes), n) for codes, n in data["units"])
        return cls(data["complete"], tuple(units), data["size"], data["external"])


def in_order(targets: Iterable[str]) -> tuple[str, ...]:
    """Cubins, then PTX, each from old to new; AMD's by generation."""

    def key(target: str) -> tuple[bool, int, int, str]:
        processor = target.partition(":")[0]
        return not target.startswith("sm_"), Code(target).capability, len(processor), target

    return tuple(sorted(set(targets), key=key))

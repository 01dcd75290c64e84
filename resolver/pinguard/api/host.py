"""This system's GPUs, toolkits and MPI, for a test suite that must not import torch to ask."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from packaging.version import Version

from pinguard.model.errors import PinguardError
from pinguard.model.gpu import Gpu, Hardware
from pinguard.model.mpi import Mpi
from pinguard.model.target import Target
from pinguard.targets.hardware.detection import detect_hardware
from pinguard.targets.mpi import find_mpi
from pinguard.targets.system import read_system


@dataclass(frozen=True)
class Host:
    gpus: tuple[Gpu, ...] = ()
    """Those that this process can see, NVIDIA's first."""
    driver: str | None = None
    """NVIDIA's."""
    cuda: Version | None = None
    """The toolkit that is installed on the system, not one that wheels bring."""
    rocm: Version | None = None
    mpi: Mpi | None = None
    """The one that a binding such as mpi4py would load."""

    @classmethod
    def of(cls, hardware: Hardware, target: Target | None) -> "Host":
        if target is None:
            return cls(hardware.gpus, hardware.driver)
        mpi = next((mpi for mpi in find_mpi(target) if mpi.on_path), None)
        return cls(hardware.gpus, hardware.driver, target.cuda, target.rocm, mpi)

    @property
    def vendor(self) -> str | None:
        """`nvidia` or `amd`, for the first GPU."""
        return self.gpus[0].vendor.name.lower() if self.gpus else None

    @property
    def architectures(self) -> tuple[str, ...]:
        """Such as `("sm_90",)` or `("gfx942",)`."""
        return tuple(dict.fromkeys(gpu.architecture for gpu in self.gpus))

    @property
    def fp8(self) -> bool:
        """Every GPU of `vendor` has FP8 in hardware, and there is one."""
        gpus = Hardware(gpus=self.gpus, detected=True).main_gpus
        return bool(gpus) and all(gpu.fp8 for gpu in gpus)

    @property
    def gpu_aware_mpi(self) -> bool:
        """`mpi` is known to accept GPU buffers of `vendor`, or of any vendor if there is no GPU."""
        toolkit = self.gpus[0].vendor.toolkit if self.gpus else None
        return bool(self.mpi and self.mpi.takes(toolkit))


@cache
def host() -> Host:
    """Looks once for each process. What a system lacks is None, empty or False."""
    target = None
    with suppress(PinguardError, OSError):  # Not Linux, or not a machine that pinguard knows.
        target = read_system(python=sys.executable)
    return Host.of(detect_hardware(), target)

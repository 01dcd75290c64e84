"""An MPI library, and whether it takes buffers in GPU memory."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Mpi:
    family: str
    """`Open MPI`, `MPICH`, `MVAPICH`, `Intel MPI`, `Cray MPICH`, `ParaStation MPI`, or `MPI`."""
    abi: str
    """`openmpi`, `mpich`, `standard` or `unknown`."""
    soname: str
    path: str
    version: str | None = None
    cuda: bool | None = None
    """Whether it was built to take CUDA buffers. None if its files do not tell."""
    rocm: bool | None = None
    evidence: str = ""
    """How `cuda` and `rocm` were determined."""
    switch: str | None = None
    """The setting that turns its GPU support on, where that is built in but off."""
    on_path: bool = True
    """The loader finds it without a `module load` or another LD_LIBRARY_PATH."""
    package: str | None = None
    """The wheel that brings it."""

    def __str__(self) -> str:
        return f"{self.family} {self.version}" if self.version else self.family

    def takes(self, toolkit: str | None) -> bool | None:
        """Whether it was built for the buffers of `CUDA` or `ROCm`; of either, for None."""
        if toolkit:
            return self.cuda if toolkit == "CUDA" else self.rocm
        if self.cuda or self.rocm:
            return True
        return None if None in (self.cuda, self.rocm) else False

    def to_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Mpi":
        return cls(**data)

"""The driver, the GPUs and the MPI, as rows for a bug report."""

from pinguard.model.gpu import Hardware
from pinguard.model.mpi import Mpi
from pinguard.model.target import Provenance, Target

_YES_NO = {True: "yes", False: "no", None: "unknown"}


def hardware_facts(target: Target) -> tuple[Provenance, ...]:
    mpi = [row for each in target.mpi for row in _mpi(each)]
    no_mpi = Provenance("MPI", "none found", "the loader's path and the usual folders")
    return (_driver(target.hardware), *_gpus(target.hardware), *(mpi or [no_mpi]))


def _driver(hardware: Hardware) -> Provenance:
    origin = "this system" if hardware.driver_detected else "--driver"
    if hardware.driver is None:
        return Provenance("driver", "none" if hardware.driver_detected else "not named", origin)
    cuda = f" (CUDA {hardware.driver_cuda})" if hardware.driver_cuda else ""
    return Provenance("driver", hardware.driver + cuda, origin)


def _gpus(hardware: Hardware) -> list[Provenance]:
    origin = "this system" if hardware.detected else "--gpu"
    rows = [Provenance("GPU", "unknown", hardware.doubt)] if hardware.doubt else []
    for gpu in dict.fromkeys(hardware.gpus):
        count = hardware.gpus.count(gpu)
        rows.append(Provenance("GPU", f"{count} x {gpu}" if count > 1 else str(gpu), origin))
        fp8 = f"yes, {gpu.fp8} encoding" if gpu.fp8 else "no"
        rows.append(Provenance("FP8", fp8, gpu.architecture))
    return rows or [Provenance("GPU", "none" if hardware.detected else "not named", origin)]


def _mpi(mpi: Mpi) -> list[Provenance]:
    place = "" if mpi.on_path else ", off the loader's path"
    support = f"CUDA {_YES_NO[mpi.cuda]}, ROCm {_YES_NO[mpi.rocm]}"
    if mpi.switch:
        support += f"; off until {mpi.switch} is set"
    return [
        Provenance("MPI", f"{mpi}, {mpi.abi} ABI ({mpi.soname}){place}", mpi.path),
        Provenance("GPU-aware MPI", support, mpi.evidence),
    ]

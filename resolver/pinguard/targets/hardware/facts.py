"""The driver, the GPUs and the MPI, as rows for a bug report."""

from pinguard.model.gpu import Gpu, Hardware
from pinguard.model.mpi import Mpi
from pinguard.model.target import Provenance, Target

_ANSWERS = {True: "yes", False: "no", None: "unknown"}


def hardware_facts(target: Target) -> tuple[Provenance, ...]:
    rows = [_driver(target.hardware), *_gpus(target.hardware)]
    for mpi in target.mpi:
        rows += _mpi(mpi)
    if not target.mpi:
        rows.append(Provenance("MPI", "none found", "the loader's path and the usual folders"))
    return tuple(rows)


def _driver(hardware: Hardware) -> Provenance:
    if hardware.driver is None:
        if hardware.driver_detected:
            return Provenance("driver", "none", "this system")
        return Provenance("driver", "not named", "--driver")
    cuda = f" (CUDA {hardware.driver_cuda})" if hardware.driver_cuda else ""
    origin = "this system" if hardware.driver_detected else "--driver"
    return Provenance("driver", hardware.driver + cuda, origin)


def _gpus(hardware: Hardware) -> list[Provenance]:
    origin = "this system" if hardware.detected else "--gpu"
    rows = [Provenance("GPU", "unknown", hardware.doubt)] if hardware.doubt else []
    for gpu in dict.fromkeys(hardware.gpus):
        count = hardware.gpus.count(gpu)
        rows.append(Provenance("GPU", f"{count} x {gpu}" if count > 1 else str(gpu), origin))
        rows.append(_fp8(gpu))
    return rows or [Provenance("GPU", "none" if hardware.detected else "not named", origin)]


def _fp8(gpu: Gpu) -> Provenance:
    return Provenance("FP8", f"yes, {gpu.fp8} encoding" if gpu.fp8 else "no", gpu.architecture)


def _mpi(mpi: Mpi) -> list[Provenance]:
    place = "" if mpi.on_path else ", off the loader's path"
    support = f"CUDA {_ANSWERS[mpi.cuda]}, ROCm {_ANSWERS[mpi.rocm]}"
    if mpi.switch:
        support += f"; off until {mpi.switch} is set"
    return [
        Provenance("MPI", f"{mpi}, {mpi.abi} ABI ({mpi.soname}){place}", mpi.path),
        Provenance("GPU-aware MPI", support, mpi.evidence),
    ]

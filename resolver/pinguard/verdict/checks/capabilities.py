"""What `--require` asks of the hardware and the MPI."""

from functools import partial

from pinguard.data import table
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.gpu import AMD, FP8, GPU_AWARE_MPI, NVIDIA, Hardware
from pinguard.model.remedy import SetVariable
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.gpu.builds import gpu_builds
from pinguard.verdict.gpu.mpi import aware_mpi_hint, evidence_for, mpi_in_use, unaware
from pinguard.verdict.machines import on_each_machine


@on_each_machine
def check(environment: Environment, facts: Facts) -> list[Finding]:
    findings = []
    if FP8 in environment.required:
        findings.append(_fp8(environment.target.hardware))
    if GPU_AWARE_MPI in environment.required:
        findings.append(_gpu_aware_mpi(environment, facts, _toolkit(environment, facts)))
    return [finding for finding in findings if finding]


def _fp8(hardware: Hardware) -> Finding | None:
    if lacking := dict.fromkeys(str(gpu) for gpu in hardware.main_gpus if not gpu.fp8):
        facts = table("gpus")["fp8"]
        able = f"sm_{facts['nvidia-from']} or newer, or one of {', '.join(facts['amd'])}"
        message = f"there is no FP8 in hardware on {', '.join(lacking)}"
        return _finding(FP8, Verdict.FAIL, message, f"use a GPU of {able}")
    hint = "name the GPU on which it will run, as in --gpu H100"
    if hardware.doubt:
        return _finding(FP8, Verdict.UNCHECKED, hardware.doubt, hint)
    if hardware.gpus:
        return None
    if hardware.detected:
        return _finding(FP8, Verdict.FAIL, "this system shows no GPU", hint)
    return _finding(FP8, Verdict.UNCHECKED, "no GPU is named", hint)


def _gpu_aware_mpi(environment: Environment, facts: Facts, toolkit: str | None) -> Finding | None:
    finding = partial(_finding, GPU_AWARE_MPI)
    libraries = mpi_in_use(environment, facts)
    hint = aware_mpi_hint(toolkit)
    if not libraries:
        # What a Dockerfile adds by a script is unknown, and so is much of a described image.
        detail = next((unknown.reason for unknown in environment.target.doubts), None)
        severity = Verdict.FAIL if detail is None else Verdict.UNCHECKED
        return finding(severity, "no MPI library was found", hint, detail)
    aware = [mpi for mpi in libraries if mpi.takes(toolkit)]
    if any(mpi.switch is None for mpi in aware):
        return None
    if aware:
        name, _, value = str(aware[0].switch).partition("=")
        message = f"the GPU support of {aware[0]} is built in but switched off"
        return finding(Verdict.WARN, message).with_remedies(SetVariable(name, value))
    if unknown := [mpi for mpi in libraries if mpi.takes(toolkit) is None]:
        message = f"the files of {unknown[0]} do not tell whether it is {toolkit or 'GPU'}-aware"
        return finding(Verdict.UNCHECKED, message, None, evidence_for(unknown))
    message = unaware(libraries, toolkit)
    return finding(Verdict.FAIL, message, hint, evidence_for(libraries))


def _toolkit(environment: Environment, facts: Facts) -> str | None:
    """Whose buffers are meant: the GPU's, else the framework's, else the image's."""
    target = environment.target
    toolkits = {gpu.vendor.toolkit for gpu in target.hardware.main_gpus}
    if len(toolkits) == 1:
        return toolkits.pop()
    if framework := gpu_builds(environment, facts).framework():
        return framework.toolkit.vendor
    return NVIDIA.toolkit if target.cuda else AMD.toolkit if target.rocm else None


def _finding(
    name: str, severity: Verdict, cause: str, hint: str | None = None, detail: str | None = None
) -> Finding:
    return Finding(
        Kind.NOT_CHECKED if severity is Verdict.UNCHECKED else Kind.MISSING_CAPABILITY,
        severity,
        None,
        None,
        f"{name} is required, but {cause}",
        missing=(name,),
        detail=detail,
        hint=hint,
        summary=cause,
    )

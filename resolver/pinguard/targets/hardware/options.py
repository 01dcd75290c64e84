"""The driver, the GPUs and the capabilities that a user names."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pinguard.model.errors import PinguardError
from pinguard.model.gpu import CAPABILITIES, Gpu, Hardware
from pinguard.targets.hardware.detection import detect_hardware
from pinguard.targets.hardware.names import gpu_by_name, similar_names

_DRIVER = re.compile(r"r?([1-9][0-9]{2,3}(?:\.[0-9]{1,4}){0,2})", re.IGNORECASE)
_NVIDIA = re.compile(r"(?:sm|compute)?[_-]?([3-9]|1[0-9])\.?([0-9])[af]?")
_AMD = re.compile(r"(gfx[1-9][0-9]{1,2}[0-9a-f])((?::(?:xnack|sramecc)[+-])*)")


def parse_hardware(driver: str | None, gpus: Sequence[str]) -> Hardware:
    names = (name for text in gpus for name in re.split("[,;]", text))
    parsed = dict.fromkeys(map(_parse_gpu, names))
    return Hardware(None if driver is None else _parse_driver(driver), tuple(parsed))


def system_hardware(driver: str | None, gpus: Sequence[str]) -> Hardware:
    """What is named, and for the rest what this system has."""
    named = parse_hardware(driver, gpus)
    if named.driver and named.gpus:
        return named
    found = detect_hardware()
    base = named if named.gpus else found
    return replace(base, driver=named.driver or found.driver, driver_detected=not named.driver)


def parse_capabilities(names: Sequence[str]) -> tuple[str, ...]:
    for name in names:
        if name.lower() not in CAPABILITIES:
            raise PinguardError(
                f"unknown capability {name!r}", hint=f"choose from {', '.join(CAPABILITIES)}"
            )
    return tuple(dict.fromkeys(name.lower() for name in names))


def _parse_driver(text: str) -> str:
    if match := _DRIVER.fullmatch(text.strip()):
        return match[1]
    raise PinguardError(
        f"{text!r} is not the version of an NVIDIA driver, such as 570.133.20 or 570",
        hint="nvidia-smi --query-gpu=driver_version --format=csv,noheader",
    )


def _parse_gpu(text: str) -> Gpu:
    plain = text.strip().lower()
    if match := _NVIDIA.fullmatch(plain):
        return Gpu(f"sm_{match[1]}{match[2]}")
    if match := _AMD.fullmatch(plain):
        return Gpu(match[1], features=frozenset(match[2].split(":")[1:]))
    if gpu := gpu_by_name(text):
        return gpu
    similar = " or ".join(similar_names(plain))
    raise PinguardError(
        f"unknown GPU {text!r}" + (f" (did you mean {similar}?)" if similar else ""),
        hint="an architecture such as sm_90, 9.0 or gfx942 always works; "
        "`nvidia-smi --query-gpu=compute_cap --format=csv` or `rocminfo` prints it",
    )

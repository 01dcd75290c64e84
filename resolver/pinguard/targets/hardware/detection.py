"""The driver and the GPUs that a process on this system would see."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pinguard.model.gpu import Gpu, Hardware
from pinguard.targets.hardware.names import gpu_by_name

SMI_SECONDS = 20
"""Without persistence mode, nvidia-smi wakes each GPU in turn."""

_DRIVER = re.compile(r"\b[0-9]{3,4}\.[0-9]+(?:\.[0-9]+)?\b")
_GFX_VERSION = re.compile(r"([0-9]{1,2})\.([0-9])\.([0-9]{1,2})")
_SMI_FIELDS = "uuid,compute_cap,driver_version,name"
_SMI_ROW = re.compile(
    rf"^(\S+), ([1-9][0-9]?)\.([0-9]), ({_DRIVER.pattern}), (.*?)\r?$", re.MULTILINE
)


class _GpuDevice(NamedTuple):
    uuid: str
    gpu: Gpu | None
    """None for a model that is not known."""


def detect_hardware(root: Path = Path("/"), env: Mapping[str, str] = os.environ) -> Hardware:
    """Never raises: a system that shows no GPU has none."""
    driver, nvidia = _ask_nvidia_smi(env) or _read_nvidia_proc(root)
    nvidia = _visible(nvidia, env.get("CUDA_VISIBLE_DEVICES"))
    # HIP runs on ROCr, so its numbers count only the devices that ROCr shows.
    amd = _visible(_read_kfd(root), env.get("ROCR_VISIBLE_DEVICES"))
    amd = _visible(amd, env.get("HIP_VISIBLE_DEVICES") or env.get("CUDA_VISIBLE_DEVICES"))
    if override := _GFX_VERSION.fullmatch(env.get("HSA_OVERRIDE_GFX_VERSION", "")):
        amd = [device._replace(gpu=Gpu(_gfx(*map(int, override.groups())))) for device in amd]
    gpus = [device.gpu for device in nvidia + amd]
    missed = None if all(gpus) else "a GPU is of an unknown model, and nvidia-smi did not answer"
    return Hardware(
        driver, tuple(filter(None, gpus)), detected=True, driver_detected=True, doubt=missed
    )


def _ask_nvidia_smi(env: Mapping[str, str]) -> tuple[str, list[_GpuDevice]] | None:
    program = shutil.which("nvidia-smi", path=env.get("PATH", os.defpath))
    if program is None:
        return None
    command = [program, f"--query-gpu={_SMI_FIELDS}", "--format=csv,noheader"]
    try:
        output = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=SMI_SECONDS
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    rows = _SMI_ROW.findall(output.decode(errors="replace"))
    devices = []
    for uuid, major, minor, _, name in rows:
        known = gpu_by_name(name)
        data_center = known.data_center if known else None
        devices.append(_GpuDevice(uuid, Gpu(f"sm_{major}{minor}", name, data_center=data_center)))
    return (rows[0][3], devices) if rows else None


def _read_nvidia_proc(root: Path) -> tuple[str | None, list[_GpuDevice]]:
    folder = root / "proc/driver/nvidia"
    version = _text(root / "sys/module/nvidia/version") or _text(folder / "version")
    driver = _DRIVER.search(version)
    devices = []
    for gpu in sorted(_children(folder / "gpus")):
        facts = dict(re.findall(r"^([^:\n]+):[ \t]*(.*)$", _text(gpu / "information"), re.M))
        # A container sees the host's /proc entries, but only the device files that it was given.
        if os.path.exists(root / f"dev/nvidia{facts.get('Device Minor')}"):
            model = gpu_by_name(facts.get("Model", ""))
            devices.append(_GpuDevice(facts.get("GPU UUID", ""), model))
    return driver[0] if driver else None, devices


def _read_kfd(root: Path) -> list[_GpuDevice]:
    if not os.path.exists(root / "dev/kfd"):
        return []
    nodes = _children(root / "sys/class/kfd/kfd/topology/nodes")
    devices = []
    for node in sorted(nodes, key=lambda node: (len(node.name), node.name)):
        lines = re.findall(r"^(\w+) ([0-9]{1,20})$", _text(node / "properties"), re.M)
        facts = {name: int(value) for name, value in lines}
        version = facts.get("gfx_target_version")  # 0 on the nodes that stand for CPUs
        if version and os.path.exists(root / f"dev/dri/renderD{facts.get('drm_render_minor')}"):
            architecture = _gfx(version // 10000, version // 100 % 100, version % 100)
            devices.append(_GpuDevice(f"GPU-{facts.get('unique_id', 0):016x}", Gpu(architecture)))
    return devices


def _gfx(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def _visible(devices: Sequence[_GpuDevice], selection: str | None) -> list[_GpuDevice]:
    """`selection` lists numbers or UUID prefixes. The runtimes stop at the first invalid one."""
    if selection is None:
        return list(devices)
    chosen: list[int] = []
    for word in map(str.strip, selection.split(",")):
        if word.startswith("MIG-"):  # A MIG slice's UUID does not tell which GPU it is on.
            return list(devices)
        matches = [
            number
            for number, device in enumerate(devices)
            if word == str(number) or (word.startswith("GPU-") and device.uuid.startswith(word))
        ]
        if len(matches) != 1 or matches[0] in chosen:
            break
        chosen += matches
    return [devices[number] for number in chosen]


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(encoding="utf-8", errors="replace")
    return ""


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []

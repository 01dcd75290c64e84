"""The kinds of machine in a fleet, each written `GPU@DRIVER`."""

import re
from collections.abc import Iterable
from dataclasses import replace

from pinguard.data import table
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.gpu import NVIDIA, Hardware, Machine
from pinguard.targets.hardware.options import parse_hardware

MAX_MACHINES = 200
_OLDEST_BRANCH = 340
_FUTURE_BRANCHES = 100
"""How far past the table a driver may be. A branch adds about five."""
_OTHER_SEPARATOR = re.compile(r"\s*[:,=/]\s*(?=r?[0-9]{3}[0-9.]*$)|\s+(?=[0-9]{3}\.[0-9.]+$)")


def parse_machine(text: str, driver: str | None = None) -> Machine:
    """`driver` stands in if it names none. An AMD machine's is kept only in its name."""
    # Otherwise the driver would pass for a part of the GPU's name, and go unchecked.
    text = text if "@" in text else _OTHER_SEPARATOR.sub("@", text.strip())
    gpus, at, own = (" ".join(part.split()) for part in text.partition("@"))
    hardware = parse_hardware(None, [gpus])
    given = own if at else driver
    if given is None or all(gpu.vendor != NVIDIA for gpu in hardware.gpus):
        return Machine(f"{gpus}@{own}" if own else gpus, hardware)
    return Machine(f"{gpus}@{given}", replace(hardware, driver=_driver(given)))


def fleet_of(machines: Iterable[Machine]) -> Hardware:
    """All their GPUs, and their driver if they share one."""
    kinds: dict[str, Machine] = {}
    for machine in machines:
        kinds.setdefault(machine.name.lower(), machine)
    if len(kinds) > MAX_MACHINES:
        raise LimitError(f"the fleet has more than {MAX_MACHINES} kinds of machine")
    driver, *others = {each.hardware.driver for each in kinds.values()}
    gpus = dict.fromkeys(gpu for each in kinds.values() for gpu in each.hardware.gpus)
    return Hardware(None if others else driver, tuple(gpus), machines=tuple(kinds.values()))


def _driver(text: str) -> str:
    toolkits = table("drivers")["toolkits"]
    branches = [each["branch"] for each in toolkits.values()]
    match = re.fullmatch(r"[rv]?(([0-9]{3})(\.[0-9]{1,4}){0,2})", text, re.IGNORECASE)
    if match and _OLDEST_BRANCH <= int(match[2]) <= max(branches) + _FUTURE_BRANCHES:
        return match[1]
    if cuda := toolkits.get(re.sub(r"(?i)cuda\W*", "", text)):
        meant = f"that is a CUDA version, which came with driver {cuda['branch']}"
    else:
        number = int(re.sub(r"[^0-9]", "", text)[:3].ljust(3, "0")) or max(branches)
        nearest = sorted(sorted(branches, key=lambda branch: abs(branch - number))[:3])
        meant = f"the nearest branches are {', '.join(map(str, nearest))}"
    raise PinguardError(
        f"unknown driver {text!r} ({meant})",
        hint="write it as `nvidia-smi --query-gpu=driver_version --format=csv` does: 570.133.20",
    )

"""From options to the hardware that they name."""

from pathlib import Path

from pinguard.api.options import Options
from pinguard.model.errors import PinguardError
from pinguard.model.gpu import Hardware
from pinguard.model.source import Source
from pinguard.project.machines_file import read_machines
from pinguard.targets.hardware.machines import fleet_of, parse_machine
from pinguard.targets.hardware.options import parse_hardware, system_hardware


def named_hardware(options: Options, *, detect: bool = False) -> Hardware:
    """With `detect`, what `--gpu` and `--driver` leave out is taken from this system."""
    if options.machines or options.machines_file:
        return _fleet(options)
    return (system_hardware if detect else parse_hardware)(options.driver, options.gpus)


def _fleet(options: Options) -> Hardware:
    """`--gpu` is one more machine, and `--driver` is that of each machine that names none."""
    named: dict[str, Source | None] = dict.fromkeys(options.machines)
    if options.machines_file:
        named |= read_machines(Path(options.machines_file))
    if options.gpus:
        named[",".join(options.gpus)] = None
    machines = []
    for text, source in named.items():
        try:
            machines.append(parse_machine(text, options.driver))
        except PinguardError as error:
            raise error.at(source) from None
    if options.driver and all("@" in text for text in named):
        problem = f"--driver {options.driver} belongs to no machine"
        raise PinguardError(problem, hint=f"write --machine GPU@{options.driver}")
    return fleet_of(machines)

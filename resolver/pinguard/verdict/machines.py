"""Run a check of the hardware once for each machine of a fleet."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import wraps

from pinguard.model.finding import Finding
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts

Check = Callable[[Environment, Facts], Iterable[Finding]]


def on_each_machine(check: Check) -> Check:
    """What is `@cached` is shared between the machines, so it must not depend on them."""

    @wraps(check)
    def wrapper(environment: Environment, facts: Facts) -> Iterable[Finding]:
        fleet = environment.target.hardware
        if not fleet.machines:
            return check(environment, facts)
        found: dict[Finding, list[str]] = {}
        for name, hardware in fleet.machines:
            # The search for pins leaves the GPUs out, so that their code is not read.
            own = hardware if fleet.gpus else replace(hardware, gpus=())
            on_it = replace(environment, target=replace(environment.target, hardware=own))
            for finding in check(on_it, facts):
                found.setdefault(finding, []).append(name)
        return [replace(finding, machines=tuple(names)) for finding, names in found.items()]

    return wrapper

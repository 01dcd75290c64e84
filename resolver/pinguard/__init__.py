"""Find the wheels that will not load on your image, before anything is installed.

docs/use-from-python.md describes these names. Each is imported on first use, for a quick start.
"""

# This runs before the program can catch Ctrl-C, so it imports nothing slow, not even `typing`.
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pinguard.api.audit import audit as audit
    from pinguard.api.check import check as check
    from pinguard.api.fix.run import fix as fix
    from pinguard.api.host import host as host
    from pinguard.api.info import info as info
    from pinguard.api.inspect import inspect as inspect
    from pinguard.api.options import Options as Options
    from pinguard.api.pin import pin as pin
    from pinguard.api.plan.run import plan as plan
    from pinguard.api.releases import releases as releases
    from pinguard.api.snapshot import snapshot as snapshot
    from pinguard.model.errors import PinguardError as PinguardError
    from pinguard.model.finding import Finding as Finding
    from pinguard.model.finding import Kind as Kind
    from pinguard.model.finding import Verdict as Verdict
    from pinguard.model.report import Report as Report

__version__ = "0.1.0"

_HOMES = {
    "Finding": "model.finding",
    "Kind": "model.finding",
    "Options": "api.options",
    "PinguardError": "model.errors",
    "Report": "model.report",
    "Verdict": "model.finding",
    "fix": "api.fix.run",
    "plan": "api.plan.run",
    **{
        name: f"api.{name}"
        for name in ("audit", "check", "host", "info", "inspect", "pin", "releases", "snapshot")
    },
}


def __getattr__(name: str) -> "Any":
    if name not in _HOMES:
        raise AttributeError(f"module 'pinguard' has no attribute {name!r}")
    return getattr(import_module(f"pinguard.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]

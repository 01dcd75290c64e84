"""The reader of each kind of file, imported on first use.

Importing them all takes as long as a check that is answered from the cache. So a module that may
meet a file of another kind calls `readers.read_lock(…)`, and does not import that reader itself.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pinguard.project.archives import read_link as read_link
    from pinguard.project.config.tables import read_config as read_config
    from pinguard.project.lock.formats import read_lock as read_lock
    from pinguard.project.pyproject.installing import read_local as read_local
    from pinguard.project.pyproject.installing import read_pyproject as read_pyproject
    from pinguard.project.requirements import read_requirements as read_requirements

_HOMES = {
    "read_config": "config.tables",
    "read_link": "archives",
    "read_local": "pyproject.installing",
    "read_lock": "lock.formats",
    "read_pyproject": "pyproject.installing",
    "read_requirements": "requirements",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"pinguard.project.{_HOMES[name]}"), name)

"""`pinguard cache`."""

from enum import Enum
from typing import Annotated

import typer

from pinguard.cli.console import say
from pinguard.report.wording import counted, size

EXAMPLES = """
pinguard cache info
pinguard cache dir
pinguard cache clear
"""


class Action(str, Enum):
    INFO = "info"
    DIR = "dir"
    CLEAR = "clear"


Asked = Annotated[
    Action,
    typer.Argument(metavar="info|dir|clear", help="Say what it holds or where, or empty it."),
]


def cache(action: Asked) -> None:
    """Show or clear the cache of index pages and wheel facts.

    PINGUARD_CACHE_DIR moves it. Clearing removes pinguard's own files there, and no others.
    """
    from pinguard.api.cache import cache_info, clear_cache

    info = clear_cache() if action is Action.CLEAR else cache_info()
    content = (
        f"{counted(info.pages, 'index page')} and the facts of {counted(info.wheels, 'wheel')}"
    )
    match action:
        case Action.INFO:
            say(f"{info.path} holds {content} ({size(info.size)}).")
        case Action.DIR:
            say(str(info.path))
        case Action.CLEAR:
            say(f"Removed {content} ({size(info.size)}) from {info.path}.")

"""`pinguard cache`."""

from enum import Enum
from typing import Annotated

from pinguard.cli.console import say
from pinguard.cli.options import argument
from pinguard.report.wording import counted, size

EXAMPLES = """
pinguard cache info
pinguard cache dir
pinguard cache clear
"""


class CacheAction(str, Enum):
    INFO = "info"
    DIR = "dir"
    CLEAR = "clear"


Which = Annotated[
    CacheAction, argument("info|dir|clear", "Say what it holds or where, or empty it.")
]


def cache(action: Which) -> None:
    """Show or clear the cache of index pages and wheel facts.

    PINGUARD_CACHE_DIR moves it. Clearing removes pinguard's own files there, and no others.
    """
    from pinguard.wheels.cache.store import cache_info, clear_cache  # Here, for a quick --help.

    info = clear_cache() if action is CacheAction.CLEAR else cache_info()
    pages, wheels = counted(info.pages, "index page"), counted(info.wheels, "wheel")
    content = f"{pages} and the facts of {wheels} ({size(info.size)})"
    match action:
        case CacheAction.INFO:
            say(f"{info.path} holds {content}.")
        case CacheAction.DIR:
            say(str(info.path))
        case CacheAction.CLEAR:
            say(f"Removed {content} from {info.path}.")

"""Settings for the whole process, which the command may make and a library may not."""

import gc
import os
import sys
from contextlib import suppress

_M_ARENA_MAX = -8  # glibc's malloc.h
_ARENAS = 2
_ALLOCATIONS_BETWEEN_COLLECTIONS = 500_000


def tune_process() -> None:
    # Nearly all that a run allocates lives to its end, so frequent collections find nothing.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # httpx imports its own command line if it can, and with that rich, click and pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        # Otherwise each download thread gets an arena that keeps the buffers it has freed.
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, _ARENAS)


def hasten_exit() -> None:
    """Otherwise Python frees every object one by one, which is a tenth of a warm run."""
    gc.freeze()

"""Settings for the whole process, which the command may make and a library may not."""

import gc
import os
import sys
from contextlib import suppress

_M_ARENA_MAX = -8  # glibc's malloc.h
_ARENAS = 2
_ALLOCATIONS_BETWEEN_COLLECTIONS = 500_000


class _WithoutHttpxCli:
    """httpx imports its own command line if it can, and with it rich, click and pygments."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "httpx._main":
            raise ModuleNotFoundError(name=name)


def tune_process() -> None:
    # Nearly all that a run allocates lives to its end, so frequent collections find nothing.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    sys.meta_path.insert(0, _WithoutHttpxCli())
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        # Otherwise each download thread gets an arena that keeps the buffers it has freed.
        with suppress(ImportError, OSError, AttributeError):
            import ctypes  # A Python can be built without it.

            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, _ARENAS)

"""What a run reads and prints, as Python's audit events tell it.

Code says what Python cannot know with `sys.audit`: "pinguard.expires" gives the time at which the
result stops being valid, 0 if it must not be stored, and "pinguard.output" what was printed.
"""

import os
import sys
import time
from contextlib import suppress
from functools import partial
from os import lstat, stat
from stat import S_ISDIR, S_ISREG

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_FILES = 50_000

_UNAUDITED = ("stat", "lstat", "access", "readlink")
_EFFECTS = ("socket.", "subprocess.", "os.", "shutil.", "tempfile.")
_HARMLESS = ("os.walk", "os.putenv", "os.unsetenv")
_NATIVE_WITHOUT_IO = ("tomli", "yaml", "isal", "zlib_ng", "zstandard")


def stamp(path: str, listed: bool) -> list[object]:
    """It differs once the file does. A folder's content counts only if the folder was listed."""
    found: list[object] = []
    try:
        for each in (lstat(path), stat(path)):
            found += each.st_mode, each.st_dev, each.st_ino, each.st_uid, each.st_gid
            if not S_ISDIR(each.st_mode):
                found += each.st_size, each.st_mtime_ns, _changed(path, each)
        found += sorted(os.listdir(path)) if listed else ()
    except (OSError, ValueError) as error:
        found.append(type(error).__name__)
    return found


def _changed(path: str, status: os.stat_result) -> int:
    """uv installs by hard link, and each new link to a file sets its ctime."""
    is_shared = status.st_nlink > 1 and path.startswith(f"{sys.prefix}/lib")
    return status.st_mtime_ns if is_shared else status.st_ctime_ns


class Recording:
    """It starts at once and, as an audit hook cannot be removed, lasts as long as the process."""

    def __init__(self) -> None:
        self.started = time.time()
        self.expires = float("inf")
        self.stamps: dict[tuple[str, bool], list[object]] = {}
        self.output: list[tuple[str, str]] = []
        self._opened: set[str] = set()
        sys.addaudithook(self._hear)
        for name in _UNAUDITED:
            setattr(os, name, partial(self._probe, getattr(os, name)))
        from pathlib import Path

        # On Python 3.10, a pathlib that was imported earlier has kept the original functions.
        if not (Path(__file__).exists() and (__file__, False) in self.stamps):
            self.expires = 0
        for folder in (os.path.dirname(__file__), *sys.path):  # Imports have listed these already.
            self._see(folder, listed=True)

    def finish(self) -> float:
        """Until when the same stamps give the same result."""
        expires, self.expires = self.expires, 0
        return expires if expires > time.time() and all(map(self._is_steady, self._opened)) else 0

    def _is_steady(self, path: str) -> bool:
        """No stamp shows a change to a device, or a second one within a tick of the clock."""
        try:
            status = stat(path)
        except (OSError, ValueError):
            return True
        changed = _changed(path, status) / 1e9
        is_old = changed < self.started - (0.02 if changed % 1 else 2)
        is_virtual = os.path.realpath(path).startswith(("/proc/", "/sys/"))
        return is_old and S_ISREG(status.st_mode) and not is_virtual

    def _hear(self, event: str, arguments: "tuple[Any, ...]") -> None:
        if not self.expires:
            return
        match event, *arguments:
            case "pinguard.expires", float(moment) | int(moment):
                self.expires = min(self.expires, moment)
            case "pinguard.output", stream, text:
                self.output.append((stream, text))
            case "open", _, _, int(flags) if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
                self.expires = 0
            case "open" | "sqlite3.connect", path, *_:
                self._opened.add(self._see(path))
            case "os.listdir" | "os.scandir", path:
                self._see(path or ".", listed=True)
            case "os.mkdir", path, *_:  # A folder that is really made no longer fits its stamp.
                self._see(path)
            case "import", name, str(), *_ if name not in sys.stdlib_module_names:
                # Native code raises no events for what it reads.
                if not (name.startswith(_NATIVE_WITHOUT_IO) or name.endswith("__mypyc")):
                    self.expires = 0
            case _ if event.startswith(_EFFECTS) and event not in _HARMLESS:
                self.expires = 0

    def _probe(self, function: "Any", path: "Any", *more: object, **named: object) -> object:
        if named.get("dir_fd") is not None:
            self.expires = 0
        self._see(path)
        return function(path, *more, **named)

    def _see(self, given: "Any", *, listed: bool = False) -> str:
        # A descriptor's file was seen when it was opened.
        path = "" if isinstance(given, int) else os.fsdecode(given)
        if ":/" in path or len(self.stamps) > MAX_FILES:  # A URL tried as a path may hold a login.
            self.expires = 0
        if self.expires and (path, listed) not in self.stamps:
            self.stamps[path, listed] = []  # Taking the stamp raises an event of its own.
            self.stamps[path, listed] = stamp(path, listed)
            # scandir's entries answer without an event.
            with suppress(OSError, ValueError):
                for name in os.listdir(path) if listed else ():
                    self._see(os.path.join(path, name))
        return path
